#include "windows/window.hpp"

#include <algorithm>

#include "windows/windows.hpp"

using namespace weft;

namespace {

/// Lists a wait for as long as it lasts.
class ListedWait {
public:
    [[gnu::noinline]] ListedWait(Window &window, const Activity &activity, int rank,
                                 std::optional<weft_lock_mode> mode)
        : wait_{{}, &activity, rank, mode} {
        window.waits.push_back(wait_);
    }
    ListedWait(const ListedWait &) = delete;
    ListedWait &operator=(const ListedWait &) = delete;
    ~ListedWait() { wait_.unlink(); }

private:
    Window::Wait wait_;
};

void apply_through_packers(const Access &access, std::byte *target, uint64_t done, uint64_t length) {
    alignas(64) std::array<std::byte, 4096> data, result; // NOLINT(readability-isolate-declaration)
    const Effect &effect = access.effect;
    for (uint64_t at = 0; at < length; at += data.size()) {
        const size_t size = std::min<uint64_t>(data.size(), length - at);
        if (effect.writes()) {
            access.data.packer->pack(access.data.data, done + at, data.data(), size);
        }
        effect.apply(target + at, data.data(), result.data(), size);
        if (effect.fetches) { access.result.write(done + at, result.data(), size); }
    }
}

} // namespace

void Member::access_each(const Access &access, BlockList blocks) const {
    const Effect &effect = access.effect;
    uint64_t done = 0;
    for (const weft_block &block : blocks) {
        if (block.size == 0) { continue; }
        if (access.data.packer != nullptr) {
            apply_through_packers(access, at(block.offset), done, block.size);
        } else {
            effect.apply(at(block.offset), effect.writes() ? access.data.at(done) : nullptr,
                         effect.fetches ? access.result.at(done) : nullptr, block.size);
        }
        done += block.size;
    }
}

Window::weft_window(Windows &owner, Comm &own_comm)
    : windows(owner), comm(own_comm), name(fmt::format("window {:04x}", comm.id >> 48)),
      members(comm.local->names.size()) {
    members[comm.rank].guards = &own_guards;
}

Window::~weft_window() {
    members.clear();
    comm.registry.release(comm);
}

void Window::attach(uintptr_t base, uint64_t size) {
    const auto next = attached_.lower_bound(base);
    const bool overlaps =
        (next != attached_.end() && next->first - base < std::max<uint64_t>(size, 1)) ||
        (next != attached_.begin() && base - std::prev(next)->first < std::prev(next)->second);
    if (overlaps) {
        throw Error(WEFT_ERR_ARGUMENT, "the {} bytes at {:#x} overlap memory that is attached to {}",
                    size, base, name);
    }
    attached_.emplace(base, size);
}

void Window::detach(uintptr_t base) {
    if (attached_.erase(base) == 0) {
        throw Error(WEFT_ERR_ARGUMENT, "no memory at {:#x} is attached to {}", base, name);
    }
}

/// A block may run on from one region into its neighbour.
bool Window::is_attached(const weft_block &block) const {
    auto at = static_cast<uintptr_t>(block.offset);
    auto region = attached_.upper_bound(at);
    if (region == attached_.begin()) { return false; }
    uint64_t left = block.size;
    for (--region; region != attached_.end() && at - region->first < region->second; ++region) {
        const uint64_t room = region->second - (at - region->first);
        if (left <= room) { return true; }
        left -= room;
        at += room;
    }
    return false;
}

std::optional<Error> Window::find_fault(int rank, BlockList blocks) const {
    if (dynamic && rank != comm.rank) { return std::nullopt; }
    for (const weft_block &block : blocks) {
        const auto offset = static_cast<uint64_t>(block.offset);
        if (block.size == 0 ||
            (dynamic ? is_attached(block) : members[rank].holds(offset, block.size))) {
            continue;
        }
        if (dynamic) {
            return Error(WEFT_ERR_RANGE, "{} bytes at offset {:#x} of target {} are not attached to {}",
                         block.size, offset, rank, name);
        }
        return Error(WEFT_ERR_RANGE,
                     "{} bytes at offset {} lie outside the {} bytes of target {} in {}", block.size,
                     block.offset, members[rank].size, rank, name);
    }
    return std::nullopt;
}

Stream &Window::stream_to(int rank) {
    std::unique_ptr<Stream> &stream = members[rank].stream;
    if (!stream) { stream = std::make_unique<Stream>(*this, rank); }
    if (!std::exchange(stream->listed, true)) { unflushed_.push_back(rank); }
    return *stream;
}

void Window::check_for_adapter(const Access &access, BlockList blocks) const {
    const Effect &effect = access.effect;
    const bool adds =
        effect.op == builtin_op(WEFT_SUM, WEFT_INT64) || effect.op == builtin_op(WEFT_SUM, WEFT_UINT64);
    const bool known = adds || effect.action == WEFT_FETCH || effect.action == WEFT_COMPARE_SWAP;
    if (!known || blocks.size() != 1 || access.length != sizeof(uint64_t) ||
        blocks[0].offset % sizeof(uint64_t) != 0 || access.data.packer != nullptr) {
        throw Error(
            WEFT_ERR_ARGUMENT,
            "{} was made for counters, so its atomics are sums, compare-and-swaps and fetches of "
            "one aligned 64-bit integer",
            name);
    }
}

