// A window. Each member is reached by the fastest way that is right: its memory itself if that is
// mapped here, and otherwise through a Stream, by an adapter or in frames.
#pragma once

#include <weft/kit/shared_memory.hpp>

#include "communicators/registry.hpp"
#include "windows/atomics_mutex.hpp"
#include "windows/server.hpp"

namespace weft {

class Windows;

/// What goes with a member's memory, on cache lines of its own.
struct Guards {
    alignas(64) AtomicsMutex atomics;
    alignas(64) FairLock lock;
};

struct Member {
    uintptr_t base = 0; ///< With `guards`. Not a pointer, since a dynamic window's is null.
    uint64_t size = 0;
    Guards *guards = nullptr; ///< Null unless this process reaches the memory itself.
    std::unique_ptr<Stream> stream{};

    [[nodiscard]] std::byte *at(int64_t offset) const {
        return reinterpret_cast<std::byte *>(base + static_cast<uintptr_t>(offset));
    }

    [[nodiscard]] bool holds(uint64_t offset, uint64_t length) const {
        return length <= size && offset <= size - length;
    }

    /// With loads and stores. The blocks have been checked. `mark` is for the AtomicsMutex.
    [[gnu::always_inline]] void access(const Access &access, BlockList blocks, uint64_t mark) const {
        std::optional<AtomicsMutex::Held> alone;
        if (access.effect.atomic()) { alone.emplace(guards->atomics, mark); }
        if (blocks.size() != 1 || access.data.packer != nullptr) [[unlikely]] {
            return access_each(access, blocks);
        }
        access.effect.apply(at(blocks[0].offset), access.data.at(0), access.result.at(0),
                            blocks[0].size);
    }

private:
    void access_each(const Access &access, BlockList blocks) const;
};

} // namespace weft

struct weft_window {
    /// A call that blocks, for the hang report.
    struct Wait : weft::Hook {
        const weft::Activity *activity;
        int rank;
        std::optional<weft_lock_mode> mode; ///< Empty in a flush.
    };

    weft::Windows &windows;
    weft::Comm &comm; ///< Its own, which hears of deaths.
    std::string name;
    std::vector<weft::Member> members;
    const uint64_t mark = weft::AtomicsMutex::own_mark();
    bool dynamic = false;
    bool all_mapped = false;

    std::map<int, weft_lock_mode> held; ///< The locks that this process has, by rank.
    weft::List<Wait> waits;

    weft::Guards own_guards; ///< Unless they are in `memory`.
    weft::kit::Mapping memory;
    weft::Grants grants;                            ///< After `memory`, so that they end before it.
    const weft::Adapter *atomics_adapter = nullptr; ///< If it does all atomics, a member's own too.
    weft::Server server{*this};

    weft_window(weft::Windows &owner, weft::Comm &own_comm);
    weft_window(const weft_window &) = delete;
    weft_window &operator=(const weft_window &) = delete;
    ~weft_window();

    [[nodiscard]] const weft::Member &own() const { return members[comm.rank]; }

    // These throw an Error.
    void attach(uintptr_t base, uint64_t size);
    void detach(uintptr_t base);
    [[gnu::always_inline]] void access(int rank, const weft::Access &access, weft::BlockList blocks,
                                       weft::Request *request) {
        const weft::Member &member = members[rank];
        const bool at_hand = member.guards != nullptr && atomics_adapter == nullptr &&
                             request == nullptr && blocks.size() == 1 && access.length > 0 &&
                             member.holds(blocks[0].offset, access.length);
        at_hand ? member.access(access, blocks, mark)
                : access_in_general(rank, access, blocks, request);
    }
    void flush(int rank, bool remotely);
    void lock(int rank, weft_lock_mode mode);
    void unlock(int rank);

    /// Why the blocks are not all in a member's memory, as far as this process can know.
    [[nodiscard]] std::optional<weft::Error> find_fault(int rank, weft::BlockList blocks) const;

    /// A member for which something is under way, if there is any.
    [[nodiscard]] std::optional<int> busy_rank() const;

private:
    void access_in_general(int rank, const weft::Access &access, weft::BlockList blocks,
                           weft::Request *request);
    weft::Stream &stream_to(int rank);
    [[nodiscard]] bool is_attached(const weft_block &block) const;
    void check_for_adapter(const weft::Access &access, weft::BlockList blocks) const;
    void flush_streams(int rank, bool remotely);
    void await(weft::Request &request, int rank, std::optional<weft_lock_mode> mode);
    void lock_directly(int rank, weft_lock_mode mode, bool impatient);
    void keep_moving(int rank);

    std::map<uintptr_t, uint64_t> attached_;
    std::vector<int> unflushed_; ///< The ranks of the streams that are `listed`.
    uint32_t calls_ = 0;
};
