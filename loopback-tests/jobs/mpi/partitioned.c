/* Partitioned communication. */
#include "scenario.h"

#if MPI_VERSION < 5
#define MPI_Psend_init_c MPI_Psend_init
#define MPI_Precv_init_c MPI_Precv_init
#endif

static void await_partition(MPI_Request request, int partition) {
    for (int arrived = 0; !arrived;) { MPI_Parrived(request, partition, &arrived); }
}

SCENARIO(partitioned, a_partition_arrives_before_the_others_are_ready) {
    MPI_Request send, receive;
    MPI_Status status;
    int sent[12] = {0}, got[12] = {0};
    MPI_Psend_init(sent, 6, 2, MPI_INT, right, 3, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(got, 4, 3, MPI_INT, left, 3, WORLD, MPI_INFO_NULL, &receive);
    for (int round = 0, arrived = 1; round < 3; ++round) {
        for (int i = 0; i < 12; ++i) { sent[i] = 100 * round + i, got[i] = -1; }
        MPI_Start(&receive), MPI_Start(&send);
        MPI_Pready_range(4, 5, send);
        await_partition(receive, 3);
        MPI_Parrived(receive, 2, &arrived);
        CHECK(!arrived && got[9] == 100 * round + 9 && got[0] == -1);
        MPI_Barrier(WORLD);
        MPI_Pready_list(3, INTS(2, 0, 3), send);
        MPI_Pready(1, send);
        MPI_Wait(&send, IGNORE), MPI_Wait(&receive, &status);
        CHECK(memcmp(sent, got, sizeof got) == 0);
        CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 3 && count_of(&status, MPI_INT) == 12);
    }
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

SCENARIO(partitioned, requests_match_in_the_order_they_were_made) {
    MPI_Request requests[4];
    MPI_Datatype gapped = gapped_type();
    int first[] = {1, 0, 2, 3, 0, 4}, second[] = {5, 6}, got[4] = {0}, spread[3] = {0}, plain = 0;
    MPI_Psend_init_c(first, 2, 1, gapped, right, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Psend_init(second, 2, 1, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Sendrecv(&size, 1, MPI_INT, right, 0, &plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                 IGNORE);
    MPI_Precv_init_c(got, 1, 4, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &requests[3]);
    MPI_Precv_init(spread, 1, 1, gapped, left, 0, WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Startall(4, requests);
    MPI_Pready_range(0, 1, requests[0]), MPI_Pready_range(0, 1, requests[1]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(plain == size);
    CHECK_INTS(got, 1, 2, 3, 4);
    CHECK_INTS(spread, 5, 0, 6);
    for (int i = 0; i < 4; ++i) { MPI_Request_free(&requests[i]); }
    MPI_Type_free(&gapped);
}

SCENARIO(partitioned, misuse_is_named) {
    MPI_Comm comm;
    MPI_Request send, receive;
    int sent[2] = {1, 2}, got[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Psend_init(sent, 2, 1, MPI_INT, right, 0, comm, MPI_INFO_NULL, &send);
    MPI_Precv_init(got, 1, 1, MPI_INT, left, 0, comm, MPI_INFO_NULL, &receive);
    RAISES(MPI_ERR_REQUEST, MPI_Pready(0, send));
    MPI_Start(&send), MPI_Start(&receive);
    RAISES(MPI_ERR_REQUEST, MPI_Pready(0, receive));
    RAISES(MPI_ERR_ARG, MPI_Pready(2, send));
    MPI_Pready_range(0, 1, send);
    RAISES(MPI_ERR_ARG, MPI_Pready(1, send));
    RAISES(MPI_ERR_TRUNCATE, MPI_Wait(&receive, IGNORE));
    CHECK_INTS(got, 1, 0);
    MPI_Wait(&send, IGNORE);
    MPI_Request_free(&send), MPI_Request_free(&receive);
    MPI_Comm_free(&comm);
}
