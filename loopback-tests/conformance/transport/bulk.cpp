// Trials of `get` and `put`, through registered memory or through the host's windows.
#include <csignal>

#include "transport/checks.hpp"

namespace conform {
namespace {

enum class Way { get, put };

std::vector<Way> ways_offered(Rank &rank) {
    const auto ops = rank.library().ops<weft_transport_ops>();
    std::vector<Way> ways;
    if (ops.get != nullptr) { ways.push_back(Way::get); }
    if (ops.put != nullptr) { ways.push_back(Way::put); }
    if (ways.empty()) { rank.not_offered("`get` and `put`"); }
    return ways;
}

/// A batch of transfers between a rank's `local` buffer and its peer's `exposed` one. Both buffers have
/// the same layout: a margin, the ranges with gaps between them, and a margin that is not registered.
/// Transfer i has token i + 1.
class Batch {
public:
    Batch(Device &device, Peer &peer, Way way, const std::vector<uint64_t> &lengths)
        : device_(device), rank_(device.rank), peer_(peer), way_(way) {
        const uint64_t most = device.info.max_transfer != 0 ? device.info.max_transfer : UINT64_MAX;
        for (const uint64_t length : lengths) {
            span_ += ranges_.empty() ? 0 : 1 + ranges_.size() % 5;
            ranges_.push_back({span_, std::min(length, most)});
            span_ += ranges_.back().length;
        }
        local_ = initial(rank_.rank, false);
        exposed_ = initial(rank_.rank, true);

        weft_key key{};
        const bool gets = way == Way::get;
        local_region_ = enrol(local_, gets ? WEFT_ACCESS_LOCAL_WRITE : 0, key);
        exposed_region_ =
            enrol(exposed_, gets ? WEFT_ACCESS_REMOTE_READ : WEFT_ACCESS_REMOTE_WRITE, key);
        device.on_completed = [this](void *context, weft_result result) { complete(context, result); };
        device.on_landed = [this](uint32_t token, uint64_t length) { land(token, length); };
        device.on_window = [this](uint32_t token, uint64_t offset, uint64_t length,
                                  uint32_t access) -> void * {
            rank_.require(access ==
                              (way_ == Way::get ? WEFT_ACCESS_REMOTE_READ : WEFT_ACCESS_REMOTE_WRITE),
                          fmt::format("`window` to ask for the access of a `{}`", name()),
                          std::to_string(access));
            const bool inside =
                token - 1 < ranges_.size() && offset <= span_ && length <= span_ - offset;
            return inside ? &exposed_[margin + offset] : nullptr;
        };
        peer_key_ = from_bytes<weft_key>(device.meet(to_bytes(key))[peer.rank]);
    }
    Batch(const Batch &) = delete;
    Batch &operator=(const Batch &) = delete;

    ~Batch() {
        rank_.expect("`deregister_memory` to return");
        for (weft_region *region : {local_region_, exposed_region_}) {
            if (region != nullptr) { device_.ops.deregister_memory(device_.handle, region); }
        }
        device_.on_landed = nullptr;
        device_.on_window = nullptr;
    }

    /// Starts all transfers, each `shift` bytes from where it belongs at the target.
    void start(uint64_t shift = 0) {
        const auto function = way_ == Way::get ? device_.ops.get : device_.ops.put;
        size_t next = 0;
        device_.await("room to start a transfer", [&] {
            for (; next < ranges_.size(); ++next) {
                Range &range = ranges_[next];
                weft_key key = peer_key_;
                const weft_transfer transfer{sizeof transfer,
                                             &local_[margin + range.offset],
                                             range.length,
                                             local_region_,
                                             local_region_ != nullptr ? &key : nullptr,
                                             range.offset + shift,
                                             static_cast<uint32_t>(next + 1),
                                             &range};
                const weft_result result = device_.transfer(function, peer_, transfer);
                if (result == WEFT_BUSY) { return false; }
                if (result == WEFT_FAILED && peer_.may_end) { return true; }
                if (result == WEFT_DECLINED) { rank_.not_offered("the device declines transfers"); }
                rank_.require_ok(result, name());
                range.running = true;
            }
            return true;
        });
    }

    void await_completions() {
        device_.await(fmt::format("`completed` for each `{}`", name()),
                      [&] { return peer_.transfers == 0; });
    }

