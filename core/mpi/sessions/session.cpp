// Sessions, and their process sets.
#include "session.hpp"

#include "communicators/comm.hpp"
#include "communicators/group.hpp"
#include "point_to_point/send_buffer.hpp"
#include "processes/runtime.hpp"

#include <strings.h>

namespace weft::mpi {
namespace {

const std::pair<int, const char *> thread_levels[] = {{MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
                                                      {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
                                                      {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
                                                      {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"}};

const std::pair<const char *, MPI_Comm> process_sets[] = {{"mpi://WORLD", MPI_COMM_WORLD},
                                                          {"mpi://SELF", MPI_COMM_SELF}};

int wanted_level(const Hints &hints) {
    const char *wanted = hints.get("thread_level");
    if (!wanted) { return MPI_THREAD_MULTIPLE; }
    for (const auto &[level, name] : thread_levels) {
        if (std::string_view(name) == wanted) { return level; }
    }
    fail(MPI_ERR_ARG, "thread_level is \"%s\", which is no level's name", wanted);
}

const Comm &process_set(const char *wanted) {
    for (const auto &[name, comm] : process_sets) {
        if (strcasecmp(name, not_null(wanted, "pset_name")) == 0) { return Comm::of(comm); }
    }
    fail(MPI_ERR_ARG, "there is no process set \"%s\", only mpi://WORLD and mpi://SELF", wanted);
}

void Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session *result) {
    raising_on(handler, [&] {
        *not_null(result, "session") = MPI_SESSION_NULL;
        const Ref<Session> session = new Session;
        if (handler != MPI_ERRHANDLER_NULL) {
            session->errhandler = &Errhandler::of(handler, Kind::session);
        }
        const int wanted = wanted_level(Hints::of(info));
        enter_runtime(Model::session, true);
        session->thread_level = std::min(wanted, highest_thread_level());
        *result = session->hand_out();
    });
}

void Session_finalize(Out<MPI_Session> handle) {
    Session &session = Session::of(*handle);
    flush_send_buffer(session);
    leave_runtime();
    session.take_back(MPI_ERR_SESSION);
    *handle = MPI_SESSION_NULL;
}

void Session_get_info(MPI_Session session, Out<MPI_Info> info) {
    Hints hints;
    for (const auto &[level, name] : thread_levels) {
        if (level == Session::of(session).thread_level) { hints.set("thread_level", name); }
    }
    hints.set("mpi_memory_alloc_kinds", "mpi,system");
    *info = hints.hand_out();
}

void Session_get_num_psets(MPI_Session session, MPI_Info, Out<int> count) {
    Session::of(session);
    *count = std::size(process_sets);
}

void Session_get_nth_pset(MPI_Session session, MPI_Info, int n, Out<int> capacity, char *name) {
    Session::of(session);
    if (static_cast<size_t>(n) >= std::size(process_sets)) {
        fail(MPI_ERR_ARG, "n is %d, but there are %zu process sets", n, std::size(process_sets));
    }
    const std::string_view own = process_sets[n].first;
    if (not_negative(*capacity, "pset_len") > 0) { copy_text(own, name, *capacity); }
    *capacity = own.size() + 1;
}

void Session_get_pset_info(MPI_Session session, const char *name, Out<MPI_Info> info) {
    Session::of(session);
    Hints hints;
    hints.set("mpi_size", std::to_string(process_set(name).size));
    *info = hints.hand_out();
}

void Group_from_session_pset(MPI_Session handle, const char *name, Out<MPI_Group> group) {
    Session &session = Session::of(handle);
    *group = make_group(local_members(process_set(name)), &session);
}

} // namespace
} // namespace weft::mpi

#include "sessions/session.inc"
