// Put, get and the accumulates. Contiguous data in an open epoch goes straight to memory or to Weft.
// All else becomes an Access, which also finds what is wrong with the arguments.
#include "collectives/op.hpp"
#include "point_to_point/request.hpp"
#include "point_to_point/transfer.hpp"
#include "win.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

/// A buffer of this process, as the program gave it.
struct Here {
    const void *data = nullptr;
    MPI_Count count = 0;
    MPI_Datatype type = MPI_BYTE;
};

/// The same in the target.
struct There {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
};

/// Weft's operations take a pair of a value and an index as a C struct, with its padding.
bool is_padded(const Datatype *element) { return element && element->size != element->extent; }

constexpr int64_t longest_pair = 32;

/// As buffer_packer, for whole pairs with their padding.
constexpr weft_packer pair_packer = {
    [](void *context, uint64_t offset, void *piece, size_t size) {
        const auto &buffer = *static_cast<Buffer *>(context);
        const Layout &pair = *buffer.type->uniform->layout;
        memset(piece, 0, size);
        for (uint64_t at = 0; at < size; at += pair.extent()) {
            char packed[longest_pair];
            pack(*buffer.type->layout, buffer.address, (offset + at) / pair.extent() * pair.size,
                 packed, pair.size);
            unpack(pair, bits(piece) + at, 0, packed, pair.size);
        }
    },
    [](void *context, uint64_t offset, const void *piece, size_t size) {
        const auto &buffer = *static_cast<Buffer *>(context);
        const Layout &pair = *buffer.type->uniform->layout;
        for (uint64_t at = 0; at < size; at += pair.extent()) {
            char packed[longest_pair];
            pack(pair, bits(piece) + at, 0, packed, pair.size);
            unpack(*buffer.type->layout, buffer.address, (offset + at) / pair.extent() * pair.size,
                   packed, pair.size);
        }
    },
};

/// Chooses the atomic for `op` on elements of `element`. False if there is none.
[[gnu::always_inline]] inline bool choose_atomic(weft_access &access, const Op &op,
                                                 const Datatype *element) {
    if (op.builtin >= 0) {
        access.action = WEFT_ACCUMULATE;
        access.op = element ? op.direct(*element) : nullptr;
        return access.op != nullptr;
    }
    access.action = op.handle == MPI_REPLACE ? WEFT_REPLACE : WEFT_FETCH;
    access.element = element ? element->extent : 1;
    return op.predefined();
}

class Access : public Operation {
public:
    enum class Verb { put, get, accumulate, get_accumulate };

    Access(Verb verb, MPI_Win handle, const Here &origin, const Here &result, const There &there,
           MPI_Op op)
        : win_(Win::of(handle)), rank_(there.rank), packing_(std::make_unique<Packing>()) {
        const bool writes = verb != Verb::get && !(verb == Verb::get_accumulate && op == MPI_NO_OP);
        const bool fetches = verb == Verb::get || verb == Verb::get_accumulate;
        if (writes) { keep(origin, packing_->origin, packing_->origin_type); }
        if (fetches) { keep(result, packing_->result, packing_->result_type); }
        if (rank_ == MPI_PROC_NULL) { return; }

        // The address is a stand-in, since the target's may be 0.
        remote_ = Buffer(this, there.count, there.type);
        length_ = writes ? packing_->origin.size : remote_.size;
        if (length_ > remote_.size) { remote_.shorten(length_); }
        if (fetches) { Buffer(packing_->result).shorten(length_); }
        access_.action = verb == Verb::put ? WEFT_PUT : WEFT_GET;
        if (verb == Verb::accumulate || verb == Verb::get_accumulate) {
            make_atomic(Op::of(op), fetches);
        }
        locate(there.displacement);
    }

    weft_request *start(weft_status &) override {
        weft_request *request = nullptr;
        issue(&request);
        return request;
    }

    Steps steps() const override { return Steps::none; }
    void cancel(weft_request *) override {}

