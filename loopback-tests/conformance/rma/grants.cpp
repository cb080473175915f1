// Trials of what a key opens, and for how long. Rank 0 is the target.
#include "rma/adapter.hpp"
#include "rma/checks.hpp"

namespace conform {
namespace {

/// The target's memory, with what it should hold.
class Target {
public:
    explicit Target(Adapter &adapter) : adapter_(adapter), rank_(adapter.rank) {}

    std::span<char> range(size_t at, size_t length) { return {&memory_[at], length}; }

    /// Rank 1 writes and reads 8 bytes, at `offset` under a key of rank 0 for the memory from `start`.
    void visit(Peer &peer, const weft_key &key, size_t start, uint64_t offset) {
        const weft_key theirs = adapter_.exchange(key, 0);
        const std::string bytes = noise(++visits_, sizeof(uint64_t));
        model_.replace(start + offset, bytes.size(), bytes);
        if (rank_.rank == 1) {
            std::string buffer = bytes;
            adapter_.perform(&peer, {WEFT_RMA_WRITE, theirs, offset, buffer});
            adapter_.perform(&peer, {WEFT_RMA_READ, theirs, offset, buffer});
            require_bytes(rank_, bytes, buffer, "a read to find what was written");
        }
        compare("a write at its offset in its grant");
    }

    /// Rank 1 tries 8 bytes that it has no right to. That costs the link, so the device is then closed.
    void trespass(Peer &peer, weft_rma_kind kind, const weft_key &key, uint64_t offset,
                  std::string_view where) {
        constexpr std::array names{"a write", "a read", "a sum", "a compare-and-swap"};
        const std::string what = fmt::format("{} {}", names[kind], where);
        peer.may_end = true;
        const weft_key theirs = adapter_.exchange(key, 0);
        if (rank_.rank == 1) {
            std::string buffer(sizeof(uint64_t), 'x');
            const int before = adapter_.failed;
            adapter_.start(&peer, {kind, theirs, offset, buffer, nullptr, 1});
            adapter_.device.await(what + " to fail", [&] { return adapter_.running == 0; });
            rank_.require(adapter_.failed > before, what + " to fail", "WEFT_OK");
            rank_.require(model_.find(buffer) == std::string::npos, what + " to fetch nothing",
                          "the target's bytes");
            adapter_.device.await_end(peer);
        }
        compare(what + " to touch nothing");
        adapter_.close();
    }

private:
    void compare(std::string_view what) {
        adapter_.device.meet();
        if (rank_.rank == 0) { require_bytes(rank_, model_, memory_, what); }
    }

    Adapter &adapter_;
    Rank &rank_;
    std::string model_ = noise(rank_.options.seed, 20'000);
    std::string memory_ = model_;
    uint64_t visits_ = 1000;
};

} // namespace

void check_rma_grants(Rank &rank) {
    Adapter adapter(rank);
    Target target(adapter);
    const Region whole = adapter.grant(target.range(1, 15'000));
    const Region twin = adapter.grant(target.range(1, 15'000));
    const Region inner = adapter.grant(target.range(4093, 8));
    const Region across = adapter.grant(target.range(14'003, 5000));
    Peer &first = adapter.device.link_up();
    target.visit(first, whole.key, 1, 0);
    target.visit(first, inner.key, 4093, 0);
    target.visit(first, across.key, 14'003, 4992);

    adapter.withdraw(whole);
    target.visit(first, twin.key, 1, 14'992);
    adapter.withdraw(twin);
    adapter.device.hang_up();
    Peer &second = adapter.device.link_up();
    target.visit(second, inner.key, 4093, 0);
    target.visit(second, across.key, 14'003, 0);
    adapter.close();
}

void check_rma_bounds(Rank &rank) {
    const auto overstep = [&](weft_rma_kind kind, uint64_t offset, std::string_view where) {
        Adapter adapter(rank);
        Target target(adapter);
        const Region region = adapter.grant(target.range(64, 1000));
        target.trespass(adapter.device.link_up(), kind, region.key, offset, where);
    };
    overstep(WEFT_RMA_WRITE, 993, "across the end of a grant");
    overstep(WEFT_RMA_READ, UINT64_MAX - 3, "at an offset that wraps");

    Adapter adapter(rank);
    Target target(adapter);
    const Region region =
        adapter.enrol(target.range(64, 1000), WEFT_ACCESS_LOCAL_WRITE | WEFT_ACCESS_REMOTE_READ);
    target.trespass(adapter.device.link_up(), WEFT_RMA_WRITE, region.key, 0,
                    "to memory that is only registered");
}

void check_rma_withdrawal(Rank &rank) {
    for (const weft_rma_kind kind : {WEFT_RMA_WRITE, WEFT_RMA_READ, WEFT_RMA_FETCH_ADD}) {
        Adapter adapter(rank);
        if (kind == WEFT_RMA_FETCH_ADD && !adapter.has_atomics()) { return adapter.close(); }
        Target target(adapter);
        Peer &peer = adapter.device.link_up();
        const Region region = adapter.grant(target.range(64, 1000));
        target.visit(peer, region.key, 64, 8);
        adapter.withdraw(region);
        target.trespass(peer, kind, region.key, 8, "with a withdrawn key");
    }
}

} // namespace conform
