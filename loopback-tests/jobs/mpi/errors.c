/* Bad input, error handlers, and the profiling interface. */
#include "scenario.h"

static int raised;
static MPI_Comm raised_on;

static void remember(MPI_Comm *comm, int *code, ...) { raised_on = *comm, raised = *code; }

#define HANDLED(error, on, call)                                                                       \
    (raised = 0, RAISES(error, call), CHECK(class_of(raised) == (error) && raised_on == (on)))

/* The handler gets the request's own code. */
#define HANDLED_IN_STATUS(error, on, call)                                                             \
    (raised = 0, RAISES(MPI_ERR_IN_STATUS, call),                                                      \
     CHECK(class_of(raised) == (error) && raised_on == (on)))

static MPI_Comm watched_comm(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(remember, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

static void unwatch(MPI_Comm *comm) {
    MPI_Comm_free(comm);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

SCENARIO(errors, bad_arguments_raise_their_class_on_the_communicator) {
    MPI_Comm comm = watched_comm();
    MPI_Datatype type;
    MPI_Request request;
    int data[2] = {0};
    HANDLED(MPI_ERR_RANK, comm, MPI_Send(data, 1, MPI_INT, size, 0, comm));
    HANDLED(MPI_ERR_RANK, comm, MPI_Isend(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request));
    HANDLED(MPI_ERR_RANK, comm, MPI_Recv(data, 1, MPI_INT, -77, 0, comm, IGNORE));
    HANDLED(MPI_ERR_TAG, comm, MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, comm));
    HANDLED(MPI_ERR_TAG, comm, MPI_Irecv(data, 1, MPI_INT, 0, -77, comm, &request));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Send(data, -1, MPI_INT, 0, 0, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Send_c(data, 1LL << 62, MPI_INT, 0, 0, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Allreduce(data, data + 1, -1, MPI_INT, MPI_SUM, comm));
    HANDLED(MPI_ERR_BUFFER, comm, MPI_Send(NULL, 1, MPI_INT, 0, 0, comm));
    HANDLED(MPI_ERR_BUFFER, comm, MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, comm));
    HANDLED(
        MPI_ERR_BUFFER, comm,
        MPI_Sendrecv(MPI_IN_PLACE, 1, MPI_INT, 0, 0, data, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    HANDLED(MPI_ERR_BUFFER, comm, MPI_Bsend(data, 1, MPI_INT, 0, 0, comm));
    HANDLED(MPI_ERR_ROOT, comm, MPI_Bcast(data, 1, MPI_INT, size, comm));
    HANDLED(MPI_ERR_OP, comm, MPI_Allreduce(data, data + 1, 1, MPI_FLOAT, MPI_BAND, comm));
    HANDLED(MPI_ERR_OP, comm, MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_OP_NULL, comm));
    HANDLED(MPI_ERR_ARG, comm, MPI_Comm_rank(comm, NULL));
    HANDLED(MPI_ERR_TOPOLOGY, comm, MPI_Cartdim_get(comm, data));
    MPI_Type_contiguous(2, MPI_INT, &type);
    HANDLED(MPI_ERR_TYPE, comm, MPI_Send(data, 1, type, 0, 0, comm));
    HANDLED(MPI_ERR_TYPE, comm, MPI_Bcast(data, 1, type, 0, comm));
    MPI_Type_free(&type);
    unwatch(&comm);
}

SCENARIO(errors, null_freed_and_foreign_handles_are_refused) {
    MPI_Comm comm = watched_comm(), other;
    MPI_Datatype type = gapped_type(), freed = type;
    MPI_Request request, stale;
    int data[3] = {0};
    HANDLED(MPI_ERR_COMM, MPI_COMM_SELF, MPI_Barrier(MPI_COMM_NULL));
    HANDLED(MPI_ERR_COMM, MPI_COMM_SELF, MPI_Barrier((MPI_Comm)type));
    HANDLED(MPI_ERR_TYPE, comm, MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, comm));
    HANDLED(MPI_ERR_TYPE, comm, MPI_Send(data, 1, (MPI_Datatype)0x12345609, 0, 0, comm));
    MPI_Type_free(&type);
    HANDLED(MPI_ERR_TYPE, comm, MPI_Send(data, 1, freed, 0, 0, comm));
    HANDLED(MPI_ERR_GROUP, comm, MPI_Comm_create(comm, MPI_GROUP_NULL, &other));
    MPI_Ibarrier(comm, &request);
    stale = request;
    MPI_Wait(&request, IGNORE);
    HANDLED(MPI_ERR_REQUEST, MPI_COMM_SELF, MPI_Wait(&stale, IGNORE));
    other = MPI_COMM_SELF;
    HANDLED(MPI_ERR_COMM, MPI_COMM_SELF, MPI_Comm_free(&other));
    unwatch(&comm);
}

SCENARIO(errors, truncation_is_reported_in_the_status_of_its_request) {
    MPI_Comm comm = watched_comm();
    MPI_Request requests[2];
    MPI_Status statuses[2];
    const int sent[] = {1, 2};
    int got[2] = {0};
    MPI_Isend(sent, 2, MPI_INT, right, 0, comm, &requests[0]);
    MPI_Irecv(got, 1, MPI_INT, left, 0, comm, &requests[1]);
    HANDLED_IN_STATUS(MPI_ERR_TRUNCATE, comm, MPI_Waitall(2, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
    CHECK_INTS(got, 1, 0);
    MPI_Isend(sent, 2, MPI_INT, right, 0, comm, &requests[0]);
    MPI_Irecv(got, 1, MPI_INT, left, 0, comm, &requests[1]);
    HANDLED_IN_STATUS(MPI_ERR_TRUNCATE, comm, MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    unwatch(&comm);
}

SCENARIO(errors, the_handler_hears_of_the_first_request_that_failed) {
    MPI_Comm comm = watched_comm();
    MPI_Request requests[2];
    char text[MPI_MAX_ERROR_STRING];
    int got[2], done = 0, indices[2];
    for (int call = 0; call < 4; ++call) {
        for (int i = 0; i < 2; ++i) { MPI_Irecv(&got[i], 1, MPI_INT, rank, i, comm, &requests[i]); }
        for (int i = 0; i < 2; ++i) { MPI_Ssend(INTS(0, 0, 0, 0), 3 + i, MPI_INT, rank, i, comm); }
        HANDLED_IN_STATUS(MPI_ERR_TRUNCATE, comm,
                          call == 0   ? MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
                          : call == 1 ? MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE)
                          : call == 2 ? MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE)
                                      : MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE));
        MPI_Error_string(raised, text, &done);
        CHECK(strstr(text, "12 bytes") != NULL);
    }
    unwatch(&comm);
}

SCENARIO(errors, lengths_beyond_all_memory_are_refused) {
    const MPI_Count huge = 1LL << 61;
    MPI_Comm comm = watched_comm();
    MPI_Datatype sparse, type;
    MPI_Count counts[8], position = 0;
    MPI_Aint offsets[8];
    int data[4] = {0};
    MPI_Type_create_resized(MPI_INT, 0, huge, &sparse);
    MPI_Type_commit(&sparse);
    HANDLED(MPI_ERR_COUNT, comm, MPI_Send(data, 9, sparse, 0, 0, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Recv(data, 9, sparse, 0, 0, comm, IGNORE));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Bcast(data, 9, sparse, 0, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Allgather(data, 1, sparse, data + 1, 1, sparse, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Pack_c(data, 9, sparse, data, 100, &position, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Allreduce_c(data, data + 2, huge, MPI_DOUBLE, MPI_SUM, comm));
    HANDLED(MPI_ERR_COUNT, comm, MPI_Alltoall_c(data, huge, MPI_INT, data + 2, huge, MPI_INT, comm));
    HANDLED(MPI_ERR_COUNT, MPI_COMM_SELF, MPI_Reduce_local(data, data + 1, 9, sparse, MPI_SUM));
    for (int i = 0; i < size; ++i) { counts[i] = 1, offsets[i] = huge; }
    HANDLED(MPI_ERR_ARG, comm,
            MPI_Allgatherv_c(data, 1, MPI_CHAR, data, counts, offsets, MPI_CHAR, comm));
    HANDLED(MPI_ERR_VALUE_TOO_LARGE, comm,
            MPI_Allgatherv_c(data, 1, MPI_DOUBLE, data, counts, offsets, MPI_DOUBLE, comm));
    HANDLED(MPI_ERR_VALUE_TOO_LARGE, MPI_COMM_SELF, MPI_Type_contiguous(9, sparse, &type));
    MPI_Type_free(&sparse);
    unwatch(&comm);
}

SCENARIO(errors, a_program_adds_its_own_classes) {
    MPI_Comm comm = watched_comm();
    int error_class = 0, code = 0, length = 0;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "mesh is torn");
    MPI_Comm_call_errhandler(comm, code);
    MPI_Error_string(raised, text, &length);
    CHECK(class_of(raised) == error_class && error_class > MPI_ERR_LASTCODE &&
          strcmp(text, "mesh is torn") == 0);
#if MPI_VERSION >= 5
    HANDLED(MPI_ERR_OTHER, MPI_COMM_SELF, MPI_Remove_error_code(code));
    MPI_Remove_error_string(code);
    HANDLED(MPI_ERR_OTHER, MPI_COMM_SELF, MPI_Remove_error_class(error_class));
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(error_class);
    HANDLED(MPI_ERR_ARG, MPI_COMM_SELF, MPI_Error_class(code, &error_class));
#endif
    unwatch(&comm);
}

static int intercepted;

int MPI_Comm_test_inter(MPI_Comm comm, int *flag) {
    return ++intercepted, PMPI_Comm_test_inter(comm, flag);
}

SCENARIO(errors, a_profiler_reaches_the_library_through_pmpi) {
    int inter = 1;
    MPI_Comm_test_inter(WORLD, &inter);
    CHECK(intercepted == 1 && !inter);
}

/* These end the job, so each is a suite of its own. */

SCENARIO(fatal, sends_to_rank_99) {
    if (rank == 1) { MPI_Send(&rank, 1, MPI_INT, 99, 0, WORLD); }
}

SCENARIO(abort, aborts_with_42) {
    if (rank == 1) { MPI_Abort(WORLD, 42); }
}
