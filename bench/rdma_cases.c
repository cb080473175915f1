/* The loops of ib_send_lat, ib_read_bw and fi_pingpong, between two ranks, for compare-rdma.
 *
 * usage: rdma_cases median|mean|stream|stream-unregistered BYTES COUNT
 * It prints microseconds one way, or for a stream MiB a second. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/weft.h>

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

static double microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void round_trip(int rank, void *buffer, size_t bytes) {
    if (rank == 0) { check(weft_send(weft_world(), 1, 0, buffer, bytes)); }
    check(weft_recv(weft_world(), 1 - rank, 0, buffer, bytes, NULL));
    if (rank == 1) { check(weft_send(weft_world(), 0, 0, buffer, bytes)); }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(int rank, void *buffer, size_t bytes, int count) {
    double times[count];
    double before = microseconds();
    for (int i = 0; i < count; ++i) {
        round_trip(rank, buffer, bytes);
        const double now = rank == 0 ? microseconds() : 0;
        times[i] = (now - before) / 2;
        before = now;
    }
    qsort(times, count, sizeof *times, ascending);
    return times[count / 2];
}

static double mean(int rank, void *buffer, size_t bytes, int count) {
    const double start = microseconds();
    for (int i = 0; i < count; ++i) { round_trip(rank, buffer, bytes); }
    return (microseconds() - start) / count / 2;
}

static double stream(int rank, void *buffer, size_t bytes, int count) {
    weft_request *requests[count];
    const double start = microseconds();
    for (int i = 0; i < count; ++i) {
        check(rank == 0 ? weft_isend(weft_world(), 1, 0, buffer, bytes, &requests[i])
                        : weft_irecv(weft_world(), 0, 0, buffer, bytes, &requests[i]));
    }
    check(weft_wait_all(count, requests, NULL));
    return (double)bytes * count / (1 << 20) / (microseconds() - start) * 1e6;
}

int main(int argc, char **argv) {
    check(weft_init(WEFT_THREADS_SERIALIZED));
    const long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (count < 1 || count > 200000 || weft_comm_size(weft_world()) != 2) {
        weft_abort(2, "usage: weftrun -n 2 rdma_cases CASE BYTES COUNT");
    }
    const int rank = weft_comm_rank(weft_world());
    const size_t bytes = strtoul(argv[2], NULL, 10);
    void *ordinary = strcmp(argv[1], "stream-unregistered") == 0 ? malloc(bytes) : NULL;
    void *buffer = ordinary;
    if (buffer == NULL) { check(weft_alloc(bytes, &buffer)); }
    memset(buffer, 1, bytes);
    round_trip(rank, buffer, bytes);

    const double result = (strcmp(argv[1], "median") == 0 ? median
                           : strcmp(argv[1], "mean") == 0 ? mean
                                                          : stream)(rank, buffer, bytes, (int)count);
    if (rank == 0) { printf("%.3f\n", result); }
    check(weft_finalize());
    free(ordinary);
    return 0;
}
