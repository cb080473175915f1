// Trials of writes and reads, and of when they are done.
#include <csignal>

#include "rma/adapter.hpp"
#include "rma/checks.hpp"

namespace conform {
namespace {

/// Operations between a rank's `local` buffer and the window of the other rank. Both have one layout:
/// ranges with gaps between them, in margins. Each length makes a write and a read with a region, and
/// two without if it may.
class Copies {
public:
    Copies(Adapter &adapter, const std::vector<uint64_t> &lengths)
        : adapter_(adapter), rank_(adapter.rank) {
        for (const uint64_t length : lengths) {
            for (const weft_rma_kind kind : {WEFT_RMA_WRITE, WEFT_RMA_READ}) {
                add(kind, std::min<uint64_t>(length, adapter.info.max_length), true);
                if (length <= adapter.info.max_copied) { add(kind, length, false); }
            }
        }
        local_ = initial(rank_.rank, false);
        window_ = initial(rank_.rank, true);
        // A grant is a region too.
        const std::span<char> local(&local_[margin], span_);
        region_ =
            (rank_.rank == 0 ? adapter.enrol(local, WEFT_ACCESS_LOCAL_WRITE) : adapter.grant(local))
                .handle;
        key_ = adapter.exchange(adapter.grant({&window_[margin], span_}).key, other());
    }

    [[nodiscard]] bool all_started() const { return next_ == ranges_.size(); }
    [[nodiscard]] const weft_key &key() const { return key_; }

    /// Offers the next operation once.
    weft_result offer(Peer &peer) {
        const Range &range = ranges_[next_];
        const weft_result result =
            adapter_.offer(&peer, {range.kind,
                                   key_,
                                   range.offset,
                                   {&local_[margin + range.offset], range.length},
                                   range.registered ? region_ : nullptr});
        if (result != WEFT_BUSY) { ++next_; }
        return result;
    }

    void start(Peer &peer) {
        adapter_.device.await("room to start an operation", [&] {
            while (!all_started() && offer(peer) != WEFT_BUSY) {}
            return all_started();
        });
    }

    /// Compares the whole of `local` with what it holds once this rank's operations are done.
    void check_as_origin() const {
        std::string expected = initial(rank_.rank, false);
        const std::string source = initial(other(), true);
        for (const Range &range : ranges_) {
            const size_t at = margin + range.offset;
            if (range.kind == WEFT_RMA_READ) {
                expected.replace(at, range.length, source, at, range.length);
            } else if (!range.registered) {
                expected.replace(at, range.length, range.length, 0);
            }
        }
        compare(expected, local_);
    }

    /// The same for the window, and the other rank's operations.
    void check_as_target() const {
        std::string expected = initial(rank_.rank, true);
        const std::string source = initial(other(), false);
        for (const Range &range : ranges_) {
            const size_t at = margin + range.offset;
            if (range.kind == WEFT_RMA_WRITE) {
                expected.replace(at, range.length, source, at, range.length);
            }
        }
        compare(expected, window_);
    }

    /// Both ranks start all that they have not, and check the outcome.
    void finish(Peer &peer) {
        start(peer);
        adapter_.await_all();
        check_as_origin();
        adapter_.device.settle();
        adapter_.device.meet();
        check_as_target();
    }

private:
    struct Range {
        weft_rma_kind kind;
        uint64_t offset;
        uint64_t length;
        bool registered;
    };
    static constexpr size_t margin = 67;

    void add(weft_rma_kind kind, uint64_t length, bool registered) {
        span_ += ranges_.empty() ? 0 : 1 + ranges_.size() % 5;
        ranges_.push_back({kind, span_, length, registered});
        span_ += length;
    }

    [[nodiscard]] int other() const { return 1 - rank_.rank; }

    [[nodiscard]] std::string initial(int owner, bool window) const {
        return noise(mix(rank_.options.seed, owner, window), span_ + 2 * margin);
    }