void Window::access_in_general(int rank, const Access &access, BlockList blocks, Request *request) {
    if (const std::optional<Error> fault = find_fault(rank, blocks)) { throw Error(*fault); }
    const Member &member = members[rank];
    const bool by_adapter = atomics_adapter != nullptr && access.effect.atomic();
    if (access.length > 0 && (member.guards == nullptr || by_adapter)) {
        if (by_adapter) { check_for_adapter(access, blocks); }
        Stream &stream = stream_to(rank);
        if (stream.peer.failure) { throw Error(*stream.peer.failure); }
        stream.start(access, blocks, request);
        return windows.engine.count_call();
    }
    if (access.length > 0) { member.access(access, blocks, mark); }
    if (request != nullptr) { windows.messenger.requests.complete(*request); }
}

std::optional<int> Window::busy_rank() const {
    const auto busy =
        std::ranges::find_if(unflushed_, [&](int rank) { return !members[rank].stream->idle(); });
    return busy != unflushed_.end() ? std::optional(*busy) : std::nullopt;
}

void Window::await(Request &request, int rank, std::optional<weft_lock_mode> mode) {
    Request *const awaited = &request;
    const Activity activity{.name = "window", .requests = {&awaited, 1}};
    const ListedWait listed(*this, activity, rank, mode);
    wait(windows.engine, activity, [&] { return request.done(); });
    if (request.status.error != WEFT_SUCCESS) { throw Error(request.error()); }
}

/// A program may spin on memory with nothing but calls that have nothing to wait for.
void Window::keep_moving(int rank) {
    constexpr uint32_t calls_between_yields = 4;
    Engine &engine = windows.engine;
    if (rank == comm.rank && !all_mapped) {
        engine.poll(Engine::Sweep::active);
    } else {
        engine.count_call();
    }
    if (engine.crowded && ++calls_ % calls_between_yields == 0) { engine.yield(); }
}

void Window::flush_streams(int rank, bool remotely) {
    Request whole;
    if (rank != WEFT_ALL_RANKS) {
        members[rank].stream->flush(remotely, whole);
        return await(whole, rank, {});
    }

    Requests &requests = windows.messenger.requests;
    whole.joins = true;
    Request &gate = requests.make(); // Keeps `whole` open until all its parts are there.
    whole.adopt(gate, nullptr);
    std::erase_if(unflushed_, [&](int target) {
        Stream &stream = *members[target].stream;
        stream.listed = !stream.flushed();
        return !stream.listed;
    });
    for (const int target : unflushed_) {
        Request &part = requests.make();
        whole.adopt(part, nullptr);
        members[target].stream->flush(remotely, part);
    }
    requests.complete(gate);
    await(whole, rank, {});
}

void Window::flush(int rank, bool remotely) {
    const bool needed = rank == WEFT_ALL_RANKS
                            ? !unflushed_.empty()
                            : members[rank].stream && !members[rank].stream->flushed();
    if (needed) {
        flush_streams(rank, remotely);
    } else {
        keep_moving(rank);
    }
    if (remotely) { std::atomic_thread_fence(std::memory_order_seq_cst); }
}

void Window::lock_directly(int rank, weft_lock_mode mode, bool impatient) {
    FairLock::Claim claim(members[rank].guards->lock, mode, impatient);
    if (claim.try_enter()) { return; }

    const Activity activity{.name = "window", .polled = true};
    const ListedWait listed(*this, activity, rank, mode);
    bool entered = false;
    wait(windows.engine, activity,
         [&] { return (entered = claim.try_enter()) || (comm.failure && claim.gives_up()); });
    if (!entered) { throw Error(*comm.failure); }
}

void Window::lock(int rank, weft_lock_mode mode) {
    if (held.contains(rank)) {
        throw Error(WEFT_ERR_STATE, "this process holds the lock of target {} in {} already", rank,
                    name);
    }
    const auto is_shared = [](const auto &lock) { return lock.second == WEFT_LOCK_SHARED; };
    const bool impatient =
        mode == WEFT_LOCK_SHARED && std::any_of(held.upper_bound(rank), held.end(), is_shared);
    if (members[rank].guards != nullptr) {
        keep_moving(rank);
        lock_directly(rank, mode, impatient);
    } else {
        Request request;
        stream_to(rank).lock(mode, impatient, request);
        await(request, rank, mode);
    }
    held[rank] = mode;
}

void Window::unlock(int rank) {
    const auto lock = held.extract(rank);
    if (lock.empty()) {
        throw Error(WEFT_ERR_STATE, "this process does not hold the lock of target {} in {}", rank,
                    name);
    }
    const Member &member = members[rank];
    if (member.guards == nullptr) {
        Request request;
        stream_to(rank).unlock(request);
        return await(request, rank, {});
    }
    if (member.stream) { flush_streams(rank, true); }
    member.guards->lock.release(lock.mapped());
    if (rank == comm.rank) { server.grant(); }
}
