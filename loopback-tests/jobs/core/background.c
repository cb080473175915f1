/* What goes on while two ranks stay outside Weft, and what must not. The argument names a scenario. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#define EXPECT(condition) ((condition) ? (void)0 : weft_abort(1, "expected " #condition))
#define CALL(call) EXPECT((call) == WEFT_SUCCESS)

enum { COUNT = 1 << 17, PATIENCE_MS = 30000 };

static weft_comm *world;
static int rank, peer;
static int64_t outgoing[COUNT], incoming[COUNT];
static pthread_t main_thread;

/* Stays outside Weft, but for a look that makes no progress. */
static void compute_until_done(const weft_request *request) {
    for (int done = 0, waited = 0; !done; ++waited) {
        EXPECT(waited < PATIENCE_MS);
        usleep(5000);
        CALL(weft_peek(request, &done, NULL));
    }
}

static void expect_sums(void) {
    for (int i = 0; i < COUNT; ++i) { EXPECT(incoming[i] == 2 * i + 1); }
}

static void expect_peers_data(void) {
    for (int i = 0; i < COUNT; ++i) { EXPECT(incoming[i] == i + peer); }
}

/* The first one also dials, and agrees on the plugins. */
static void collectives(void) {
    for (int round = 0; round < 2; ++round) {
        weft_request *request = NULL;
        memset(incoming, 0, sizeof incoming);
        CALL(weft_allreduce(world, outgoing, incoming, COUNT, weft_op_builtin(WEFT_SUM, WEFT_INT64),
                            &request));
        compute_until_done(request);
        CALL(weft_wait(&request, NULL));
        expect_sums();
    }
}

/* ---- Callbacks ---- */

static atomic_int may_call_back, callbacks;

static void on_callback(void) {
    if (!may_call_back) { abort(); }
    ++callbacks;
}

static void add(void *context, const void *in, void *inout, uint64_t count) {
    (void)context;
    on_callback();
    for (uint64_t i = 0; i < count; ++i) { ((int64_t *)inout)[i] += ((const int64_t *)in)[i]; }
}

static void pack(void *context, uint64_t offset, void *piece, size_t size) {
    on_callback();
    memcpy(piece, (char *)context + offset, size);
}

static void unpack(void *context, uint64_t offset, const void *piece, size_t size) {
    on_callback();
    memcpy((char *)context + offset, piece, size);
}

static void note_completion(void *context, const weft_status *status) {
    on_callback();
    *(int *)context = status->error == WEFT_SUCCESS;
}

static const weft_packer packer = {pack, unpack};

/* Any callback in this time is the progress thread's, and aborts. */
static void compute_awhile(void) {
    may_call_back = 0;
    usleep(150000);
    may_call_back = 1;
}

static void callbacks_wait(void) {
    weft_request *requests[2];
    may_call_back = 1;
    for (uint64_t size = 8; size <= sizeof outgoing; size *= COUNT) {
        memset(incoming, 0, sizeof incoming);
        CALL(weft_irecv_packed(world, peer, 0, &packer, incoming, size, &requests[0]));
        CALL(weft_barrier(world, NULL));
        usleep(rank * 20000);
        CALL(weft_isend_packed(world, peer, 0, &packer, outgoing, size, &requests[1]));
        compute_awhile();
        CALL(weft_wait_all(2, requests, NULL));
        EXPECT(incoming[0] == peer);
    }
    expect_peers_data();

    weft_op *op = NULL;
    CALL(weft_op_create(add, NULL, sizeof *outgoing, 1, &op));
    CALL(weft_allreduce(world, outgoing, incoming, COUNT, op, &requests[0]));
    compute_awhile();
    CALL(weft_wait(&requests[0], NULL));
    expect_sums();
    weft_op_free(op);

    int completed = 0;
    CALL(weft_barrier(world, &requests[0]));
    CALL(weft_request_on_complete(requests[0], note_completion, &completed));
    compute_awhile();
    CALL(weft_wait(&requests[0], NULL));
    EXPECT(completed);
}

static void callbacks_in_background(void) {
    weft_request *requests[2];
    weft_op *op = NULL;
    may_call_back = 1;
    CALL(weft_packer_set_background(&packer));
    CALL(weft_irecv_packed(world, peer, 0, &packer, incoming, sizeof incoming, &requests[0]));
    CALL(weft_isend_packed(world, peer, 0, &packer, outgoing, sizeof outgoing, &requests[1]));
    compute_until_done(requests[0]);
    compute_until_done(requests[1]);
    CALL(weft_wait_all(2, requests, NULL));
    expect_peers_data();

    CALL(weft_op_create(add, NULL, sizeof *outgoing, 1, &op));
    weft_op_set_background(op);
    CALL(weft_allreduce(world, outgoing, incoming, COUNT, op, &requests[0]));
    compute_until_done(requests[0]);
    CALL(weft_wait(&requests[0], NULL));
    expect_sums();
    weft_op_free(op);
}

