// The API of communicators, those that reach other jobs among them.
#include <algorithm>
#include <cstring>

#include "api/edge.hpp"
#include "coll/split.hpp"
#include "dynamic/join.hpp"

using namespace weft;

namespace {

weft_comm *&result_at(weft_comm **place) {
    return required(place, "the place for the new communicator");
}

Comm &intracomm_rooted_at(weft_comm *handle, int root) {
    Comm &comm = required(handle);
    if (comm.remote) { throw Error(WEFT_ERR_ARGUMENT, "{} is an intercommunicator", comm.name); }
    check_rank(comm, "root", root, comm.local->size());
    return comm;
}

Comm &freeable(weft_comm *handle) {
    Comm &comm = required(handle);
    if (&comm == comm.registry.world || &comm == comm.registry.self) {
        throw Error(WEFT_ERR_ARGUMENT, "{} cannot be freed", comm.name);
    }
    if (&comm == comm.registry.parent) { comm.registry.parent = nullptr; }
    return comm;
}

/// For the constructors that do not communicate, and so would not notice.
Comm &unrevoked(weft_comm *handle) {
    Comm &comm = required(handle);
    if (comm.revoked && comm.failure) { throw Error(*comm.failure); }
    return comm;
}

int valid_color(int color) {
    if (color < 0 && color != WEFT_NO_COLOR) {
        throw Error(WEFT_ERR_ARGUMENT, "color {} is negative", color);
    }
    return color;
}

std::shared_ptr<Group> listed_group(const Comm &parent, const int *ranks, int count) {
    const std::span list(&required(ranks, "the list of ranks"),
                         static_cast<size_t>(std::max(count, 0)));
    std::vector<bool> listed(parent.local->size());
    for (const int rank : list) {
        check_rank(parent, "rank", rank, parent.local->size());
        if (listed[rank]) { throw Error(WEFT_ERR_ARGUMENT, "rank {} is listed twice", rank); }
        listed[rank] = true;
    }
    if (!listed[parent.rank]) {
        throw Error(WEFT_ERR_ARGUMENT, "the caller, rank {}, is not listed", parent.rank);
    }
    return parent.local->subset(list);
}

weft_process process_in(const Group *group, int rank) {
    if (group == nullptr || rank < 0 || rank >= group->size()) { return {0, UINT64_MAX}; }
    return {group->names[rank].job, group->names[rank].rank};
}

} // namespace

weft_comm *weft_world() { return process->in_job ? job().communicators.world : nullptr; }
weft_comm *weft_self() { return process->in_job ? job().communicators.self : nullptr; }
weft_comm *weft_parent() { return process->in_job ? job().communicators.parent : nullptr; }

int weft_comm_rank(const weft_comm *comm) { return comm != nullptr ? comm->rank : -1; }
int weft_comm_size(const weft_comm *comm) { return comm != nullptr ? comm->local->size() : 0; }
int weft_comm_remote_size(const weft_comm *comm) {
    return comm != nullptr && comm->remote ? comm->target_count : 0;
}

weft_process weft_comm_process(const weft_comm *comm, int rank) {
    return process_in(comm != nullptr ? comm->local.get() : nullptr, rank);
}

weft_process weft_comm_remote_process(const weft_comm *comm, int rank) {
    return process_in(comm != nullptr ? comm->remote.get() : nullptr, rank);
}

weft_error weft_comm_set_name(weft_comm *comm, const char *name) {
    return locked([&] { required(comm).name = &required(name, "the name"); });
}

weft_error weft_comm_dup(weft_comm *comm, weft_comm **copy) {
    return locked([&] {
        Comm &original = unrevoked(comm);
        weft_comm *&result = result_at(copy);
        result = &original.registry.duplicate(original, original.next_child_id());
    });
}

weft_error weft_comm_dup_by_key(weft_comm *comm, uint64_t key, weft_comm **copy) {
    return locked([&] {
        Comm &original = required(comm);
        weft_comm *&result = result_at(copy);
        result = &original.registry.duplicate_by_key(original, key);
    });
}

weft_error weft_comm_split(weft_comm *comm, int color, int key, weft_comm **part) {
    return locked([&] {
        weft_comm *&result = result_at(part);
        result = split(require_job().collectives, required(comm), valid_color(color), key);
    });
}