    /// Starts it with no request. The window then keeps what it needs.
    void start_and_forget() {
        issue(nullptr);
        if (!access_.packer || win_.targets[rank_].base) { return; }
        const Lock lock(win_.mutex);
        win_.packings.emplace(rank_, std::move(packing_));
        win_.has_packings = true;
    }

private:
    static void keep(const Here &given, Buffer &buffer, Ref<Datatype> &type) {
        buffer = Buffer(given.data, given.count, given.type);
        type = buffer.type;
    }

    void make_atomic(const Op &op, bool fetches) {
        if (!op.predefined() || (op.handle == MPI_NO_OP && !fetches)) {
            fail(MPI_ERR_OP, "op must be a predefined operation%s",
                 fetches ? "" : " other than MPI_NO_OP");
        }
        if (length_ == 0) { return; }
        const Datatype *element = remote_.type->uniform;
        if (!choose_atomic(access_, op, element)) {
            fail(MPI_ERR_OP, "op is not defined for the target's datatype");
        }
        for (const Buffer *own : {&packing_->origin, &packing_->result}) {
            if (!own->type || !element) { continue; }
            const Datatype *own_element = own->type->uniform;
            if (is_padded(element) ? own_element != element : length_ % element->size != 0) {
                fail(MPI_ERR_TYPE, "the datatypes are not made of the same predefined one");
            }
        }
        pair_ = is_padded(element) ? element : nullptr;
    }

    void locate(MPI_Aint displacement) {
        const Target &target = win_.target(rank_);
        const bool dynamic = win_.flavor == MPI_WIN_FLAVOR_DYNAMIC;
        const bool wraps = __builtin_mul_overflow(displacement, target.unit, &offset_);
        if (wraps) { offset_ = displacement < 0 ? INT64_MIN : INT64_MAX; }
        if (!win_.open(rank_)) {
            fail(MPI_ERR_RMA_SYNC, "no epoch is open for the %lld bytes at offset %lld of target %d",
                 static_cast<long long>(length_), static_cast<long long>(offset_), rank_);
        }
        if (dynamic || length_ == 0) { return; }

        const Layout &layout = *remote_.type->layout;
        const int64_t last = (length_ - 1) / layout.size * layout.extent();
        const int64_t low = layout.true_lb + std::min<int64_t>(last, 0);
        const int64_t high = layout.true_ub + std::max<int64_t>(last, 0);
        if (offset_ < -low || offset_ > target.size - high) {
            fail(displacement < 0 ? MPI_ERR_DISP : MPI_ERR_RMA_RANGE,
                 "%lld bytes at offset %lld lie outside the %lld bytes of target %d",
                 static_cast<long long>(high - low),
                 static_cast<long long>(wraps ? offset_ : offset_ + low),
                 static_cast<long long>(target.size), rank_);
        }
    }

    std::vector<weft_block> list_blocks() const {
        const Layout &layout = *remote_.type->layout;
        const Address start = offset_ + win_.targets[rank_].padding;
        std::vector<weft_block> blocks;
        if (!pair_) {
            list_runs(layout, start, 0, length_, blocks);
            return blocks;
        }
        std::vector<weft_block> first;
        for (int64_t at = 0; at < length_; at += pair_->size) {
            first.clear();
            list_runs(layout, start, at, 1, first);
            blocks.push_back({first[0].offset, static_cast<uint64_t>(pair_->extent)});
        }
        return blocks;
    }

    void issue(weft_request **request) {
        if (length_ == 0) { return; }
        Buffer &origin = packing_->origin, &result = packing_->result;
        if (char *base = win_.targets[rank_].base; base && access_.action <= WEFT_GET) {
            remote_.address = bits(base) + offset_;
            return origin.type ? copy_between(origin, remote_) : copy_between(remote_, result);
        }
        const auto is_plain = [](const Buffer &own) { return !own.type || own.contiguous(); };
        const bool packs = pair_ || !is_plain(origin) || !is_plain(result);
        const auto argument = [&](Buffer &own) {
            return !own.type ? nullptr : packs ? &own : own.data();
        };
        const std::vector<weft_block> blocks = list_blocks();
        access_.blocks = blocks.data();
        access_.block_count = blocks.size();
        access_.data = argument(origin);
        access_.result = argument(result);
        access_.packer = pair_ ? &pair_packer : packs ? &buffer_packer : nullptr;
        check(weft_window_access(win_.native, rank_, &access_, request));
    }