    void compare(const std::string &expected, const std::string &seen) const {
        if (seen == expected) { return; }
        const char *const wanted =
            "each operation that is done to have copied its range, and nothing else";
        const auto at = static_cast<uint64_t>(std::ranges::mismatch(seen, expected).in1 - seen.begin());
        for (const Range &range : ranges_) {
            if (const uint64_t within = at - margin - range.offset; within < range.length) {
                rank_.fail(wanted, fmt::format("a wrong byte {} in a {} of {}, {} a region", within,
                                               range.kind == WEFT_RMA_WRITE ? "write" : "read",
                                               range.length, range.registered ? "with" : "without"));
            }
        }
        rank_.fail(wanted, "a byte written outside every range");
    }

    Adapter &adapter_;
    Rank &rank_;
    std::vector<Range> ranges_;
    size_t next_ = 0;
    uint64_t span_ = 0;
    std::string local_;
    std::string window_;
    weft_region *region_ = nullptr;
    weft_key key_{};
};

std::vector<uint64_t> random_lengths(const Rank &rank, size_t count, uint64_t most) {
    std::vector<uint64_t> lengths(count);
    for (size_t i = 0; i < count; ++i) { lengths[i] = 1 + mix(rank.options.seed, i) % most; }
    return lengths;
}

} // namespace

void check_rma_info(Rank &rank) {
    Adapter adapter(rank);
    const weft_rma_info &info = adapter.info;
    rank.require((info.flags & ~(WEFT_RMA_ATOMICS | WEFT_RMA_PASSIVE)) == 0, "a sum of WEFT_RMA flags",
                 fmt::format("{:#x}", info.flags));
    adapter.close();
}

void check_rma_data(Rank &rank) {
    Adapter adapter(rank);
    Peer &peer = adapter.device.link_up();
    const uint64_t limit = std::min<uint64_t>(adapter.info.max_copied, 1 << 20);
    Copies copies(adapter, {1, 2, 7, 8, 64, 255, 256, 257, 4095, 4097, limit - 1, limit, limit + 1,
                            65537, (1 << 20) + 3, 5});
    peer.queued = peer.awaited = 100;
    copies.finish(peer);
    adapter.close();
}

/// The target makes progress so seldom that an early `done` reaches it, through the supervisor, before
/// the bytes do.
void check_rma_visible(Rank &rank) {
    Adapter adapter(rank);
    Peer &peer = adapter.device.link_up();
    std::string window(std::min<size_t>(adapter.info.max_length, 100'000), 0);
    std::string source = window;
    weft_region *region = adapter.enrol(source, 0).handle;
    const weft_key key = adapter.exchange(adapter.grant(window).key, 0);
    for (const size_t length : {size_t{1}, sizeof(uint64_t),
                                std::min(adapter.info.max_copied, window.size()), window.size()}) {
        const std::string bytes = noise(mix(rank.options.seed, length), length);
        if (rank.rank == 1) {
            bytes.copy(source.data(), length);
            adapter.perform(&peer, {WEFT_RMA_WRITE,
                                    key,
                                    0,
                                    {source.data(), length},
                                    length > adapter.info.max_copied ? region : nullptr});
            rank.meet();
        } else {
            rank.arrive({});
            for (usleep(30'000); !rank.all_arrived(); usleep(2000)) {
                rank.expect("`progress` to return");
                adapter.device.progress(WEFT_PROGRESS_FULL);
            }
            require_bytes(rank, bytes, window.substr(0, length),
                          fmt::format("a write of {} bytes in place once it is done", length));
            rank.depart();
        }
        rank.meet();
    }
    adapter.close();
}

void check_rma_busy(Rank &rank) {
    Adapter adapter(rank);
    Copies copies(adapter, random_lengths(rank, 150, 1500));
    if (rank.rank == 1) { copies.offer(adapter.device.dial(0)); }
    Peer &peer = adapter.device.await_link(1 - rank.rank);
    adapter.device.meet();

    rank.expect("`start` to return without waiting for the peer");
    while (!copies.all_started() && copies.offer(peer) == WEFT_OK) { rank.still_going(); }
    rank.meet();
    peer.queued = peer.awaited = 100;
    copies.finish(peer);
    adapter.close();
}

void check_rma_death(Rank &rank) {
    Adapter adapter(rank);
    Peer &peer = adapter.device.link_up();
    Copies copies(adapter, {8, 1000, 256 << 10, 256 << 10, 8});
    peer.may_end = true;
    rank.meet();
    if (rank.rank == 1) {
        usleep(20'000);
        rank.leave();
        raise(SIGKILL);
    }
    // A passive device may finish the first of these while the target lives, but not the last.
    copies.offer(peer);
    copies.offer(peer);
    adapter.device.meet();
    adapter.device.linger(20ms);
    copies.start(peer);
    adapter.device.await_end(peer);
    std::array<char, 8> late{};
    rank.require(adapter.offer(&peer, {WEFT_RMA_READ, copies.key(), 0, late}) == WEFT_FAILED,
                 "WEFT_FAILED from `start` after `ended`", "WEFT_BUSY");
    adapter.device.linger(10ms);
    adapter.device.disconnect(peer);
    adapter.close();
}

void check_rma_upcalls(Rank &rank) {
    Adapter adapter(rank);
    Peer &peer = adapter.device.link_up();
    Copies copies(adapter, random_lengths(rank, 20, 600));
    std::array<char, 100> spare{};
    int upcalls = 0;
    adapter.device.on_upcall = [&] {
        if (upcalls++ % 16 == 0) { adapter.withdraw(adapter.grant(spare)); }
        if (!copies.all_started()) { copies.offer(peer); }
    };
    peer.queued = peer.awaited = 10;
    adapter.device.await("`done` for operations that upcalls started",
                         [&] { return peer.received == peer.awaited && adapter.running == 0; });
    copies.finish(peer);
    adapter.device.on_upcall = nullptr;
    adapter.close();
}

void check_rma_passive(Rank &rank) {
    Adapter adapter(rank, WEFT_RMA_PASSIVE);
    Peer &peer = adapter.device.link_up();
    Copies copies(adapter, {1, 300, 5000, 200'000});
    uint64_t counter = 0;
    const weft_key key =
        adapter.exchange(adapter.grant({reinterpret_cast<char *>(&counter), sizeof counter}).key, 0);
    rank.meet();
    if (rank.rank == 1) {
        copies.start(peer);
        std::array<char, 8> old{};
        if (adapter.has_atomics()) {
            adapter.start(&peer, {WEFT_RMA_FETCH_ADD, key, 0, old, nullptr, 1});
        }
        adapter.device.await("`done` while the target makes no call",
                             [&] { return adapter.running == 0; });
        copies.check_as_origin();
    }
    rank.meet();
    if (rank.rank == 0) { copies.check_as_target(); }
    adapter.close();
}

/// Rank 0 only waits, for the message that follows rank 1's operations.
void check_rma_wake(Rank &rank) {
    if (rank.library().ops<weft_transport_ops>().arm == nullptr) { rank.not_offered("`arm`"); }
    Adapter adapter(rank);
    Peer &peer = adapter.device.link_up();
    Copies copies(adapter, random_lengths(rank, 50, 3000));
    adapter.device.sleeps = true;
    if (rank.rank == 1) {
        for (int alone = 0; alone < 8; ++alone) {
            usleep(5000);
            adapter.device.await("room to start an operation",
                                 [&] { return copies.offer(peer) != WEFT_BUSY; });
            adapter.await_all();
        }
        copies.start(peer);
        adapter.await_all();
        peer.queued = 1;
    } else {
        peer.awaited = 1;
    }
    adapter.device.settle();
    rank.rank == 1 ? copies.check_as_origin() : copies.check_as_target();
    adapter.close();
}

} // namespace conform
