#include "op.hpp"

#include "base/arguments.hpp"

namespace weft::mpi {
namespace {

/// Memory for an array of a datatype, wherever its displacements point.
class Unpacked {
public:
    Unpacked(const Layout &layout, int64_t count) {
        constexpr int64_t alignment = 64;
        // Functions often assign whole elements, so the array has their gaps and padding too.
        const auto [lowest, highest] =
            std::minmax({layout.lb, layout.ub, layout.true_lb, layout.true_ub});
        const int64_t last = (count - 1) * layout.extent();
        const int64_t low = lowest + std::min<int64_t>(last, 0);
        const int64_t high = highest + std::max<int64_t>(last, 0);
        memory_ = allocate(high - low + 2 * alignment);
        origin = (reinterpret_cast<Address>(memory_.get()) - low + alignment - 1) & -alignment;
    }

    Address origin;

private:
    Bytes memory_;
};

template <class Count>
void Op_create(void (*function)(void *, void *, Count *, MPI_Datatype *), int commutative,
               Out<MPI_Op> handle) {
    not_null(function, "user_fn");
    auto *op = new Op;
    op->given = reinterpret_cast<void (*)()>(function);
    op->function = [function](void *in, void *inout, Count count, MPI_Datatype type) {
        function(in, inout, &count, &type);
    };
    op->commutative = commutative;
    *handle = op->hand_out();
}

void Op_commutative(MPI_Op op, Out<int> commutative) { *commutative = Op::of(op).commutative; }

void Op_free(Out<MPI_Op> handle) {
    Op &op = Op::of(*handle);
    if (op.predefined()) { fail(MPI_ERR_OP, "a predefined operation cannot be freed"); }
    op.take_back(MPI_ERR_OP);
    *handle = MPI_OP_NULL;
}

} // namespace

void predefine_ops() {
    // In the order of weft_operator. The last two are for one-sided communication only.
    int builtin = 0;
    for (const MPI_Op handle :
         {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR,
          MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP}) {
        Op *op = Op::named.add((new Op)->predefine(handle));
        op->commutative = builtin < operator_count;
        if (builtin < operator_count) { op->builtin = builtin++; }
    }
}

Reduction::Reduction(Op &op, Datatype &type) : op_(&op), type_(&type) {
    if (op.predefined() && !(type.uniform && op.direct(*type.uniform))) {
        fail(MPI_ERR_OP, "op is not defined for %s",
             type.name.empty() ? "this derived datatype" : type.name.c_str());
    }
    if (type.size == 0) {
        native_ = weft_op_builtin(WEFT_BOR, WEFT_UINT8);
        scale_ = 0;
        return;
    }
    if (op.predefined()) {
        // A derived type counts as so many of the predefined type that it is made of.
        type_ = const_cast<Datatype *>(type.uniform);
        scale_ = type.size / type_->size;
        native_ = op.direct(*type_);
        if (type_->size == type_->extent) { return; }
    }
    const auto function = [](void *reduction, const void *in, void *inout, uint64_t count) {
        static_cast<Reduction *>(reduction)->apply_packed(in, inout, count);
    };
    check(weft_op_create(function, this, type_->size, op.commutative, &own_));
    if (op.predefined()) { weft_op_set_background(own_); }
    native_ = own_;
}

void Reduction::apply(Address in, Address inout, int64_t count) const {
    while (count > 0) {
        const int64_t part = std::min<int64_t>(count, INT_MAX);
        const int64_t step = part * type_->extent;
        auto *a = reinterpret_cast<void *>(in), *b = reinterpret_cast<void *>(inout);
        count -= part;
        if (op_->function) {
            op_->function(a, b, part, type_->handle);
        } else {
            weft_reduce_local(a, b, part, op_->direct(*type_));
        }
        in += step;
        inout += step;
    }
}

void Reduction::apply_packed(const void *in, void *inout, int64_t count) const {
    const Layout &layout = *type_->layout;
    if (count == 0) { return; }
    if (layout.contiguous(2) && layout.lb == layout.true_lb) {
        return apply(reinterpret_cast<Address>(in) - layout.true_lb,
                     reinterpret_cast<Address>(inout) - layout.true_lb, count);
    }
    // In batches, since an extent may be far more than the data in it.
    constexpr int64_t batch_extent = 256 << 10;
    const int64_t step = std::max<int64_t>(std::abs(layout.extent()), 1);
    const int64_t batch = std::clamp<int64_t>(batch_extent / step, 1, count);
    const Unpacked a(layout, batch), b(layout, batch);
    for (int64_t done = 0; done < count; done += batch) {
        const int64_t elements = std::min(batch, count - done), size = elements * layout.size;
        char *result = static_cast<char *>(inout) + done * layout.size;
        unpack(layout, a.origin, 0, static_cast<const char *>(in) + done * layout.size, size);
        unpack(layout, b.origin, 0, result, size);
        apply(a.origin, b.origin, elements);
        pack(layout, b.origin, 0, result, size);
    }
}

} // namespace weft::mpi

#include "collectives/op.inc"