    void copy_between(const Buffer &from, const Buffer &to) const {
        copy_layout(*from.type->layout, from.address, *to.type->layout, to.address, length_);
    }

    Win &win_;
    int rank_;
    std::unique_ptr<Packing> packing_;
    Buffer remote_;
    int64_t offset_ = 0;
    int64_t length_ = 0;
    const Datatype *pair_ = nullptr;
    weft_access access_{};
};

using Verb = Access::Verb;

/// Where contiguous data of `size` bytes goes, if nothing needs doing or saying first.
struct Spot {
    Win *win = nullptr; ///< Null otherwise.
    const Target *target = nullptr;
    const Datatype *type = nullptr;
    int64_t offset = 0;

    [[gnu::always_inline]] Spot(MPI_Win handle, const There &there, uint64_t size) {
        Win *found = Win::find(handle);
        type = Datatype::find(there.type);
        if (!found || !found->has_target(there.rank) || !type) [[unlikely]] { return; }
        target = &found->targets[there.rank];
        const auto count = static_cast<uint64_t>(there.count);
        const bool fits =
            count < type->direct_below && count * type->size == size && type->true_lb == 0 &&
            !__builtin_mul_overflow(there.displacement, target->unit, &offset) && offset >= 0 &&
            (offset <= target->size - static_cast<int64_t>(size) ||
             found->flavor == MPI_WIN_FLAVOR_DYNAMIC);
        if (fits && target->state.load(std::memory_order_acquire) == Target::State::open) [[likely]] {
            win = found;
        }
    }

    int64_t native_offset() const { return offset + target->padding; }
};

[[gnu::always_inline]] inline void copy_short_or_long(void *to, const void *from, size_t size) {
    size == sizeof(uint64_t) ? memmove(to, from, sizeof(uint64_t)) : memmove(to, from, size);
}

[[gnu::noinline]] void start_in_general(Verb verb, MPI_Win win, Here origin, Here result, There there,
                                        MPI_Op op = MPI_OP_NULL) {
    Access(verb, win, origin, result, there, op).start_and_forget();
}

MPI_Request start_request(Verb verb, MPI_Win win, Here origin, Here result, There there,
                          MPI_Op op = MPI_OP_NULL) {
    return Request::start(Owner::of<Win>(win),
                          std::make_unique<Access>(verb, win, origin, result, there, op));
}

[[gnu::always_inline]] inline void Put(const void *data, MPI_Count count, MPI_Datatype type, int rank,
                                       MPI_Aint displacement, MPI_Count target_count,
                                       MPI_Datatype target_type, MPI_Win win) {
    Direct origin(data, count, type);
    const Spot spot(win, {rank, displacement, target_count, target_type}, origin.size);
    if (!origin.valid || !spot.win) [[unlikely]] {
        return start_in_general(Verb::put, win, {data, count, type}, {},
                                {rank, displacement, target_count, target_type});
    }
    if (spot.target->base) {
        return copy_short_or_long(spot.target->base + spot.offset, origin.data, origin.size);
    }
    check(weft_put(spot.win->native, rank, spot.native_offset(), origin.data, origin.size));
}

[[gnu::always_inline]] inline void Get(void *data, MPI_Count count, MPI_Datatype type, int rank,
                                       MPI_Aint displacement, MPI_Count target_count,
                                       MPI_Datatype target_type, MPI_Win win) {
    Direct result(data, count, type);
    const Spot spot(win, {rank, displacement, target_count, target_type}, result.size);
    if (!result.valid || !spot.win) [[unlikely]] {
        return start_in_general(Verb::get, win, {}, {data, count, type},
                                {rank, displacement, target_count, target_type});
    }
    if (spot.target->base) {
        return copy_short_or_long(result.data, spot.target->base + spot.offset, result.size);
    }
    check(weft_get(spot.win->native, rank, spot.native_offset(), result.data, result.size));
}

