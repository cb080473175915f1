#pragma once

#include "datatypes/datatype.hpp"

namespace weft::mpi {

struct Op : Object<Op, MPI_Op, Kind::op> {
    int builtin = -1; ///< A weft_operator, if it is one.
    bool commutative = true;

    /// The program's function, behind whatever its language needs.
    std::function<void(void *in, void *inout, int count, MPI_Datatype type)> function;
    void (*given)() =
        nullptr; ///< As the program gave it, for a binding that then asks to call it itself.

    static inline constinit Predefined<Op> named;

    static Op &of(MPI_Op handle) {
        Op *op = named.find(handle);
        if (!op) [[unlikely]] {
            fail_handle(MPI_ERR_OP, "an operation", bits(handle), bits(MPI_OP_NULL));
        }
        return *op;
    }

    /// Weft's operation, if it applies to an array of `type` as that lies in memory.
    const weft_op *direct(const Datatype &type) const {
        return builtin >= 0 ? type.reductions[builtin] : nullptr;
    }
};

void predefine_ops();

/// Any operation on any datatype, as a weft_op on the packed form.
class Reduction {
public:
    Reduction(Op &op, Datatype &type);
    Reduction(const Reduction &) = delete;
    ~Reduction() {
        if (own_) { weft_op_free(own_); }
    }

    const weft_op *native() const { return native_; }

    /// How many of its elements make `count` of the datatype.
    uint64_t elements(uint64_t count) const { return count * scale_; }

    /// Applies it to two arrays of the datatype.
    void apply(Address in, Address inout, int64_t count) const;

private:
    void apply_packed(const void *in, void *inout, int64_t count) const;

    Ref<Op> op_;
    Ref<Datatype> type_;
    const weft_op *native_ = nullptr;
    weft_op *own_ = nullptr;
    uint64_t scale_ = 1;
};

} // namespace weft::mpi
