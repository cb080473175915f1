// Communicators: questions, constructors and destructors.
#include "comm.hpp"

#include "base/arguments.hpp"
#include "group.hpp"
#include "point_to_point/request.hpp"
#include "point_to_point/send_buffer.hpp"

#include <strings.h>

namespace weft::mpi {
namespace {

Comm &intercomm(MPI_Comm handle) {
    Comm &comm = Comm::of(handle);
    if (!comm.inter) { fail(MPI_ERR_COMM, "comm is not an intercommunicator"); }
    return comm;
}

void Comm_rank(MPI_Comm comm, Out<int> rank) { *rank = Comm::of(comm).rank; }
void Comm_size(MPI_Comm comm, Out<int> size) { *size = Comm::of(comm).size; }
void Comm_remote_size(MPI_Comm comm, Out<int> size) { *size = intercomm(comm).peers; }
void Comm_test_inter(MPI_Comm comm, Out<int> flag) { *flag = Comm::of(comm).inter; }
void Comm_group(MPI_Comm comm, Out<MPI_Group> group) {
    *group = make_group(local_members(Comm::of(comm)), Comm::of(comm).session);
}
void Comm_remote_group(MPI_Comm comm, Out<MPI_Group> group) {
    *group = make_group(remote_members(intercomm(comm)), Comm::of(comm).session);
}
void Comm_get_parent(Out<MPI_Comm> handle) { *handle = parent ? parent->handle : MPI_COMM_NULL; }

void Comm_compare(MPI_Comm first, MPI_Comm second, Out<int> result) {
    const Comm &a = Comm::of(first), &b = Comm::of(second);
    const int local = compare_members(local_members(a), local_members(b));
    const int remote = compare_members(remote_members(a), remote_members(b));
    if (&a == &b) {
        *result = MPI_IDENT;
    } else if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL) {
        *result = MPI_UNEQUAL;
    } else {
        *result = local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
    }
}

void Comm_set_name(MPI_Comm handle, const char *name) {
    Comm &comm = Comm::of(handle);
    check(weft_comm_set_name(comm.native, not_null(name, "comm_name")));
    const Lock lock(shared_state);
    comm.name = name;
}

void Comm_get_name(MPI_Comm comm, char *name, Out<int> length) {
    const Lock lock(shared_state);
    *length = copy_text(comm == MPI_COMM_NULL ? "MPI_COMM_NULL" : Comm::of(comm).name, name,
                        MPI_MAX_OBJECT_NAME);
}

/// No hint changes what Weft does. It keeps the standard's assertions, which programs read back.
void keep_hints(Comm &comm, const Hints &hints) {
    const Lock lock(shared_state);
    for (const auto &[key, value] : hints.entries) {
        if (key.starts_with("mpi_assert_")) { comm.hints.set(key, value); }
    }
}

void Comm_set_info(MPI_Comm comm, MPI_Info info) { keep_hints(Comm::of(comm), Hints::of(info)); }

void Comm_get_info(MPI_Comm comm, Out<MPI_Info> info) {
    const Lock lock(shared_state);
    Hints hints = Comm::of(comm).hints;
    for (const std::string name : {"no_any_tag", "no_any_source", "exact_length", "allow_overtaking"}) {
        if (!hints.get("mpi_assert_" + name)) { hints.set("mpi_assert_" + name, "false"); }
    }
    hints.set("mpi_memory_alloc_kinds", "mpi,system");
    *info = hints.hand_out();
}

void Comm_dup_with_info(MPI_Comm handle, MPI_Info info, Out<MPI_Comm> result) {
    Comm &comm = Comm::of(handle);
    const Hints hints = Hints::of(info);
    *result = MPI_COMM_NULL;
    weft_comm *native = nullptr;
    check(weft_comm_dup(comm.native, &native));
    const Ref<Comm> copy = comm.derive(native);
    copy->topology = comm.topology;
    keep_hints(*copy, hints);
    copy_attributes(comm, *copy);
    *result = hand_out(copy);
}

void Comm_dup(MPI_Comm comm, Out<MPI_Comm> copy) { Comm_dup_with_info(comm, MPI_INFO_NULL, copy); }

// Duplicating does not communicate, so the request is complete at once.
void Comm_idup_with_info(MPI_Comm comm, MPI_Info info, Out<MPI_Comm> copy, Out<MPI_Request> request) {
    Comm_dup_with_info(comm, info, copy);
    *request = Request::complete(comm);
}

void Comm_idup(MPI_Comm comm, Out<MPI_Comm> copy, Out<MPI_Request> request) {
    Comm_idup_with_info(comm, MPI_INFO_NULL, copy, request);
}

void Comm_split(MPI_Comm comm, int color, int key, Out<MPI_Comm> part) {
    if (color != MPI_UNDEFINED) { not_negative(color, "color"); }
    *part = hand_out(Comm::of(comm).split(color, key));
}

Ref<Comm> merge(const Comm &inter, bool high) {
    weft_comm *merged = nullptr;
    check(weft_intercomm_merge(inter.native, high, &merged));
    return inter.derive(merged);
}

/// A number that the members on one host share: the lowest of their ranks.
int host_color(const Comm &comm) {
    if (comm.inter) { return host_color(*merge(comm, false)); }
    const uint64_t host = weft_host_id();
    std::vector<uint64_t> hosts(comm.size);
    check(weft_allgather(comm.native, &host, sizeof host, hosts.data(), sizeof host, nullptr));
    return std::find(hosts.begin(), hosts.end(), host) - hosts.begin();
}

// The host is the only resource that weft.h tells of. For others the standard allows MPI_COMM_NULL.
void Comm_split_type(MPI_Comm handle, int kind, int key, MPI_Info info, Out<MPI_Comm> part) {
    const Comm &comm = Comm::of(handle);
    const Hints hints = Hints::of(info);
    if (const char *set =
            kind == MPI_COMM_TYPE_RESOURCE_GUIDED ? hints.get("mpi_pset_name") : nullptr) {
        const int color = strcasecmp(set, "mpi://SELF") == 0    ? comm.rank
                          : strcasecmp(set, "mpi://WORLD") == 0 ? 0
                                                                : int{MPI_UNDEFINED};
        *part = hand_out(comm.split(comm.session ? color : MPI_UNDEFINED, key));
        return;
    }
    bool by_host = kind == MPI_COMM_TYPE_SHARED;
    if (kind == MPI_COMM_TYPE_HW_GUIDED || kind == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        const char *resource = hints.get("mpi_hw_resource_type");
        by_host = resource && std::string_view(resource) == "mpi_shared_memory";
#ifdef WEFT_OPENMPI_ABI
    } else if (kind > MPI_COMM_TYPE_SHARED && kind <= OMPI_COMM_TYPE_CLUSTER) {
        // For any part of a host, a rank counts as alone, as one that is not bound does.
        const int colors[] = {comm.rank, host_color(comm), 0};
        *part = hand_out(
            comm.split(colors[(kind >= OMPI_COMM_TYPE_BOARD) + (kind == OMPI_COMM_TYPE_CLUSTER)], key));
        return;
#endif
    } else if (!by_host && kind != MPI_COMM_TYPE_HW_UNGUIDED && kind != MPI_UNDEFINED) {
        fail(MPI_ERR_ARG, "split_type is %d", kind);
    }
    if (comm.inter) {
        const int color = host_color(comm);
        *part = hand_out(comm.split(by_host ? color : MPI_UNDEFINED, key));
        return;
    }
    weft_comm *made = nullptr;
    check(weft_comm_split_by_host(comm.native, by_host ? 0 : WEFT_NO_COLOR, key, &made));
    *part = hand_out(comm.derive(made));
}

/// Only the members take part. Null for others.
Ref<Comm> subset(const Comm &comm, const Members &members, int tag) {
    const std::vector<int> ranks = ranks_in(local_members(comm), members);
    if (std::count(ranks.begin(), ranks.end(), MPI_UNDEFINED)) {
        fail(MPI_ERR_GROUP, "group has members that are not in the communicator");
    }
    if (own_rank(members) == MPI_UNDEFINED) { return {}; }
    weft_comm *part = nullptr;
    check(weft_comm_create_group(comm.native, ranks.data(), ranks.size(), tag, &part));
    return comm.derive(part);
}

void Comm_create(MPI_Comm handle, MPI_Group group, Out<MPI_Comm> part) {
    const Comm &comm = Comm::of(handle);
    const int rank = own_rank(members_of(group));
    *part = hand_out(comm.inter ? comm.split(rank == MPI_UNDEFINED ? rank : 0, rank)
                                : subset(comm, members_of(group), INT_MAX));
}

void Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, Out<MPI_Comm> part) {
    *part = hand_out(subset(Comm::intra(comm), members_of(group), valid_tag(tag)));
}

