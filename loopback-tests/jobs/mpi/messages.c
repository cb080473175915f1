/* Point-to-point communication and requests. */
#include "scenario.h"

enum { large = 300000 };

SCENARIO(messages, every_send_mode_reaches_a_wildcard_receive) {
    int (*const sends[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend,
                                                                                 MPI_Rsend, MPI_Bsend};
    int (*const starts[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Isend,     MPI_Issend,     MPI_Irsend,     MPI_Ibsend,
        MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    char space[4096];
    MPI_Buffer_attach(space, sizeof space);
    for (int mode = 0; mode < 12; ++mode) {
        int got[3] = {0}, sent[] = {rank, mode};
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        MPI_Irecv(got, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Barrier(WORLD);
        if (mode < 4) { sends[mode](sent, 2, MPI_INT, right, mode, WORLD); }
        if (mode >= 4) { starts[mode - 4](sent, 2, MPI_INT, right, mode, WORLD, &requests[1]); }
        if (mode >= 8) { MPI_Start(&requests[1]); }
        MPI_Waitall(2, requests, statuses);
        CHECK_INTS(got, left, mode, 0);
        CHECK(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == mode &&
              count_of(statuses, MPI_INT) == 2);
        CHECK((requests[1] != MPI_REQUEST_NULL) == (mode >= 8));
        if (mode >= 8) { MPI_Request_free(&requests[1]); }
    }
    void *detached = NULL;
    int detached_size = 0;
    MPI_Buffer_detach(&detached, &detached_size);
    CHECK(detached == space && detached_size == sizeof space);
}

SCENARIO(messages, persistent_requests_outlive_their_datatype_and_communicator) {
    int sent[3] = {0}, got[2];
    MPI_Datatype type = gapped_type();
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Recv_init(got, 2, MPI_INT, left, 0, comm, &requests[0]);
    MPI_Send_init_c(sent, 1, type, right, 0, comm, &requests[1]);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 3; ++round) {
        sent[0] = round, sent[2] = rank;
        MPI_Startall(2, requests);
        for (int done = 0; !done;) { MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE); }
        CHECK_INTS(got, round, left);
    }
    int index = 0;
    MPI_Waitany(2, requests, &index, IGNORE);
    CHECK(index == MPI_UNDEFINED);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

SCENARIO(weft_only, large_strided_data_is_exchanged_in_place) {
    MPI_Datatype type = gapped_type();
    int *data = malloc(3 * sizeof(int) * large);
    for (int i = 0; i < 3 * large; ++i) { data[i] = i + rank; }
    MPI_Sendrecv_replace(data, large, type, right, 1, left, 1, WORLD, IGNORE);
    for (int i = 0; i < 3 * large; ++i) { CHECK(data[i] == i + (i % 3 == 1 ? rank : left)); }
    MPI_Request request;
    MPI_Isendrecv_replace(data, large, type, left, 1, right, 1, WORLD, &request);
    MPI_Type_free(&type);
    MPI_Wait(&request, IGNORE);
    for (int i = 0; i < 3 * large; ++i) { CHECK(data[i] == i + rank); }
    free(data);
}

SCENARIO(messages, a_freed_send_is_still_delivered) {
    MPI_Datatype type = gapped_type();
    int sent[] = {7, 0, 8}, got[2];
    for (int i = 0; i < 20; ++i) {
        MPI_Request request;
        MPI_Issend(sent, 1, type, right, 2, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Type_free(&type);
    for (int i = 0; i < 20; ++i) {
        MPI_Recv(got, 2, MPI_INT, left, 2, WORLD, IGNORE);
        CHECK_INTS(got, 7, 8);
    }
    MPI_Barrier(WORLD);
}

SCENARIO(messages, a_matched_probe_hides_the_message_from_others) {
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int got = -1, found = 1;
    MPI_Isend(&rank, 1, MPI_INT, right, 3, WORLD, &request);
    MPI_Probe(MPI_ANY_SOURCE, 3, WORLD, &status);
    CHECK(status.MPI_SOURCE == left && count_of(&status, MPI_INT) == 1 &&
          count_of(&status, MPI_DOUBLE) == MPI_UNDEFINED);
    MPI_Improbe(left, MPI_ANY_TAG, WORLD, &found, &message, IGNORE);
    CHECK(found);
    MPI_Iprobe(left, 3, WORLD, &found, IGNORE);
    CHECK(!found);
    MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
    CHECK(got == left && status.MPI_TAG == 3 && message == MPI_MESSAGE_NULL);
    MPI_Wait(&request, IGNORE);
}

SCENARIO(messages, the_null_process_answers_at_once) {
    MPI_Status status;
    MPI_Message message;
    int data = 5;
    MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                 &status);
    CHECK(data == 5 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG &&
          count_of(&status, MPI_INT) == 0);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&data, 1, MPI_INT, &message, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL);
}

SCENARIO(messages, waitsome_gives_only_the_cancelled_receive) {
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    int data[2], done = 0, indices[3], cancelled = 0;
    MPI_Irecv(&data[0], 1, MPI_INT, 0, 4, MPI_COMM_SELF, &requests[1]);
    MPI_Irecv(&data[1], 1, MPI_INT, 0, 5, MPI_COMM_SELF, &requests[2]);
    MPI_Cancel(&requests[2]);
    MPI_Waitsome(3, requests, &done, indices, statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    CHECK(done == 1 && indices[0] == 2 && cancelled);
    MPI_Send(&rank, 1, MPI_INT, 0, 4, MPI_COMM_SELF);
    for (done = 0; !done;) { MPI_Request_get_status(requests[1], &done, statuses); }
    CHECK(data[0] == rank && statuses[0].MPI_TAG == 4);
    MPI_Testany(3, requests, indices, &done, IGNORE);
    CHECK(done && indices[0] == 1 && requests[1] == MPI_REQUEST_NULL);
}

static int query_request(void *calls, MPI_Status *status) {
    *(int *)calls += 1;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 6);
}
static int free_request(void *calls) { return *(int *)calls += 10, MPI_SUCCESS; }
static int cancel_request(void *calls, int complete) {
    return *(int *)calls += complete ? 0 : 100, MPI_SUCCESS;
}

SCENARIO(messages, generalized_requests_run_their_callbacks) {
    int calls = 0, done = 1;
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query_request, free_request, cancel_request, &calls, &request);
    MPI_Test(&request, &done, IGNORE);
    MPI_Cancel(&request);
    CHECK(!done && calls == 100);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK(calls == 111 && count_of(&status, MPI_INT) == 6);
}

#if MPI_VERSION >= 5
SCENARIO(messages, an_automatic_buffer_takes_any_message) {
    char *sent = calloc(large, 1), *got = calloc(large, 1);
    void *detached = NULL;
    int detached_size = 0;
    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    sent[large - 1] = 9;
    MPI_Bsend(sent, large, MPI_CHAR, right, 6, WORLD);
    free(sent);
    MPI_Recv_c(got, large, MPI_CHAR, left, 6, WORLD, IGNORE);
    MPI_Comm_flush_buffer(WORLD);
    MPI_Comm_detach_buffer(WORLD, &detached, &detached_size);
    CHECK(got[large - 1] == 9 && detached == MPI_BUFFER_AUTOMATIC);
    free(got);
}
#endif

SCENARIO(weft_only, waitsome_gives_all_that_are_complete) {
    MPI_Request requests[3];
    int got[3], done = 0, indices[3];
    for (int i = 0; i < 3; ++i) { MPI_Irecv(&got[i], 1, MPI_INT, rank, i, WORLD, &requests[i]); }
    MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
    CHECK(done == 0);
    for (int i = 0; i < 3; ++i) { MPI_Ssend(&i, 1, MPI_INT, rank, i, WORLD); }
    MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
    CHECK(done == 3);
    CHECK_INTS(got, 0, 1, 2);
    MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
    CHECK(done == MPI_UNDEFINED);
}

SCENARIO(weft_only, an_exchange_is_cancelled_before_or_after_its_send) {
    int *sent = calloc(large, sizeof(int));
    for (int stage = 0; stage < 3; ++stage) {
        /* Nobody receives the long send, and the short one is over before or after a turn. */
        const int count = stage == 0 ? large : 1;
        MPI_Request request;
        MPI_Status status;
        int got = -1, cancelled = 0;
        MPI_Isendrecv(sent, count, MPI_INT, right, 7, &got, 1, MPI_INT, left, 8, WORLD, &request);
        if (stage == 2) { MPI_Recv(sent + 1, 1, MPI_INT, left, 7, WORLD, IGNORE); }
        if (stage == 2) { MPI_Barrier(WORLD); }
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled && got == -1);
        if (stage == 1) { MPI_Recv(sent + 1, 1, MPI_INT, left, 7, WORLD, IGNORE); }
        MPI_Barrier(WORLD);
    }
    free(sent);
}

SCENARIO(messages, a_matched_message_is_received_later_into_gaps) {
    MPI_Datatype type = gapped_type();
    MPI_Request requests[2];
    MPI_Message message;
    const int sent[] = {rank, 5};
    int got[3] = {0};
    MPI_Isend(sent, 2, MPI_INT, right, 9, WORLD, &requests[0]);
    MPI_Mprobe(left, 9, WORLD, &message, IGNORE);
    MPI_Imrecv(got, 1, type, &message, &requests[1]);
    MPI_Type_free(&type);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_INTS(got, left, 0, 5);
}

#if MPI_VERSION >= 5
SCENARIO(weft_only, looking_at_requests_leaves_them_active) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int got[2], done = 1, index = 0, indices[2];
    for (int i = 0; i < 2; ++i) { MPI_Irecv(&got[i], 1, MPI_INT, rank, 10 + i, WORLD, &requests[i]); }
    MPI_Ssend(&size, 1, MPI_INT, rank, 11, WORLD);
    MPI_Request_get_status_all(2, requests, &done, statuses);
    CHECK(!done);
    MPI_Request_get_status_any(2, requests, &index, &done, statuses);
    CHECK(done && index == 1 && statuses[0].MPI_TAG == 11);
    MPI_Ssend(&size, 1, MPI_INT, rank, 10, WORLD);
    MPI_Request_get_status_some(2, requests, &done, indices, statuses);
    CHECK(done == 2 && statuses[0].MPI_TAG == 10 && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitall(2, requests, statuses);
    CHECK(statuses[1].MPI_TAG == 11 && count_of(&statuses[1], MPI_INT) == 1);
}

SCENARIO(weft_only, a_flush_waits_for_buffered_messages_and_frees_their_room) {
    char *space = malloc(large), *data = calloc(large, 1);
    int detached_size = 0, done = 1;
    MPI_Request flush;
    MPI_Buffer_attach(space, large);
    MPI_Bsend(data, large, MPI_CHAR, rank, 12, WORLD);
    MPI_Buffer_iflush(&flush);
    MPI_Test(&flush, &done, IGNORE);
    CHECK(!done);
    MPI_Recv(data, large, MPI_CHAR, rank, 12, WORLD, IGNORE);
    MPI_Wait(&flush, IGNORE);
    MPI_Bsend(data, large, MPI_CHAR, rank, 12, WORLD);
    MPI_Recv(data, large, MPI_CHAR, rank, 12, WORLD, IGNORE);
    MPI_Buffer_flush();
    MPI_Buffer_detach(&space, &detached_size);

    MPI_Comm_attach_buffer(WORLD, space, large);
    MPI_Bsend(data, large, MPI_CHAR, rank, 12, WORLD);
    MPI_Comm_iflush_buffer(WORLD, &flush);
    MPI_Test(&flush, &done, IGNORE);
    CHECK(!done);
    MPI_Recv(data, large, MPI_CHAR, rank, 12, WORLD, IGNORE);
    MPI_Wait(&flush, IGNORE);
    MPI_Comm_detach_buffer(WORLD, &space, &detached_size);
    free(space), free(data);
}
#endif
