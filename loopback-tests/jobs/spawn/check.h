/* Checks for test programs whose processes play different parts. A failed one ends the process. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == WEFT_SUCCESS)

static inline void check(int holds, const char *what, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: not so: %s (last error: %s)\n", file, line, what, weft_error_message());
        exit(9);
    }
}

static inline void send_int(weft_comm *comm, int rank, int tag, int value) {
    OK(weft_send(comm, rank, tag, &value, sizeof value));
}

static inline int receive_int(weft_comm *comm, int rank, int tag) {
    int value = -1;
    OK(weft_recv(comm, rank, tag, &value, sizeof value, NULL));
    return value;
}

static inline unsigned char pattern(int from, int to, size_t offset) {
    return (unsigned char)(from * 31 + to * 7 + offset % 251);
}

/* Swaps a message with each rank of the other group, or of its own if there is no other. */
static inline void swap_with_all(weft_comm *comm, size_t size) {
    const int rank = weft_comm_rank(comm);
    const int remote = weft_comm_remote_size(comm);
    unsigned char *out = malloc(size);
    unsigned char *in = malloc(size);
    CHECK(out != NULL && in != NULL);
    for (int peer = 0; peer < (remote > 0 ? remote : weft_comm_size(comm)); ++peer) {
        weft_request *request = NULL;
        weft_status status;
        for (size_t i = 0; i < size; ++i) { out[i] = pattern(rank, peer, i); }
        OK(weft_isend(comm, peer, 1, out, size, &request));
        OK(weft_recv(comm, peer, 1, in, size, &status));
        OK(weft_wait(&request, NULL));
        CHECK(status.source == peer && status.size == size);
        for (size_t i = 0; i < size; ++i) { CHECK(in[i] == pattern(peer, rank, i)); }
    }
    free(out);
    free(in);
}

static inline void exercise(weft_comm *comm) {
    OK(weft_barrier(comm, NULL));
    swap_with_all(comm, 8);
    swap_with_all(comm, 1200007);
}

static inline const char *transport_to(weft_comm *comm, int rank) {
    weft_traffic traffic;
    OK(weft_traffic_to(comm, rank, &traffic));
    CHECK(traffic.transport != NULL);
    return traffic.transport;
}

/* Spawns `ranks` of one program from rank 0. */
static inline weft_comm *spawn(weft_comm *comm, const char *const *argv, int ranks, const char *hosts) {
    const weft_program program = {argv, ranks, hosts, NULL};
    weft_comm *children = NULL;
    OK(weft_spawn(comm, 0, &program, 1, &children));
    CHECK(weft_comm_remote_size(children) == ranks);
    return children;
}

#endif
