/* usage: sessions STEP...   Takes the steps in order: init, finalize, session, settings or counters.
 * These cannot be scenarios, since they come before, after or without MPI_Init. */
#include "tools.h"

#include <stdio.h>

#if MPI_VERSION * 10 + MPI_SUBVERSION < 41
int MPI_Session_attach_buffer(MPI_Session session, void *memory, int capacity);
int MPI_Session_detach_buffer(MPI_Session session, void *pointer, int *capacity);
int MPI_Session_flush_buffer(MPI_Session session);
int MPI_Session_iflush_buffer(MPI_Session session, MPI_Request *request);
#endif

static int handled;

static void note_error(MPI_Session *session, int *code, ...) { (void)session, handled = *code; }

static MPI_Comm everyone(MPI_Session session) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    char name[64], count[16];
    int sets = 0, length = sizeof name;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK(sets == 2 && length == sizeof "mpi://WORLD");
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
    snprintf(count, sizeof count, "%d", size);
    MPI_Session_get_pset_info(session, name, &info);
    CHECK(has_hint(info, "mpi_size", count));
    MPI_Info_free(&info);
    return comm;
}

static void only_its_own_buffer_serves(MPI_Session session, MPI_Comm comm, MPI_Comm foreign) {
    char memory[100 + MPI_BSEND_OVERHEAD];
    void *detached = NULL;
    int got = -1, capacity = 0;
    MPI_Request flush;
    MPI_Session_attach_buffer(session, memory, sizeof memory);
    RAISES(MPI_ERR_BUFFER, MPI_Bsend(&rank, 1, MPI_INT, rank, 0, foreign));
    CHECK(MPI_Bsend(&rank, 1, MPI_INT, (rank + 1) % size, 0, comm) == MPI_SUCCESS);
    MPI_Session_iflush_buffer(session, &flush);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, IGNORE);
    MPI_Wait(&flush, IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer(session, &detached, &capacity);
    CHECK((got + 1) % size == rank && detached == memory && capacity == sizeof memory);
}

static void two_sessions(void) {
    MPI_Session first, second;
    MPI_Errhandler handler, current;
    MPI_Info info;
    MPI_Group group;
    MPI_Session_create_errhandler(note_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MANY");
    RAISES(MPI_ERR_ARG, MPI_Session_init(info, handler, &first));
    CHECK(handled == MPI_ERR_ARG);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &first);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &second);
    MPI_Info_free(&info);
    MPI_Session_get_info(first, &info);
    CHECK(has_hint(info, "thread_level", "MPI_THREAD_FUNNELED"));
    MPI_Info_free(&info);

    MPI_Session_set_errhandler(first, handler);
    MPI_Session_get_errhandler(first, &current);
    MPI_Session_call_errhandler(first, MPI_ERR_OTHER);
    CHECK(current == handler && handled == MPI_ERR_OTHER);
    RAISES(MPI_ERR_ARG, MPI_Group_from_session_pset(first, "mpi://MARS", &group));
    MPI_Errhandler_free(&handler), MPI_Errhandler_free(&current);

    MPI_Comm early = everyone(first), late = everyone(second);
    only_its_own_buffer_serves(first, early, late);
    MPI_Comm_free(&early);
    MPI_Session_finalize(&first);
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, late);
    CHECK(sum == size && first == MPI_SESSION_NULL);
    MPI_Comm_free(&late);
    MPI_Session_finalize(&second);
}

int main(int argc, char **argv) {
    for (int i = 1, flag = 0, had_init = 0; i < argc; ++i) {
        if (strcmp(argv[i], "init") == 0) { had_init = MPI_Init(NULL, NULL) == MPI_SUCCESS; }
        if (strcmp(argv[i], "finalize") == 0) { MPI_Finalize(); }
        if (strcmp(argv[i], "session") == 0) { two_sessions(); }
        if (strcmp(argv[i], "settings") == 0) { check_settings(had_init); }
        if (strcmp(argv[i], "counters") == 0) { check_counters(); }
        MPI_Initialized(&flag);
        CHECK(flag == had_init);
    }
    puts("passed");
    return 0;
}