    void await_landings() {
        device_.await("`landed` for all bytes of each `put`", [&] {
            return way_ == Way::get ||
                   std::all_of(ranges_.begin(), ranges_.end(),
                               [](const Range &range) { return range.landed == range.length; });
        });
    }

    /// Compares both buffers, margins and gaps included, with what they should hold by now.
    void compare(bool as_initiator, bool as_target) const {
        for (const bool exposed : {false, true}) {
            const bool written =
                exposed ? way_ == Way::put && as_target : way_ == Way::get && as_initiator;
            std::string expected = initial(rank_.rank, exposed);
            const std::string source = written ? initial(peer_.rank, !exposed) : "";
            for (const Range &range : ranges_) {
                const size_t at = margin + range.offset;
                if (written) { expected.replace(at, range.length, source, at, range.length); }
                if (!exposed && way_ == Way::put && as_initiator) {
                    expected.replace(at, range.length, range.length, 0);
                }
            }
            const std::string &seen = exposed ? exposed_ : local_;
            if (seen == expected) { continue; }
            rank_.fail(fmt::format("each `{}` to copy its range of the {} buffer, and nothing else",
                                   name(), exposed ? "target's" : "initiator's"),
                       describe(expected, seen));
        }
    }

    [[nodiscard]] uint64_t span() const { return span_; }

private:
    struct Range {
        uint64_t offset;
        uint64_t length;
        uint64_t landed = 0;
        bool running = false;
    };
    static constexpr size_t margin = 67;

    [[nodiscard]] const char *name() const { return way_ == Way::get ? "get" : "put"; }

    [[nodiscard]] std::string initial(int owner, bool exposed) const {
        return noise(mix(rank_.options.seed, owner, exposed), span_ + 2 * margin);
    }

    [[nodiscard]] std::string describe(const std::string &expected, const std::string &seen) const {
        const auto at = static_cast<uint64_t>(
            std::mismatch(seen.begin(), seen.end(), expected.begin()).first - seen.begin());
        for (const Range &range : ranges_) {
            if (const uint64_t within = at - margin - range.offset; within < range.length) {
                return fmt::format("a wrong byte {} in a transfer of {}", within, range.length);
            }
        }
        return "a byte written outside every range";
    }

    weft_region *enrol(std::string &buffer, uint32_t access, weft_key &key) {
        if (device_.ops.register_memory == nullptr) { return nullptr; }
        const weft_memory memory{sizeof memory, &buffer[margin], span_, access, WEFT_MEMORY_HOST};
        weft_region *region = nullptr;
        rank_.expect("`register_memory` to return");
        if (device_.ops.register_memory(device_.handle, &memory, &region, &key) != WEFT_OK) {
            rank_.not_offered("registration: " + rank_.services().take_reason());
        }
        rank_.require(region != nullptr, "a region from `register_memory`", "NULL");
        rank_.require(key.length <= WEFT_MAX_KEY, "a key of at most WEFT_MAX_KEY bytes",
                      std::to_string(key.length));
        // Only `length` bytes of a key cross the wire.
        std::fill(key.bytes + key.length, std::end(key.bytes), 0);
        return region;
    }

    void complete(void *context, weft_result result) {
        const auto range = std::find_if(ranges_.begin(), ranges_.end(),
                                        [&](const Range &candidate) { return &candidate == context; });
        rank_.require(range != ranges_.end(), "the transfer's context in `completed`", "another");
        rank_.require(std::exchange(range->running, false), "one `completed` for each transfer",
                      "a second one");
        rank_.require(result == WEFT_OK || (result == WEFT_FAILED && peer_.may_end),
                      fmt::format("a `{}` of {} bytes to complete with WEFT_OK", name(), range->length),
                      result_name(result));
        char *bytes = &local_[margin + range->offset];
        if (way_ == Way::put) {
            std::memset(bytes, 0, range->length);
        } else if (result == WEFT_OK) {
            require_copied(*range, local_, true, "`completed`");
        }
    }

    void land(uint32_t token, uint64_t length) {
        rank_.require(way_ == Way::put && token - 1 < ranges_.size(),
                      "`landed` with the token of a `put`", fmt::format("token {}", token));
        Range &range = ranges_[token - 1];
        range.landed += length;
        rank_.require(range.landed <= range.length, fmt::format("`landed` for {} bytes", range.length),
                      std::to_string(range.landed));
        if (range.landed == range.length) { require_copied(range, exposed_, false, "`landed`"); }
    }

