#pragma once

#include "attribute.hpp"
#include "environment/errhandler.hpp"
#include "info/info.hpp"
#include "sessions/session.hpp"

#include <memory>

namespace weft::mpi {

struct Topology;
class Partitioning;

/// A duplicate that carries traffic apart from the program's. Making one needs no communication.
class PrivateComm {
public:
    explicit PrivateComm(weft_comm *original) { check(weft_comm_dup(original, &native_)); }

    /// One that a member makes only when it needs it.
    enum class Key : uint8_t { plans, partitions, neighborhood };
    PrivateComm(weft_comm *original, Key key) {
        check(weft_comm_dup_by_key(original, static_cast<uint64_t>(key), &native_));
    }

    PrivateComm(const PrivateComm &) = delete;
    ~PrivateComm();
    weft_comm *native() const { return native_; }

private:
    weft_comm *native_ = nullptr;
};

struct Comm;

/// Null outside MPI_Init and MPI_Finalize.
inline constinit Comm *world = nullptr;
inline constinit Comm *self = nullptr;

/// The intercommunicator to those who spawned this job, until it is freed.
inline constinit Comm *parent = nullptr;

struct Comm : Object<Comm, MPI_Comm, Kind::comm> {
    weft_comm *native;
    int rank;
    int size;
    int peers; ///< The size of the group that ranks refer to: the remote one, if there is one.
    bool inter;
    Ref<Errhandler> errhandler; ///< Null until the program sets one.
    std::string name;
    Hints hints;
    Attributes attributes;
    std::shared_ptr<const Topology> topology;
    std::shared_ptr<SendBuffer> send_buffer;
    std::shared_ptr<Partitioning> partitioning;
    Ref<Session> session;                      ///< Null in the world model.
    std::unique_ptr<PrivateComm> neighborhood; ///< Made by the first neighbourhood collective.

    explicit Comm(weft_comm *native);
    ~Comm();
    void wrap(weft_comm *made);

    static Comm *find(MPI_Comm handle) {
        if (handle == MPI_COMM_WORLD) [[likely]] { return world; }
        return handle == MPI_COMM_SELF ? self : Object::find(handle);
    }

    static Comm &of(MPI_Comm handle) {
        Comm *comm = find(handle);
        if (!comm) [[unlikely]] {
            fail_handle(MPI_ERR_COMM, "a communicator", bits(handle), bits(MPI_COMM_NULL));
        }
        return *comm;
    }

    static Comm &intra(MPI_Comm handle);

    bool has_peer(int peer) const { return static_cast<unsigned>(peer) < static_cast<unsigned>(peers); }

    int valid_peer(int peer, const char *argument, int code = MPI_ERR_RANK) const {
        if (!has_peer(peer)) [[unlikely]] {
            fail(code, "%s is %d, but ranks run from 0 to %d", argument, peer, peers - 1);
        }
        return peer;
    }

    /// Whether `key` is one of MPI's own. `value` is then empty if it is not set.
    bool predefined_attribute(int key, std::optional<void *> &value) const;

    /// Wraps a communicator that was made from this one. Null gives null.
    Ref<Comm> derive(weft_comm *made) const;
    Ref<Comm> derive_empty() const; ///< To be wrapped around one later.
    Ref<Comm> split(int color, int key) const;
};

inline MPI_Comm hand_out(const Ref<Comm> &comm) { return comm ? comm->hand_out() : MPI_COMM_NULL; }

inline int valid_tag(int tag) { return not_negative(tag, "tag", MPI_ERR_TAG); }

} // namespace weft::mpi
