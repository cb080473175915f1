/* The two ends of a process's life in a job. The argument names a scenario. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

#define EXPECT(condition) ((condition) ? (void)0 : weft_abort(1, "expected " #condition))

static void expect_no_job(void) {
    void *memory = NULL;
    EXPECT(weft_world() == NULL && weft_self() == NULL);
    EXPECT(weft_finalize() == WEFT_ERR_STATE);
    EXPECT(weft_progress() == WEFT_ERR_STATE);
    EXPECT(weft_alloc(8, &memory) == WEFT_ERR_STATE);
    EXPECT(weft_send(weft_world(), 0, 0, NULL, 0) == WEFT_ERR_STATE);
    EXPECT(weft_barrier(weft_world(), NULL) == WEFT_ERR_STATE);
}

static void out_of_order(void) {
    expect_no_job();
    EXPECT(weft_init(WEFT_THREADS_SERIALIZED) == WEFT_SUCCESS);
    EXPECT(weft_init(WEFT_THREADS_SERIALIZED) == WEFT_ERR_STATE);
    EXPECT(weft_barrier(weft_world(), NULL) == WEFT_SUCCESS);
    EXPECT(weft_finalize() == WEFT_SUCCESS);
    expect_no_job();
    EXPECT(weft_init(WEFT_THREADS_SERIALIZED) == WEFT_ERR_STATE);
}

/* Rank 0 finalizes with sends that it has given up, before it has even connected. */
static void hasty_sender(void) {
    enum { COUNT = 2000 };
    static char data[1 << 20];
    const int sender = weft_comm_rank(weft_world()) == 0;
    if (sender) { memset(data, 'w', sizeof data); }
    for (int i = 0; i < COUNT; ++i) {
        const uint64_t size = i == COUNT - 1 ? sizeof data : 1000;
        weft_request *request = NULL;
        if (sender) {
            EXPECT(weft_isend(weft_world(), 1, i, data, size, &request) == WEFT_SUCCESS);
            EXPECT(weft_request_free(request) == WEFT_SUCCESS);
        } else {
            EXPECT(weft_recv(weft_world(), 0, i, data, size, NULL) == WEFT_SUCCESS);
            EXPECT(data[size - 1] == 'w');
        }
    }
}

/* Leaves a handle of each kind, and a message that nobody receives, for weft_finalize. */
static void untidy(void) {
    static char byte;
    const int peer = 1 - weft_comm_rank(weft_world());
    weft_comm *copy = NULL;
    weft_request *request = NULL;
    weft_message *message = NULL;
    static void *memory; /* It is the program's to free, even afterwards. */
    EXPECT(weft_comm_dup(weft_world(), &copy) == WEFT_SUCCESS);
    EXPECT(weft_alloc(4096, &memory) == WEFT_SUCCESS);
    EXPECT(weft_irecv(copy, peer, 0, &byte, 1, &request) == WEFT_SUCCESS);
    EXPECT(weft_send(copy, peer, 1, "a", 1) == WEFT_SUCCESS);
    EXPECT(weft_send(copy, peer, 2, "b", 1) == WEFT_SUCCESS);
    EXPECT(weft_probe(copy, peer, 2, NULL, &message, NULL) == WEFT_SUCCESS);
}

/* Prints the code and message with which sends to the other rank fail. */
static void unreachable(void) {
    const int peer = 1 - weft_comm_rank(weft_world());
    for (int attempt = 0; attempt < 2; ++attempt) {
        const weft_error error = weft_send(weft_world(), peer, 0, "a", 1);
        printf("error %d: %s\n", error, weft_error_message());
    }
}

static void aborts(void) {
    if (weft_comm_rank(weft_world()) == 1) { weft_abort(42, "the mesh is inside out"); }
    weft_recv(weft_world(), 0, 0, NULL, 0, NULL);
}

static void pack(void *context, uint64_t offset, void *piece, size_t size) {
    memcpy(piece, (char *)context + offset, size);
}

/* Packed data goes through a buffer of Weft's. Had `exit` freed it, the canary would take its place. */
static void exchange_packed(void) {
    enum { SIZE = 4000, CANARIES = 64 };
    static const weft_packer packer = {pack, NULL};
    static char outgoing[SIZE] = "packed", incoming[SIZE], blank[SIZE];
    char *canaries[CANARIES];
    for (int i = 0; i < CANARIES; ++i) { canaries[i] = calloc(1, SIZE); }

    const int peer = 1 - weft_comm_rank(weft_world());
    weft_request *request = NULL;
    EXPECT(weft_isend_packed(weft_world(), peer, 0, &packer, outgoing, SIZE, &request) == WEFT_SUCCESS);
    EXPECT(weft_recv(weft_world(), peer, 0, incoming, SIZE, NULL) == WEFT_SUCCESS);
    EXPECT(weft_wait(&request, NULL) == WEFT_SUCCESS);
    EXPECT(weft_barrier(weft_world(), NULL) == WEFT_SUCCESS);
    EXPECT(strcmp(incoming, "packed") == 0);
    for (int i = 0; i < CANARIES; ++i) {
        EXPECT(memcmp(canaries[i], blank, SIZE) == 0);
        free(canaries[i]);
    }
}

static void finish_at_exit(void) {
    exchange_packed();
    EXPECT(weft_finalize() == WEFT_SUCCESS);
    puts("finalized");
}

static void *exit_soon(void *unused) {
    (void)unused;
    usleep(50000);
    exit(5);
}

static void linger(void) { usleep(100000); }

/* The main thread stays inside Weft while another takes the process down. */
static void exits_in_a_thread(void) {
    pthread_t thread;
    exchange_packed();
    pthread_create(&thread, NULL, exit_soon, NULL);
    for (int round = 0; round < 100000000; ++round) {
        weft_request *request = NULL;
        weft_barrier(weft_world(), &request);
        weft_wait(&request, NULL);
    }
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "empty";
    if (strcmp(scenario, "out-of-order") == 0) {
        out_of_order();
        return 0;
    }
    /* Handlers that are registered first run last, after any of Weft's. */
    if (strcmp(scenario, "finishes-at-exit") == 0) { atexit(finish_at_exit); }
    if (strcmp(scenario, "exits-in-a-thread") == 0) { atexit(linger); }
    const weft_error error = weft_init(WEFT_THREADS_SERIALIZED);
    if (error != WEFT_SUCCESS) {
        printf("error %d: %s\n", error, weft_error_message());
        return 3;
    }
    if (strcmp(scenario, "finishes-at-exit") == 0) {
        exchange_packed();
        return 0;
    }
    if (strcmp(scenario, "exits-in-a-thread") == 0) { exits_in_a_thread(); }
    if (strcmp(scenario, "aborts-with") == 0) { weft_abort(atoi(argv[2]), NULL); }
    if (strcmp(scenario, "hasty-sender") == 0) { hasty_sender(); }
    if (strcmp(scenario, "untidy") == 0) { untidy(); }
    if (strcmp(scenario, "unreachable") == 0) { unreachable(); }
    if (strcmp(scenario, "aborts") == 0) { aborts(); }
    EXPECT(weft_finalize() == WEFT_SUCCESS);
    return 0;
}