    void require_copied(const Range &range, std::string_view buffer, bool from_exposed,
                        const char *when) {
        if (source_.empty()) { source_ = initial(peer_.rank, from_exposed); }
        const auto expected = std::string_view(source_).substr(margin + range.offset, range.length);
        const auto seen = buffer.substr(margin + range.offset, range.length);
        if (seen == expected) { return; }
        rank_.fail(fmt::format("all {} bytes of a `{}` in place at {}", range.length, name(), when),
                   first_difference(expected, seen));
    }

    Device &device_;
    Rank &rank_;
    Peer &peer_;
    Way way_;
    std::vector<Range> ranges_;
    uint64_t span_ = 0;
    std::string local_;
    std::string exposed_;
    std::string source_; ///< What the peer's buffer began with.
    weft_region *local_region_ = nullptr;
    weft_region *exposed_region_ = nullptr;
    weft_key peer_key_{};
};

/// Both ends transfer at once, amid messages.
void transfer_both_ways(Rank &rank, const std::vector<uint64_t> &lengths) {
    const std::vector<Way> ways = ways_offered(rank);
    Device device(rank);
    Peer &peer = device.link_up();
    for (const Way way : ways) {
        Batch batch(device, peer, way, lengths);
        peer.queued += 100;
        peer.awaited += 100;
        batch.start();
        batch.await_completions();
        batch.await_landings();
        device.settle();
        device.meet();
        device.linger(5ms);
        batch.compare(true, true);
    }
    device.hang_up();
    device.close();
}

} // namespace

void check_bulk_data(Rank &rank) {
    transfer_both_ways(rank, {1, 2, 7, 64, 4095, 4096, 4097, 65537, (1 << 20) + 3, (3 << 20) + 1, 5});
}

void check_bulk_once(Rank &rank) {
    std::vector<uint64_t> lengths(300);
    for (size_t i = 0; i < lengths.size(); ++i) { lengths[i] = 1 + mix(rank.options.seed, i) % 3000; }
    transfer_both_ways(rank, lengths);
}

void check_bulk_edges(Rank &rank) { transfer_both_ways(rank, {1, 3, 15, 17, 63, 4093, 8191, 1}); }

void check_bulk_death(Rank &rank) {
    const Way way = ways_offered(rank).front();
    Device device(rank);
    Peer &peer = device.link_up();
    {
        Batch batch(device, peer, way, std::vector<uint64_t>(8, 256 << 10));
        peer.may_end = true;
        rank.meet();
        if (rank.rank == 1) {
            usleep(20'000);
            rank.leave();
            raise(SIGKILL);
        }
        batch.start();
        device.await_end(peer);
        device.linger(10ms);
    }
    device.disconnect(peer);
    device.close();
}

void check_bulk_landed(Rank &rank) {
    if (ways_offered(rank).back() != Way::put) { rank.not_offered("`put`"); }
    Device device(rank);
    Peer &peer = device.link_up();
    for (int initiator = 0; initiator < 2; ++initiator) {
        Batch batch(device, peer, Way::put, {1, 5000, 2 << 20, 300'001, 9});
        if (rank.rank == initiator) {
            batch.start();
            batch.await_completions();
            rank.meet(); // What has completed must land with no further call here.
        } else {
            batch.await_landings();
            device.meet();
        }
        batch.compare(rank.rank == initiator, rank.rank != initiator);
    }
    device.close();
}

void check_bulk_trespass(Rank &rank) {
    const std::vector<Way> ways = ways_offered(rank);
    if (rank.library().ops<weft_transport_ops>().register_memory != nullptr) { return; }
    for (const Way way : ways) {
        Device device(rank);
        Peer &peer = device.link_up();
        peer.may_end = true;
        Batch batch(device, peer, way, {100});
        if (rank.rank == 1) {
            batch.start(batch.span());
        } else {
            device.await("`ended` after `window` has refused a range",
                         [&] { return peer.state == Peer::ended; });
            batch.compare(false, false);
            device.disconnect(peer);
        }
        device.meet();
        if (rank.rank == 1) { device.await_end(peer); }
        device.close();
    }
}

} // namespace conform
