// The API of windows.
#include <bit>

#include "api/edge.hpp"

using namespace weft;

namespace {

using Flavor = Windows::Flavor;

weft_error make_window(weft_comm *comm, Flavor flavor, void *base, uint64_t size, unsigned flags,
                       weft_window **window) {
    return locked([&] {
        weft_window *&result = required(window, "the place for the window");
        if (required(comm).remote) { throw Error(WEFT_ERR_ARGUMENT, "{} has two groups", comm->name); }
        if (flavor == Flavor::created) { check_buffer(base, size, "the memory"); }
        if (size > INT64_MAX) { throw Error(WEFT_ERR_ARGUMENT, "size {} is beyond all memory", size); }
        if ((flags & ~(WEFT_WINDOW_CONTIGUOUS | WEFT_WINDOW_COUNTERS)) != 0) {
            throw Error(WEFT_ERR_ARGUMENT, "flags {:#x} are unknown", flags);
        }
        result = &job().windows.make(*comm, flavor, base, size, flags);
    });
}

Window &window_with(weft_window *handle, int rank) {
    Window &window = required(handle, "the window");
    check_rank(window.comm, "target", rank, window.comm.target_count);
    return window;
}

Window &dynamic_window(weft_window *handle) {
    Window &window = required(handle, "the window");
    if (!window.dynamic) { throw Error(WEFT_ERR_ARGUMENT, "{} is not dynamic", window.name); }
    return window;
}

const Member *find_member(const weft_window *window, int rank) {
    const bool valid = window != nullptr && static_cast<size_t>(rank) < window->members.size();
    return valid ? &window->members[rank] : nullptr;
}

[[gnu::always_inline]] inline Effect checked_effect(const weft_access &access) {
    Effect effect{access.action, access.result != nullptr};
    switch (access.action) {
    case WEFT_PUT: return {WEFT_PUT, false};
    case WEFT_GET: return {WEFT_GET, true};
    case WEFT_ACCUMULATE:
        effect.op = &required(access.op, "the operation");
        if (effect.op->function != nullptr) {
            throw Error(WEFT_ERR_ARGUMENT, "a window takes only built-in operations");
        }
        effect.element = effect.op->reducer.element;
        return effect;
    case WEFT_FETCH:
    case WEFT_COMPARE_SWAP: effect.fetches = true; [[fallthrough]];
    case WEFT_REPLACE:
        effect.element = access.element;
        if (!std::has_single_bit(effect.element) || effect.element > Effect::largest_element) {
            throw Error(WEFT_ERR_ARGUMENT, "an element cannot have {} bytes", effect.element);
        }
        return effect;
    }
    throw Error(WEFT_ERR_ARGUMENT, "action {} is unknown", static_cast<int>(access.action));
}

[[gnu::always_inline]] inline uint64_t checked_length(BlockList blocks, size_t element) {
    uint64_t length = 0;
    for (const weft_block &block : blocks) {
        if ((block.size & (element - 1)) != 0 || __builtin_add_overflow(length, block.size, &length)) {
            throw Error(WEFT_ERR_ARGUMENT, "a block of {} bytes is too long, or cuts an element of {}",
                        block.size, element);
        }
    }
    return length;
}

[[gnu::always_inline]] inline void start_access(Window &window, int rank, const weft_access &wanted,
                                                Request *request) {
    check_buffer(wanted.blocks, wanted.block_count, "the list of blocks");
    const BlockList blocks(wanted.blocks, wanted.block_count);
    const Effect effect = checked_effect(wanted);
    const uint64_t length = checked_length(blocks, effect.element);
    Access access{effect,
                  {const_cast<void *>(wanted.data), effect.data_size(length), wanted.packer},
                  {wanted.result, effect.fetches ? length : 0, wanted.packer},
                  length};
    if (wanted.packer == nullptr) {
        check_buffer(wanted.data, access.data.size, "the data");
        check_buffer(wanted.result, access.result.size, "the place for the result");
    } else if (wanted.packer->pack == nullptr || wanted.packer->unpack == nullptr) {
        reject_null("the packer's callback");
    }

    std::array<std::byte, Effect::largest_element> operands; // NOLINT(*-member-init)
    if (effect.action == WEFT_COMPARE_SWAP) {
        if (blocks.size() != 1 || length != effect.element || 2 * length > operands.size() ||
            wanted.packer != nullptr) {
            throw Error(WEFT_ERR_ARGUMENT, "a compare-and-swap takes one element of up to 16 bytes");
        }
        check_buffer(wanted.compare, length, "the comparand");
        std::memcpy(operands.data(), wanted.data, length);
        std::memcpy(operands.data() + length, wanted.compare, length);
        access.data.data = operands.data();
    }
    window.access(rank, access, blocks, request);
}

[[gnu::always_inline]] inline weft_error access_block(weft_window *window, int rank, uint64_t offset,
                                                      uint64_t size, weft_access access) {
    return locked([&] {
        const weft_block block{static_cast<int64_t>(offset), size};
        access.blocks = &block;
        access.block_count = 1;
        start_access(window_with(window, rank), rank, access, nullptr);
    });
}

weft_access action_with(weft_action action, const void *data, void *result) {
    weft_access access{};
    access.action = action;
    access.data = data;
    access.result = result;
    return access;
}

weft_error flush_window(weft_window *window, int rank, bool remotely) {
    return locked(
        [&] { window_with(window, rank == WEFT_ALL_RANKS ? 0 : rank).flush(rank, remotely); });
}

} // namespace