/// Groups meet in world, which is there in a session too.
Ref<Comm> from_group(const Members &members, const char *tag, MPI_Errhandler handler) {
    const int hash = std::hash<std::string_view>{}(not_null(tag, "stringtag")) % INT_MAX;
    const Ref<Comm> comm = subset(Comm::of(MPI_COMM_WORLD), members, hash);
    if (comm) {
        comm->errhandler =
            handler == MPI_ERRHANDLER_NULL ? nullptr : &Errhandler::of(handler, Kind::comm);
    }
    return comm;
}

void Comm_create_from_group(MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler,
                            MPI_Comm *result) {
    raising_on(handler, [&] {
        not_null(result, "newcomm");
        const Ref<Comm> comm = from_group(members_of(group), tag, handler);
        if (comm) {
            keep_hints(*comm, Hints::of(info));
            comm->session = session_of(group);
        }
        *result = hand_out(comm);
    });
}

void Intercomm_create(MPI_Comm handle, int leader, MPI_Comm bridge, int remote_leader, int tag,
                      Out<MPI_Comm> result) {
    const Comm &comm = Comm::intra(handle);
    weft_comm *through = nullptr, *inter = nullptr;
    if (comm.rank == comm.valid_peer(leader, "local_leader")) {
        Comm::of(bridge).valid_peer(remote_leader, "remote_leader");
        valid_tag(tag);
        through = Comm::of(bridge).native;
    }
    check(weft_intercomm_create(comm.native, leader, through, remote_leader, tag, &inter));
    *result = hand_out(comm.derive(inter));
}