/// For buffers that have the target's count and datatype. False if it takes an Access.
[[gnu::always_inline]] inline bool start_atomic(MPI_Win win, const void *data, void *result,
                                                const There &there, MPI_Op op) {
    Direct own(op == MPI_NO_OP ? result : data, there.count, there.type);
    const Spot spot(win, there, own.size);
    weft_access access{};
    if (!own.valid || !spot.win || is_padded(spot.type->uniform) ||
        !choose_atomic(access, Op::of(op), spot.type->uniform)) [[unlikely]] {
        return false;
    }
    const weft_block block = {spot.native_offset(), own.size};
    access.blocks = &block;
    access.block_count = 1;
    access.data = data;
    access.result = result;
    check(weft_window_access(spot.win->native, there.rank, &access, nullptr));
    return true;
}

void Accumulate(const void *data, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
    const There there = {rank, displacement, target_count, target_type};
    if (count == target_count && type == target_type && start_atomic(win, data, nullptr, there, op)) {
        return;
    }
    start_in_general(Verb::accumulate, win, {data, count, type}, {}, there, op);
}

[[gnu::always_inline]] inline void Get_accumulate(const void *data, MPI_Count count, MPI_Datatype type,
                                                  void *result, MPI_Count result_count,
                                                  MPI_Datatype result_type, int rank,
                                                  MPI_Aint displacement, MPI_Count target_count,
                                                  MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
    const There there = {rank, displacement, target_count, target_type};
    const bool alike = result && result_count == target_count && result_type == target_type &&
                       (op == MPI_NO_OP || (count == target_count && type == target_type));
    if (alike && start_atomic(win, data, result, there, op)) { return; }
    start_in_general(Verb::get_accumulate, win, {data, count, type},
                     {result, result_count, result_type}, there, op);
}

void Fetch_and_op(const void *data, void *result, MPI_Datatype type, int rank, MPI_Aint displacement,
                  MPI_Op op, MPI_Win win) {
    Get_accumulate(data, 1, type, result, 1, type, rank, displacement, 1, type, op, win);
}

void Compare_and_swap(const void *data, const void *compare, void *result, MPI_Datatype handle,
                      int rank, MPI_Aint displacement, MPI_Win win) {
    const Datatype &type = Datatype::of(handle);
    if (!type.predefined() || !type.reductions[WEFT_LXOR]) {
        fail(MPI_ERR_TYPE, "datatype must be a predefined integer, logical or byte");
    }
    const There there = {rank, displacement, 1, handle};
    if (!Spot(win, there, type.size).win) [[unlikely]] {
        // It finds the fault, or else opens the target.
        const Access checked(Verb::get, win, {}, {result, 1, handle}, there, MPI_OP_NULL);
        if (rank == MPI_PROC_NULL) { return; }
    }
    Win &window = Win::of(win);
    const Target &target = window.targets[rank];
    check(weft_compare_swap(window.native, rank, displacement * target.unit + target.padding, data,
                            compare, result, type.size));
}

void Rput(const void *data, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
          MPI_Count target_count, MPI_Datatype target_type, MPI_Win win, Out<MPI_Request> request) {
    *request = start_request(Verb::put, win, {data, count, type}, {},
                             {rank, displacement, target_count, target_type});
}

void Rget(void *data, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
          MPI_Count target_count, MPI_Datatype target_type, MPI_Win win, Out<MPI_Request> request) {
    *request = start_request(Verb::get, win, {}, {data, count, type},
                             {rank, displacement, target_count, target_type});
}

void Raccumulate(const void *data, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                 MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                 Out<MPI_Request> request) {
    *request = start_request(Verb::accumulate, win, {data, count, type}, {},
                             {rank, displacement, target_count, target_type}, op);
}

void Rget_accumulate(const void *data, MPI_Count count, MPI_Datatype type, void *result,
                     MPI_Count result_count, MPI_Datatype result_type, int rank, MPI_Aint displacement,
                     MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win,
                     Out<MPI_Request> request) {
    *request = start_request(Verb::get_accumulate, win, {data, count, type},
                             {result, result_count, result_type},
                             {rank, displacement, target_count, target_type}, op);
}

} // namespace
} // namespace weft::mpi

#include "one_sided/access.inc"
