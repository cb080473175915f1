/* Times what programs do by the thousand, and a pair of ranks among many. Any MPI's compiler builds it.
 *
 *   many objects   microseconds for each, at two numbers of them
 *   many dup       the first of those alone
 *   many links     the latency of ranks 0 and 1, before and after each has talked to all others */
#include <mpi.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void use_duplicates(int count) {
    for (int i = 0; i < count; ++i) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy);
        MPI_Allreduce(MPI_IN_PLACE, &i, 1, MPI_INT, MPI_MAX, copy);
        MPI_Comm_free(&copy);
    }
}

static void run_persistent(int count) {
    int *values = calloc(count, sizeof *values);
    MPI_Request *requests = calloc(count, sizeof(MPI_Request));
    for (int i = 0; i < count; ++i) {
        MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL,
                           &requests[i]);
    }
    MPI_Startall(count, requests);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; ++i) { MPI_Request_free(&requests[i]); }
    free(requests);
    free(values);
}

static void cancel_sends(int count) {
    MPI_Request *requests = calloc(count, sizeof(MPI_Request));
    for (int i = 0; i < count; ++i) {
        MPI_Issend(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &requests[i]);
    }
    for (int i = count; i-- > 0;) { MPI_Cancel(&requests[i]); }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void set_attributes(int count) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0, key = 0; i < count; ++i) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
        MPI_Comm_set_attr(comm, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    MPI_Comm_free(&comm);
}

static void bounce(int count) {
    double value = 0;
    for (int turn = 0; turn < count; ++turn) {
        if (turn % 2 == rank) {
            MPI_Send(&value, 1, MPI_DOUBLE, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(&value, 1, MPI_DOUBLE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
}

/* The least of several tries. */
static void report(const char *name, void (*run)(int), int count) {
    double least = 1e9;
    for (int tries = 0; tries < 15; ++tries) {
        const double start = MPI_Wtime();
        run(count);
        const double seconds = MPI_Wtime() - start;
        if (seconds < least) { least = seconds; }
    }
    if (rank == 0) { printf("%s %d: %.3f\n", name, count, 1e6 * least / count); }
}

static void time_pair(const char *name) {
    if (rank < 2) {
        thrd_sleep(&(struct timespec){.tv_sec = 1}, NULL); /* The others fall asleep. */
        report(name, bounce, 20000);
    }
}

static void time_links(void) {
    time_pair("alone");
    for (int other = 2; other < size && rank < 2; ++other) {
        MPI_Ssend(NULL, 0, MPI_INT, other, 0, WORLD);
    }
    for (int i = 0; i < 2 && rank >= 2; ++i) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    }
    time_pair("linked");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc > 1 && strcmp(argv[1], "links") == 0) {
        time_links();
    } else {
        for (int count = 200; count <= 2000; count *= 10) {
            report("dup", use_duplicates, count);
            if (argc > 1 && strcmp(argv[1], "dup") == 0) { continue; }
            report("persistent", run_persistent, count);
            report("cancel", cancel_sends, count);
            report("attribute", set_attributes, count);
        }
    }
    return MPI_Finalize();
}