/* ---- Chains ---- */

/* A ball goes to and fro ten times. */
static weft_request *rally(void *context, weft_status *status) {
    int *strokes = context;
    weft_request *next = NULL;
    on_callback();
    EXPECT(status->error == WEFT_SUCCESS);
    if (*strokes == 10) {
        status->tag = 77;
    } else if ((*strokes)++ % 2 == rank) {
        ++incoming[0];
        CALL(weft_issend(world, peer, 0, incoming, sizeof *incoming, &next));
    } else {
        CALL(weft_irecv(world, peer, 0, incoming, sizeof *incoming, &next));
    }
    return next;
}

static void chains(void) {
    weft_request *chain = NULL;
    weft_status status;
    may_call_back = 1;

    int strokes = incoming[0] = 0;
    CALL(weft_request_chain(NULL, rally, &strokes, WEFT_BACKGROUND, &chain));
    compute_until_done(chain);
    CALL(weft_wait(&chain, &status));
    EXPECT(incoming[0] == 10 && status.tag == 77);

    /* Rank 0's steps must run while it waits for something else. */
    strokes = incoming[0] = 0;
    CALL(weft_request_chain(NULL, rally, &strokes, 0, &chain));
    compute_awhile();
    if (rank == 0) { CALL(weft_recv(world, peer, 1, NULL, 0, NULL)); }
    CALL(weft_wait(&chain, NULL));
    if (rank == 1) { CALL(weft_send(world, peer, 1, NULL, 0)); }
    EXPECT(incoming[0] == 10);
}

/* ---- The rest of the process ---- */

/* Children come and go while the progress thread is at work, and leave the parent's traffic alone. */
static void forks(void) {
    for (int round = 0; round < 30; ++round) {
        weft_request *requests[2];
        memset(incoming, 0, sizeof incoming);
        CALL(weft_irecv(world, peer, 0, incoming, sizeof incoming, &requests[0]));
        CALL(weft_isend(world, peer, 0, outgoing, sizeof outgoing, &requests[1]));
        usleep(round * 100);
        const pid_t child = fork();
        if (child == 0) { exit(7); }
        int status = 0;
        EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
        compute_until_done(requests[0]);
        CALL(weft_wait_all(2, requests, NULL));
        expect_peers_data();
    }
}

static atomic_int handled_in_main;

static void note_signal(int number) {
    (void)number;
    handled_in_main = pthread_self() == main_thread ? 1 : -1;
}

/* A signal that the program blocks stays pending for it, as it would with no other thread. */
static void signals(void) {
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    signal(SIGUSR1, note_signal);
    pthread_sigmask(SIG_BLOCK, &user, NULL);
    kill(getpid(), SIGUSR1);
    usleep(100000);
    EXPECT(handled_in_main == 0);
    pthread_sigmask(SIG_UNBLOCK, &user, NULL);
    EXPECT(handled_in_main == 1);
}

/* Calls of every length, between pauses of every length, so that the lock changes hands at any point.
 */
static void hand_overs(void) {
    unsigned seed = 1 + rank;
    for (int round = 0; round < 600; ++round) {
        const int count = 1 << round % 18;
        weft_request *requests[2];
        outgoing[count - 1] = round;
        CALL(weft_irecv(world, peer, 0, incoming, sizeof incoming, &requests[0]));
        usleep(rand_r(&seed) % 2 * 1450);
        CALL(weft_isend(world, peer, 0, outgoing, count * sizeof *outgoing, &requests[1]));
        usleep(rand_r(&seed) % 2000);
        CALL(weft_wait_all(2, requests, NULL));
        EXPECT(incoming[count - 1] == round);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"collectives", collectives},
    {"callbacks-wait", callbacks_wait},
    {"callbacks-in-background", callbacks_in_background},
    {"chains", chains},
    {"forks", forks},
    {"signals", signals},
    {"hand-overs", hand_overs},
};

int main(int argc, char **argv) {
    EXPECT(argc >= 2);
    CALL(weft_init(argc > 2 ? WEFT_THREADS_MULTIPLE : WEFT_THREADS_SERIALIZED));
    main_thread = pthread_self();
    world = weft_world();
    rank = weft_comm_rank(world);
    peer = 1 - rank;
    for (int i = 0; i < COUNT; ++i) { outgoing[i] = i + rank; }

    size_t index = 0;
    while (strcmp(scenarios[index].name, argv[1]) != 0) {
        EXPECT(++index < sizeof scenarios / sizeof *scenarios);
    }
    scenarios[index].run();
    CALL(weft_finalize());
    return 0;
}
