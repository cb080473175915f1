/* What thousands of anything cost, in memory, mappings, descriptors and turns. */
#include "scenario.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>

enum { many = 2000 };

static long lines_in(const char *path) {
    FILE *file = fopen(path, "r");
    long lines = 0;
    for (int c; (c = getc(file)) != EOF;) { lines += c == '\n'; }
    fclose(file);
    return lines;
}

static long descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    long count = 0;
    while (readdir(folder)) { ++count; }
    closedir(folder);
    return count;
}

static long heap(void) { return (long)(mallinfo2().uordblks + mallinfo2().hblkhd); }

SCENARIO(many, persistent_collectives_are_small) {
    static int values[many][512];
    static MPI_Request requests[many];
    MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, values[0], 1, MPI_INT, WORLD);
    const long maps = lines_in("/proc/self/maps"), files = descriptors(), bytes = heap();
    for (int i = 0; i < many; ++i) {
        MPI_Allreduce_init(MPI_IN_PLACE, values[i], 512, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL,
                           &requests[i]);
    }
    for (int round = 0; round < 12; ++round) {
        for (int i = 0; i < many; ++i) { values[i][511] = i + round + rank; }
        MPI_Startall(many, requests);
        MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < many; ++i) { CHECK(values[i][511] == i + round + size - 1); }
    }
    CHECK(lines_in("/proc/self/maps") < maps + 100 && descriptors() < files + 20);
    CHECK(heap() - bytes < many * 16384L);
    for (int i = 0; i < many; ++i) { MPI_Request_free(&requests[i]); }
}

SCENARIO(many, communicators_outnumber_mappings) {
    enum { count = 66000 };
    static MPI_Comm comms[count];
    for (int i = 0; i < count; ++i) {
        MPI_Comm_dup(WORLD, &comms[i]);
        if (i % 10 == 0) { MPI_Barrier(comms[i]); }
    }
    for (int i = 0; i < count; ++i) { MPI_Comm_free(&comms[i]); }
    CHECK(comms[count - 1] == MPI_COMM_NULL);
}

SCENARIO(many, duplicates_may_begin_in_any_order) {
    MPI_Group group;
    MPI_Comm comms[2];
    MPI_Request requests[2];
    int sums[2] = {1, 2};
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create_group(WORLD, group, 0, &comms[0]);
    MPI_Comm_dup(comms[0], &comms[1]);
    for (int turn = 0; turn < 2; ++turn) {
        const int i = (rank + turn) % 2;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, comms[i], &requests[i]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_INTS(sums, size, 2 * size);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
    MPI_Group_free(&group);
}

SCENARIO(many, a_sum_keeps_its_bits_as_a_communicator_warms_up) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    const double own = (rank % 2 ? 1e16 : -1e16) / (rank + 3) + 0.1 * rank;
    double first[3] = {0}, now[3] = {0};
    for (int round = 0; round < 10; ++round) {
        MPI_Allreduce(&own, &now[0], 1, MPI_DOUBLE, MPI_SUM, comm);
        MPI_Scan(&own, &now[1], 1, MPI_DOUBLE, MPI_SUM, comm);
        MPI_Exscan(&own, &now[2], 1, MPI_DOUBLE, MPI_SUM, comm);
        if (round == 0) { memcpy(first, now, sizeof now); }
        CHECK(first[0] == now[0] && first[1] == now[1] && first[2] == now[2]);
    }
    MPI_Comm_free(&comm);
}

SCENARIO(many, tags_of_groups_leave_nothing) {
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    long before = 0;
    for (int tag = 0; tag < 2 * many; ++tag) {
        MPI_Comm comm;
        if (tag == many) { before = heap(); }
        MPI_Comm_create_group(WORLD, group, tag, &comm);
        MPI_Comm_free(&comm);
    }
    CHECK(heap() - before < many * 16L);
    MPI_Group_free(&group);
}

SCENARIO(many, sends_are_cancelled_last_first) {
    static MPI_Request requests[10 * many];
    for (int i = 0; i < 10 * many; ++i) {
        MPI_Issend(&rank, 1, MPI_INT, right, 0, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 10 * many; i-- > 0;) { MPI_Cancel(&requests[i]); }
    for (int i = 0; i < 10 * many; ++i) {
        MPI_Status status;
        int cancelled = 0;
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
}

/* With more peers than the pool has chunks, and none of them reading, blocks cross the rings in parts.
 */
SCENARIO(crowd, all_talk_to_all) {
    enum { block = 3000 };
    int *out = malloc(sizeof(int) * block * size), *in = malloc(sizeof(int) * block * size);
    MPI_Request *requests = malloc(sizeof(MPI_Request) * 2 * size);
    for (int round = 0; round < 2; ++round) {
        for (int i = 0; i < block * size; ++i) { out[i] = i % block + rank + round; }
        for (int peer = 0; peer < size; ++peer) {
            MPI_Isend(out + peer * block, block, MPI_INT, peer, 0, WORLD, &requests[peer]);
            MPI_Irecv(in + peer * block, block, MPI_INT, peer, 0, WORLD, &requests[size + peer]);
        }
        MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < block * size; ++i) { CHECK(in[i] == i % block + i / block + round); }
    }
    free(out);
    free(in);
    free(requests);
}
