/* usage: mismatch [inter]
 *
 * In each case, one rank gives a collective another count than the rest. All cases run at once, each on
 * its own communicator, since some take a second to be found out. Rank 0 prints a line for each case
 * in which no rank got an error. A rank that succeeds with wrong data, gets an error that blames
 * something else, or has memory changed behind its buffer ends the job. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

enum { BCAST, REDUCE, ALLREDUCE, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV };
enum { ALLTOALL = ALLGATHERV + 1, ALLTOALLV, REDUCE_SCATTER, SCAN, EXSCAN, OPERATIONS };
static const char *const names[OPERATIONS] = {
    "bcast",     "reduce",     "allreduce", "gather",    "gatherv",        "scatter", "scatterv",
    "allgather", "allgatherv", "alltoall",  "alltoallv", "reduce_scatter", "scan",    "exscan"};

/* They lie on both sides of the default thresholds, and two are whole numbers of every segment. */
static const uint64_t pairs[][2] = {{100, 10}, {100000, 10}, {0, 10}, {131072, 65536}, {3000, 2000}};
enum { PAIRS = sizeof pairs / sizeof *pairs, MOST_RANKS = 16, MARGIN = 64, UNTOUCHED = -7 };

typedef struct {
    int operation;
    uint64_t usual;
    uint64_t odd;
    int odd_rank;
    int warm; /* An earlier call has mapped whatever the plugin maps. */
    weft_comm *comm;
    weft_request *request;
    int32_t *receive;
    uint64_t room;
} Case;

static int rank;
static int ranks;
static int inter;
static int32_t *ones;

static void insist(int condition, const Case *c, const char *what) {
    if (condition) { return; }
    fprintf(stderr, "rank %d, %s of %d with %d at rank %d: %s (%s)\n", rank, names[c->operation],
            (int)c->usual, (int)c->odd, c->odd_rank, what, weft_error_message());
    exit(1);
}

static uint64_t count_of(const Case *c) { return rank == c->odd_rank ? c->odd : c->usual; }

/* The root is rank 0 of the job. On an intercommunicator, the even ranks are one group. */
static int root(void) {
    if (!inter || rank % 2 == 1) { return 0; }
    return rank == 0 ? WEFT_ROOT_HERE : WEFT_ROOT_ELSEWHERE;
}

static weft_error start(Case *c) {
    const uint64_t count = count_of(c);
    const uint64_t size = count * sizeof(int32_t);
    const weft_op *sum = weft_op_builtin(WEFT_SUM, WEFT_INT32);
    weft_block blocks[MOST_RANKS];
    uint64_t counts[MOST_RANKS];
    for (int peer = 0; peer < ranks; ++peer) {
        blocks[peer] = (weft_block){(int64_t)(peer * size), size};
        counts[peer] = count;
    }
    const int many = (c->operation >= ALLGATHER && c->operation <= ALLTOALLV) ||
                     (rank == 0 && (c->operation == GATHER || c->operation == GATHERV));
    c->room = many ? count * (inter ? ranks / 2 : ranks) : count;
    int32_t *out = c->receive = malloc((c->room + MARGIN) * sizeof *out);
    for (uint64_t i = 0; i < c->room + MARGIN; ++i) { out[i] = UNTOUCHED; }
    if (c->operation == BCAST && rank == 0) { memcpy(out, ones, size); }

    weft_comm *comm = c->comm;
    weft_request **request = &c->request;
    switch (c->operation) {
    case BCAST: return weft_bcast(comm, out, size, root(), request);
    case REDUCE: return weft_reduce(comm, ones, out, count, sum, root(), request);
    case ALLREDUCE: return weft_allreduce(comm, ones, out, count, sum, request);
    case GATHER: return weft_gather(comm, ones, out, size, root(), request);
    case GATHERV: return weft_gatherv(comm, ones, size, out, blocks, root(), request);
    case SCATTER: return weft_scatter(comm, ones, out, size, root(), request);
    case SCATTERV: return weft_scatterv(comm, ones, blocks, out, size, root(), request);
    case ALLGATHER: return weft_allgather(comm, ones, size, out, size, request);
    case ALLGATHERV: return weft_allgatherv(comm, ones, size, out, blocks, request);
    case ALLTOALL: return weft_alltoall(comm, ones, size, out, size, request);
    case ALLTOALLV: return weft_alltoallv(comm, ones, blocks, out, blocks, request);
    case REDUCE_SCATTER: return weft_reduce_scatter(comm, ones, out, counts, sum, request);
    case SCAN: return weft_scan(comm, ones, out, count, sum, request);
    default: return weft_exscan(comm, ones, out, count, sum, request);
    }
}