void join_groups(MPI_Group local, int leader, MPI_Group remote, int remote_leader, const char *tag,
                 MPI_Errhandler handler, Out<MPI_Comm> inter) {
    *inter = MPI_COMM_NULL;
    const Members &ours = members_of(local), &theirs = members_of(remote);
    const Ref<Comm> comm = theirs.empty() ? Ref<Comm>() : from_group(ours, tag, handler);
    if (!comm) { return; }
    comm->session = session_of(local);
    if (remote_leader < 0 || remote_leader >= theirs.size()) {
        fail(MPI_ERR_RANK, "remote_leader is %d", remote_leader);
    }
    const weft_process own = ours[comm->valid_peer(leader, "local_leader")],
                       other = theirs[remote_leader];
    const Members leaders = own.rank < other.rank ? Members{own, other} : Members{other, own};
    const Ref<Comm> bridge = from_group(leaders, tag, handler);
    Intercomm_create(comm->handle, leader, bridge ? bridge->handle : MPI_COMM_NULL,
                     bridge ? 1 - bridge->rank : 0, 0, inter);
}

void Intercomm_create_from_groups(MPI_Group local, int leader, MPI_Group remote, int remote_leader,
                                  const char *tag, MPI_Info, MPI_Errhandler handler, MPI_Comm *inter) {
    raising_on(handler,
               [&] { join_groups(local, leader, remote, remote_leader, tag, handler, inter); });
}

void Intercomm_merge(MPI_Comm inter, int high, Out<MPI_Comm> merged) {
    *merged = hand_out(merge(intercomm(inter), high));
}

void end_comm(MPI_Comm &handle, bool disconnect) {
    const Ref<Comm> comm = &Comm::of(handle);
    if (comm->predefined()) { fail(MPI_ERR_COMM, "%s cannot be freed", comm->name.c_str()); }
    delete_attributes(*comm);
    flush_send_buffer(*comm);
    comm->take_back(MPI_ERR_COMM);
    if (comm == parent) { parent = nullptr; }
    handle = MPI_COMM_NULL;
    if (disconnect) {
        comm->neighborhood.reset();
        comm->partitioning.reset();
        check(weft_comm_disconnect(std::exchange(comm->native, nullptr)));
    }
}

void Comm_free(Out<MPI_Comm> comm) { end_comm(*comm, false); }
void Comm_disconnect(Out<MPI_Comm> comm) { end_comm(*comm, true); }

} // namespace

PrivateComm::~PrivateComm() {
    if (world) { weft_comm_free(native_); }
}

Comm::Comm(weft_comm *native) { wrap(native); }

void Comm::wrap(weft_comm *made) {
    native = made;
    rank = weft_comm_rank(made);
    size = weft_comm_size(made);
    inter = weft_comm_remote_size(made) > 0;
    peers = inter ? weft_comm_remote_size(made) : size;
}

Comm::~Comm() {
    if (native && world) { weft_comm_free(native); }
}

Comm &Comm::intra(MPI_Comm handle) {
    Comm &comm = of(handle);
    if (comm.inter) { fail(MPI_ERR_COMM, "comm is an intercommunicator"); }
    return comm;
}

Ref<Comm> Comm::derive(weft_comm *made) const {
    if (!made) { return {}; }
    const Ref<Comm> comm = derive_empty();
    comm->wrap(made);
    return comm;
}

Ref<Comm> Comm::derive_empty() const {
    const Ref<Comm> comm = new Comm(nullptr);
    const Lock lock(shared_state);
    comm->errhandler = errhandler;
    comm->session = session;
    return comm;
}

Ref<Comm> Comm::split(int color, int key) const {
    weft_comm *part = nullptr;
    check(weft_comm_split(native, color == MPI_UNDEFINED ? WEFT_NO_COLOR : color, key, &part));
    return derive(part);
}

} // namespace weft::mpi

#include "communicators/comm.inc"
