// What all collectives share: their three forms, and the step from typed buffers to Weft's packed
// bytes.
#pragma once

#include "base/arguments.hpp"
#include "communicators/comm.hpp"
#include "op.hpp"
#include "point_to_point/request.hpp"

#include <array>
#include <functional>
#include <utility>

namespace weft::mpi {

/// Whether neither MPI nor Weft takes this address for something else. An empty buffer may have any.
[[gnu::always_inline]] inline bool is_ordinary(const void *data) {
    // NOLINTNEXTLINE(misc-redundant-expression): in some ABIs
    return data != MPI_BOTTOM && data != MPI_IN_PLACE && data != WEFT_IN_PLACE;
}

/// Blocking, nonblocking or persistent, as told by the arguments after the communicator.
struct Form {
    MPI_Request *request = nullptr;
    bool persistent = false;

    Form() = default;
    Form(Out<MPI_Request> out) : request(&*out) {}
    Form(MPI_Info, Out<MPI_Request> out) : request(&*out), persistent(true) {}
};

/// The (address, count, datatype) of a call, before it is known whether this rank uses them.
struct Given {
    const void *data = nullptr;
    MPI_Count count = 0;
    MPI_Datatype type{};

    [[gnu::always_inline]] Direct direct() const {
        return is_ordinary(data) ? Direct(data, count, type) : Direct();
    }
};

/// An array with a place for each peer, which for a few needs no allocation.
template <class T> class PerPeer {
public:
    explicit PerPeer(int peers) : many_(std::cmp_greater(peers, few) ? peers : 0) {}

    T *data() { return many_.empty() ? few_.data() : many_.data(); }
    T &operator[](int peer) { return data()[peer]; }

private:
    static constexpr size_t few = 32;
    std::array<T, few> few_;
    std::vector<T> many_;
};

/// A buffer with a part for each peer, if Weft can take it as it is. Arguments that are wrong only make
/// it invalid, and are left for Side to name.
struct DirectParts : Direct {
    PerPeer<weft_block> blocks;

    /// For a rank that has no such buffer, `peers` is 0.
    DirectParts(const void *address, Counts counts, Counts offsets, MPI_Datatype handle, int peers);
};

/// What a rank sends or receives: one buffer, or one for each peer.
struct Side {
    std::vector<Buffer> parts;
    bool in_place = false;
    bool needs_copy = false; ///< Weft wants the parts side by side, and they are not.

    Side() = default;
    Side(const Buffer &whole) : parts{whole} {}

    static Side in_its_place();

    /// An array of equal parts, as one buffer or as one for each peer.
    static Side equal(const void *data, MPI_Count count, MPI_Datatype type, int peers);
    static Side spaced(const void *data, MPI_Count count, MPI_Datatype type, int peers);

    static Side v(const void *data, Counts counts, Counts offsets, MPI_Datatype type, int peers);
    static Side w(const void *data, Counts counts, Counts offsets, const MPI_Datatype *types,
                  int peers);
};

/// A side as Weft takes it.
struct Packed {
    void *data = nullptr;
    const weft_block *blocks = nullptr;
};

using Call = std::function<weft_error(weft_comm *, Packed send, Packed receive, weft_request **)>;

/// The general way to run a collective. Sides that are not contiguous go through a packed copy.
struct Plan {
    Side send{}, receive{};
    Call call{};
    bool reads_receive = false; ///< The receive side holds input, or is not always overwritten.
    std::shared_ptr<Reduction> reduction{};
};

void perform(Comm &comm, Form form, Plan plan);

/// A persistent collective has a duplicate of the communicator to itself, because ranks may start such
/// collectives in different orders.
class CollectiveOperation : public Operation {
public:
    CollectiveOperation(weft_comm *comm, Form form)
        : own_(form.persistent ? std::make_unique<PrivateComm>(comm) : nullptr),
          comm_(own_ ? own_->native() : comm) {}

    void cancel(weft_request *) override { fail(MPI_ERR_REQUEST, "a collective cannot be cancelled"); }

protected:
    weft_comm *native() const { return comm_; }

private:
    std::unique_ptr<PrivateComm> own_;
    weft_comm *comm_;
};

/// Runs, starts or keeps it, as `form` says.
void submit(const Comm &comm, Form form, std::unique_ptr<Operation> operation);

/// The fast way, for a form that is not persistent and buffers that Weft can take as they are.
[[gnu::always_inline]] inline void call_directly(const Comm &comm, Form form, auto call) {
    weft_request *pending;
    check(call(form.request ? &pending : nullptr));
    if (form.request) { *form.request = Request::track(comm.handle, pending); }
}

/// A rank's part in a collective that has a root.
struct Role {
    int root; ///< For Weft.
    bool is_root;
    bool is_member; ///< It has a part of its own to give or get.

    [[gnu::always_inline]] Role(const Comm &comm, int given)
        : root(given), is_root(!comm.inter && given == comm.rank), is_member(true) {
        if (comm.has_peer(given)) [[likely]] { return; }
        if (!comm.inter || (given != MPI_ROOT && given != MPI_PROC_NULL)) {
            comm.valid_peer(given, "root", MPI_ERR_ROOT);
        }
        is_root = given == MPI_ROOT;
        is_member = false;
        root = is_root ? WEFT_ROOT_HERE : WEFT_ROOT_ELSEWHERE;
    }
};

/// Whether `data` is MPI_IN_PLACE, for an argument that may be. Buffer refuses it for the others.
[[gnu::always_inline]] inline bool in_place(const Comm &comm, const void *data) {
    return data == MPI_IN_PLACE && !comm.inter;
}

} // namespace weft::mpi
