/* What has been started goes on while a rank computes. A rank here stays outside MPI until its peer
 * says, through a file in HOME, that the data has come. So these pass at any speed, or not at all. */
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { long_length = 1 << 20 };

static void receive_ten_rounds(void) {
    for (long round = 0, got = -1; round < 10; ++round) {
        MPI_Recv(&got, 1, MPI_LONG, 0, 0, WORLD, IGNORE);
        CHECK(got == round);
        tell_peer();
    }
}

SCENARIO(progress, each_of_ten_sends_arrives_before_their_waitall) {
    MPI_Request requests[10];
    long sent[10];
    if (rank == 1) {
        receive_ten_rounds();
        return;
    }
    for (int round = 0; round < 10; ++round) {
        sent[round] = round;
        MPI_Isend(&sent[round], 1, MPI_LONG, 1, 0, WORLD, &requests[round]);
        compute_until_told();
    }
    MPI_Waitall(10, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(progress, each_send_of_a_loop_arrives_before_its_wait) {
    if (rank == 1) { receive_ten_rounds(); }
    for (long round = 0; rank == 0 && round < 10; ++round) {
        MPI_Request request;
        MPI_Isend(&round, 1, MPI_LONG, 1, 0, WORLD, &request);
        compute_until_told();
        MPI_Wait(&request, IGNORE);
    }
}

SCENARIO(progress, a_first_send_ends_while_its_receiver_sleeps) {
    int value = rank == 0 ? 42 : 0;
    if (rank == 0) {
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
        tell_peer();
    } else {
        compute_until_told();
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    CHECK(value == 42);
}

/* One rank computes until the other has its end of the operation. */
static void finish_while_computing(int computing, MPI_Request *request) {
    if (rank == computing) { compute_until_told(); }
    MPI_Wait(request, IGNORE);
    if (rank != computing) { tell_peer(); }
}

static void pass(int count, MPI_Datatype type, int ints) {
    int *data = calloc(ints, sizeof *data);
    for (int computing = 0; computing < 2; ++computing) {
        MPI_Request request;
        data[ints - 1] = rank == 0 ? 42 : 0;
        if (rank == 0) { MPI_Isend(data, count, type, 1, 0, WORLD, &request); }
        if (rank == 1) { MPI_Irecv(data, count, type, 0, 0, WORLD, &request); }
        finish_while_computing(computing, &request);
        CHECK(data[ints - 1] == 42);
    }
    free(data);
}

SCENARIO(progress, long_messages_arrive_while_either_end_computes) {
    pass(75000, MPI_INT, 75000);
    pass(long_length, MPI_INT, long_length);
}

SCENARIO(progress, derived_datatypes_are_packed_while_either_end_computes) {
    MPI_Datatype type = gapped_type();
    pass(long_length, type, 3 * long_length);
    MPI_Type_free(&type);
}

SCENARIO(progress, predefined_operations_reduce_any_datatype_while_a_rank_computes) {
    MPI_Datatype types[] = {MPI_INT, gapped_type(), MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    const MPI_Op ops[] = {MPI_SUM, MPI_SUM, MPI_SUM, MPI_MAXLOC};
    int *data = calloc(long_length, 16);
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 16, &types[2]);
    MPI_Type_contiguous(1, MPI_SHORT_INT, &types[3]);
    MPI_Type_commit(&types[3]);
    for (int i = 0; i < 8; ++i) {
        MPI_Request request;
        data[0] = 1 + rank;
        MPI_Iallreduce(MPI_IN_PLACE, data, long_length / 4, types[i / 2], ops[i / 2], WORLD, &request);
        finish_while_computing(i % 2, &request);
        CHECK(data[0] == (ops[i / 2] == MPI_SUM ? 3 : 2));
    }
    MPI_Type_free(&types[1]), MPI_Type_free(&types[3]);
    free(data);
}

static pthread_t main_thread;

static void add_on_main_thread(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), main_thread));
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

SCENARIO(progress, a_user_operation_waits_for_the_programs_own_call) {
    MPI_Request request;
    MPI_Op add;
    int sum = 0;
    main_thread = pthread_self();
    MPI_Op_create(add_on_main_thread, 1, &add);
    MPI_Iallreduce(&size, &sum, 1, MPI_INT, add, WORLD, &request);
    usleep(50000);
    MPI_Wait(&request, IGNORE);
    CHECK(sum == 4);
    MPI_Op_free(&add);
}

/* Unpacking is this request's last step, and only a look at the buffer shows when that was taken. */
SCENARIO(steps, a_request_takes_its_steps_while_another_is_waited_for) {
    MPI_Datatype type = gapped_type();
    MPI_Request request;
    MPI_Comm other;
    volatile int data[] = {0, 0, rank == 0};
    MPI_Comm_dup(WORLD, &other);
    MPI_Ibcast((int *)data, 1, type, 0, WORLD, &request);
    for (int rounds = 0, all = 0; !all; ++rounds) {
        const int arrived = data[2];
        CHECK(rounds < patience_ms);
        MPI_Allreduce(&arrived, &all, 1, MPI_INT, MPI_LAND, other);
    }
    MPI_Wait(&request, IGNORE);
    MPI_Comm_free(&other);
    MPI_Type_free(&type);
}