/* What each element of this rank's result should be. */
static int32_t expected(const Case *c) {
    const int operands = inter ? ranks / 2 : ranks;
    const int gets_from_root = !inter || rank % 2 == 1;
    switch (c->operation) {
    case BCAST: return gets_from_root || rank == 0 ? 1 : UNTOUCHED;
    case SCATTER:
    case SCATTERV: return gets_from_root ? 1 : UNTOUCHED;
    case GATHER:
    case GATHERV: return rank == 0 ? 1 : UNTOUCHED;
    case REDUCE: return rank == 0 ? operands : UNTOUCHED;
    case ALLREDUCE:
    case REDUCE_SCATTER: return operands;
    case SCAN: return rank + 1;
    case EXSCAN: return rank > 0 ? rank : UNTOUCHED;
    default: return 1;
    }
}

static int has_failed(Case *c) {
    const weft_error error = weft_wait(&c->request, NULL);
    insist(error == WEFT_SUCCESS || error == WEFT_ERR_MISMATCH, c, "another error");
    const int32_t wanted = expected(c);
    uint64_t right = 0;
    while (right < c->room && c->receive[right] == wanted) { ++right; }
    insist(error != WEFT_SUCCESS || right == c->room, c, "success with wrong data");
    for (int i = 0; i < MARGIN; ++i) {
        insist(c->receive[c->room + i] == UNTOUCHED, c, "a write past the buffer");
    }
    free(c->receive);
    return error != WEFT_SUCCESS;
}

static weft_comm *make_intercommunicator(void) {
    weft_comm *group = NULL;
    weft_comm *both = NULL;
    weft_comm_split(weft_world(), rank % 2, rank, &group);
    weft_intercomm_create(group, 0, weft_world(), 1 - rank % 2, 0, &both);
    return both;
}

/* Both directions of each pair, with the odd one at the root and at the last rank. */
static int list_cases(Case *cases) {
    int count = 0;
    for (int operation = 0; operation < (inter ? SCAN : OPERATIONS); ++operation) {
        for (int variant = 0; variant < PAIRS * 4; ++variant) {
            const uint64_t *pair = pairs[variant / 4];
            const int swapped = variant % 2;
            const int at_root = variant / 2 % 2;
            cases[count++] = (Case){.operation = operation,
                                    .usual = pair[swapped],
                                    .odd = pair[!swapped],
                                    .odd_rank = at_root ? 0 : ranks - 1,
                                    .warm = swapped != at_root};
        }
    }
    return count;
}

int main(int argc, char **argv) {
    static Case cases[OPERATIONS * PAIRS * 4];
    static int32_t failures[OPERATIONS * PAIRS * 4];
    if (weft_init(WEFT_THREADS_SERIALIZED) != WEFT_SUCCESS) { return 1; }
    rank = weft_comm_rank(weft_world());
    ranks = weft_comm_size(weft_world());
    inter = argc > 1 && strcmp(argv[1], "inter") == 0;
    weft_comm *model = inter ? make_intercommunicator() : weft_world();
    const size_t most = pairs[3][0] * ranks;
    ones = malloc(most * sizeof *ones);
    for (size_t i = 0; i < most; ++i) { ones[i] = 1; }

    const int count = list_cases(cases);
    for (Case *c = cases; c < cases + count; ++c) {
        insist(weft_comm_dup(model, &c->comm) == WEFT_SUCCESS, c, "no communicator");
        if (c->warm) { weft_bcast(c->comm, ones, 5000, root(), NULL); }
    }
    weft_barrier(weft_world(), NULL);
    for (Case *c = cases; c < cases + count; ++c) { insist(start(c) == WEFT_SUCCESS, c, "no start"); }
    for (int i = 0; i < count; ++i) { failures[i] = has_failed(&cases[i]); }

    weft_allreduce(weft_world(), WEFT_IN_PLACE, failures, count, weft_op_builtin(WEFT_SUM, WEFT_INT32),
                   NULL);
    for (int i = 0; i < count && rank == 0; ++i) {
        const Case *c = &cases[i];
        if (failures[i] > 0) { continue; }
        printf("no error in %s of %d with %d at rank %d\n", names[c->operation], (int)c->usual,
               (int)c->odd, c->odd_rank);
    }
    if (rank == 0) { printf("%d cases\n", count); }
    free(ones);
    return weft_finalize();
}