weft_error weft_window_create(weft_comm *comm, void *base, uint64_t size, weft_window **window) {
    return make_window(comm, Flavor::created, base, size, 0, window);
}

weft_error weft_window_allocate(weft_comm *comm, uint64_t size, unsigned flags, weft_window **window) {
    return make_window(comm, Flavor::allocated, nullptr, size, flags, window);
}

weft_error weft_window_create_dynamic(weft_comm *comm, weft_window **window) {
    return make_window(comm, Flavor::dynamic, nullptr, 0, 0, window);
}

weft_error weft_window_attach(weft_window *window, void *base, uint64_t size) {
    return locked([&] {
        check_buffer(base, size, "the memory");
        dynamic_window(window).attach(reinterpret_cast<uintptr_t>(base), size);
    });
}

weft_error weft_window_detach(weft_window *window, const void *base) {
    return locked([&] { dynamic_window(window).detach(reinterpret_cast<uintptr_t>(base)); });
}

weft_error weft_window_free(weft_window *window) {
    return locked([&] { require_job().windows.free(required(window, "the window")); });
}

weft_error weft_window_set_name(weft_window *window, const char *name) {
    return locked([&] {
        Window &named = required(window, "the window");
        named.comm.name = named.name = &required(name, "the name");
    });
}

void *weft_window_base(const weft_window *window, int rank) {
    const Member *member = find_member(window, rank);
    return member != nullptr ? member->at(0) : nullptr;
}

uint64_t weft_window_size(const weft_window *window, int rank) {
    const Member *member = find_member(window, rank);
    return member != nullptr ? member->size : 0;
}

weft_error weft_put(weft_window *window, int rank, uint64_t offset, const void *data, uint64_t size) {
    return access_block(window, rank, offset, size, action_with(WEFT_PUT, data, nullptr));
}

weft_error weft_get(weft_window *window, int rank, uint64_t offset, void *result, uint64_t size) {
    return access_block(window, rank, offset, size, action_with(WEFT_GET, nullptr, result));
}

weft_error weft_accumulate(weft_window *window, int rank, uint64_t offset, const void *data,
                           void *result, uint64_t count, const weft_op *op) {
    weft_access access = action_with(WEFT_ACCUMULATE, data, result);
    access.op = op;
    uint64_t size = 0;
    // No window holds that much, so the access is refused.
    if (op != nullptr && __builtin_mul_overflow(count, op->reducer.element, &size)) {
        size = UINT64_MAX;
    }
    return access_block(window, rank, offset, size, access);
}

weft_error weft_compare_swap(weft_window *window, int rank, uint64_t offset, const void *data,
                             const void *compare, void *result, size_t size) {
    weft_access access = action_with(WEFT_COMPARE_SWAP, data, result);
    access.compare = compare;
    access.element = size;
    return access_block(window, rank, offset, size, access);
}

weft_error weft_window_access(weft_window *window, int rank, const weft_access *access,
                              weft_request **request) {
    return locked([&] {
        Window &target = window_with(window, rank);
        const weft_access &wanted = required(access, "the access");
        Request *completion = request != nullptr ? &process->requests.make() : nullptr;
        try {
            start_access(target, rank, wanted, completion);
        } catch (const Error &) {
            if (completion != nullptr) { process->requests.free(*completion); }
            throw;
        }
        if (request != nullptr) { *request = completion; }
    });
}

weft_error weft_flush(weft_window *window, int rank) { return flush_window(window, rank, true); }

weft_error weft_flush_local(weft_window *window, int rank) { return flush_window(window, rank, false); }

weft_error weft_window_lock(weft_window *window, int rank, weft_lock_mode mode) {
    return locked([&] {
        if (mode != WEFT_LOCK_SHARED && mode != WEFT_LOCK_EXCLUSIVE) {
            throw Error(WEFT_ERR_ARGUMENT, "lock mode {} is unknown", static_cast<int>(mode));
        }
        window_with(window, rank).lock(rank, mode);
    });
}

weft_error weft_window_unlock(weft_window *window, int rank) {
    return locked([&] { window_with(window, rank).unlock(rank); });
}