weft_error weft_comm_split_by_host(weft_comm *comm, int color, int key, weft_comm **part) {
    return locked([&] {
        weft_comm *&result = result_at(part);
        result = split_by_host(require_job().collectives, intracomm_rooted_at(comm, 0),
                               valid_color(color), key);
    });
}

weft_error weft_comm_from_ranks(weft_comm *comm, const int *ranks, int count, int tag,
                                weft_comm **part) {
    return locked([&] {
        Comm &parent = unrevoked(comm);
        weft_comm *&result = result_at(part);
        const std::shared_ptr<Group> group = listed_group(parent, ranks, count);
        result = &parent.registry.make(parent.next_child_id(*group, tag), group);
    });
}

weft_error weft_comm_create_group(weft_comm *comm, const int *ranks, int count, int tag,
                                  weft_comm **part) {
    return locked([&] {
        const Comm &parent = unrevoked(comm);
        weft_comm *&result = result_at(part);
        result = &create_group(job().collectives, parent, listed_group(parent, ranks, count), tag);
    });
}

weft_error weft_comm_free(weft_comm *comm) {
    return locked([&] {
        Comm &freed = freeable(comm);
        freed.registry.release(freed);
    });
}

weft_error weft_comm_disconnect(weft_comm *comm) {
    return locked([&] { disconnect(require_job().collectives, freeable(comm)); });
}

weft_error weft_spawn(weft_comm *comm, int root, const weft_program *programs, int count,
                      weft_comm **children) {
    return locked([&] {
        weft_comm *&result = result_at(children);
        result = &join_groups(
            require_job().collectives, intracomm_rooted_at(comm, root), root, "spawn",
            [&](const std::string &ours) {
                if (count < 1) {
                    throw Error(WEFT_ERR_ARGUMENT, "there are {} programs to spawn", count);
                }
                return job().spawner.spawn(
                    {&required(programs, "the list of programs"), static_cast<size_t>(count)}, ours);
            });
    });
}

weft_error weft_port_open(char name[WEFT_MAX_PORT_NAME]) {
    return locked([&] {
        require_job();
        check_buffer(name, WEFT_MAX_PORT_NAME, "the place for the name");
        const std::string text = job().ports.open();
        std::memcpy(name, text.c_str(), text.size() + 1);
    });
}

weft_error weft_port_close(const char *name) {
    return locked([&] {
        require_job();
        job().ports.close(&required(name, "the port name"));
    });
}

weft_error weft_comm_accept(weft_comm *comm, int root, const char *port, weft_comm **inter) {
    return locked([&] {
        weft_comm *&result = result_at(inter);
        result = &join_groups(require_job().collectives, intracomm_rooted_at(comm, root), root,
                              "accept", [&](const std::string &ours) {
                                  return job().ports.accept(&required(port, "the port name"), ours,
                                                            {.name = "accept"});
                              });
    });
}

weft_error weft_comm_connect(weft_comm *comm, int root, const char *port, weft_comm **inter) {
    return locked([&] {
        weft_comm *&result = result_at(inter);
        result = &join_groups(require_job().collectives, intracomm_rooted_at(comm, root), root,
                              "connect", [&](const std::string &ours) {
                                  return job().ports.connect(&required(port, "the port name"), ours);
                              });
    });
}

weft_error weft_intercomm_create(weft_comm *comm, int leader, weft_comm *bridge, int remote_leader,
                                 int tag, weft_comm **inter) {
    return locked([&] {
        weft_comm *&result = result_at(inter);
        const auto checked_bridge = [&]() -> Comm & {
            Comm &common = required(bridge, "the bridge");
            check_rank(common, "remote leader", remote_leader, common.target_count);
            if (tag < 0) { reject_tag(tag); }
            return common;
        };
        result = &create_intercomm(require_job().collectives, intracomm_rooted_at(comm, leader), leader,
                                   checked_bridge, remote_leader, tag);
    });
}

weft_error weft_intercomm_merge(weft_comm *inter, int high, weft_comm **merged) {
    return locked([&] {
        weft_comm *&result = result_at(merged);
        if (!required(inter).remote) {
            throw Error(WEFT_ERR_ARGUMENT, "{} is not an intercommunicator", inter->name);
        }
        result = &merge(require_job().collectives, *inter, high != 0);
    });
}
