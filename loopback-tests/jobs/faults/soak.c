/* Random traffic with every byte checked.
 *
 *   weftrun -n 4 soak MESSAGES [SEED [FILE]]
 *
 * It stops early once FILE exists.
 *
 * All ranks draw the same plan for each round from the seed, so each knows what it must receive and
 * in which order. An error from Weft ends a rank with status 3, and wrong data with status 4. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

enum { ROUND = 256, TAGS = 4, COMMS = 4, COUNTS = 1024, LARGEST = 1 << 21, POOL = 2 * LARGEST };

typedef struct {
    int from, to, tag;
    size_t offset, size; /* Its bytes are this part of the pool. */
    unsigned how;        /* Random bits that choose the calls. */
    int received;
} Message;

typedef struct {
    unsigned char *data;
    size_t size;
    int tag; /* As asked for, if this is a receive. */
} Buffer;

static int rank, ranks;
static long round_number;
static uint64_t state;
static unsigned char pool[POOL];
static Message plan[ROUND];

static uint64_t draw(void) { /* SplitMix64 */
    uint64_t bits = state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Mostly small, and often beside a power of two, where protocols change. */
static size_t draw_size(void) {
    const unsigned luck = draw() % 100;
    const size_t power = (size_t)1 << draw() % (luck < 85 ? 11 : luck < 99 ? 17 : 21);
    const size_t beside = power + draw() % 80;
    return draw() % 2 ? draw() % (power + 1) : beside - (beside < 64 ? 0 : 64);
}

static void check(weft_error error) {
    if (error == WEFT_SUCCESS) { return; }
    printf("%d failed in round %ld with %d: %s\n", rank, round_number, error, weft_error_message());
    _exit(3);
}

static void expect(int condition, const char *what) {
    if (condition) { return; }
    printf("%d found in round %ld that %s\n", rank, round_number, what);
    _exit(4);
}

static void pack(void *context, uint64_t offset, void *piece, size_t size) {
    memcpy(piece, (char *)context + offset, size);
}

static void unpack(void *context, uint64_t offset, const void *piece, size_t size) {
    memcpy((char *)context + offset, piece, size);
}

static const weft_packer packer = {pack, unpack};

static Buffer copy_of(size_t offset, size_t size) {
    return (Buffer){memcpy(malloc(size + 1), pool + offset, size), size, 0};
}

/* Spoils the buffer, in case Weft said too early that it was done with it. */
static void discard(Buffer buffer) {
    for (size_t i = 0; i < buffer.size; i += 61) { ((volatile unsigned char *)buffer.data)[i] ^= 0xff; }
    free(buffer.data);
}

/* MPI's order: a receive gets the sender's first message that it matches. */
static void verify(Buffer buffer, const weft_status *status) {
    Message *m = plan;
    while (m->received || m->to != rank || m->from != status->source ||
           (buffer.tag != WEFT_ANY_TAG && buffer.tag != m->tag)) {
        expect(++m < plan + ROUND, "a message came that nobody sent");
    }
    m->received = 1;
    expect(status->tag == m->tag && status->size == m->size, "a message came out of order");
    expect(memcmp(buffer.data, pool + m->offset, m->size) == 0, "a message is corrupt");
    free(buffer.data);
}

typedef struct {
    int count;
    weft_request *requests[ROUND];
    Buffer buffers[ROUND];
} Pending;

static void send_all(weft_comm *comm, int may_block, Pending *sends) {
    for (const Message *m = plan; m < plan + ROUND; ++m) {
        if (m->from != rank) { continue; }
        const Buffer buffer = copy_of(m->offset, m->size);
        const int synchronous = m->how % 8 == 0;
        if (may_block && m->how / 8 % 4 == 0) {
            check((synchronous ? weft_ssend : weft_send)(comm, m->to, m->tag, buffer.data, m->size));
            discard(buffer);
            continue;
        }
        weft_request **request = &sends->requests[sends->count];
        sends->buffers[sends->count++] = buffer;
        if (m->how / 32 % 4 == 0) {
            check((synchronous ? weft_issend_packed : weft_isend_packed)(
                comm, m->to, m->tag, &packer, buffer.data, m->size, request));
        } else {
            check((synchronous ? weft_issend : weft_isend)(comm, m->to, m->tag, buffer.data, m->size,
                                                           request));
        }
    }
}

/* A death fails wildcard receives, and the sends that they would have matched then wait for ever. */
static void check_at_once(void *unused, const weft_status *status) {
    (void)unused;
    check(status->error);
}

/* Exact receives go first, so that no wildcard takes a message that one of them needs. */
static void post_all(weft_comm *comm, unsigned wildcards, Pending *receives) {
    size_t capacity = 0;
    for (const Message *m = plan; m < plan + ROUND; ++m) {
        if (m->to == rank && m->size > capacity) { capacity = m->size; }
    }
    for (unsigned wild = 0; wild < 2; ++wild) {
        for (const Message *m = plan + ROUND; m-- > plan;) {
            if (m->to != rank || m->how / 128 % 2 != wild) { continue; }
            const int from = wild && (wildcards & 1) ? WEFT_ANY_SOURCE : m->from;
            const int tag = wild && (wildcards & 2) ? WEFT_ANY_TAG : m->tag;
            const Buffer buffer = {malloc(capacity + 1), capacity, tag};
            weft_request **request = &receives->requests[receives->count];
            receives->buffers[receives->count++] = buffer;
            check(m->how / 256 % 4 == 0
                      ? weft_irecv_packed(comm, from, tag, &packer, buffer.data, capacity, request)
                      : weft_irecv(comm, from, tag, buffer.data, capacity, request));
            if (from == WEFT_ANY_SOURCE) {
                check(weft_request_on_complete(*request, check_at_once, NULL));
            }
        }
    }
}

static void probe_all(weft_comm *comm) {
    for (const Message *m = plan; m < plan + ROUND; ++m) {
        if (m->to != rank) { continue; }
        weft_message *taken = NULL;
        weft_status status;
        check(weft_probe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, NULL, m->how & 1024 ? &taken : NULL,
                         &status));
        const Buffer buffer = {malloc(status.size + 1), status.size, WEFT_ANY_TAG};
        if (taken != NULL) {
            weft_request *request;
            check(weft_imrecv(taken, buffer.data, buffer.size, &request));
            check(weft_wait(&request, &status));
        } else {
            check(weft_recv(comm, status.source, status.tag, buffer.data, buffer.size, &status));
        }
        verify(buffer, &status);
    }
}

static void exchange(weft_comm *comm) {
    const int hot_spot = draw() % 4 == 0 ? (int)(draw() % ranks) : -1;
    for (Message *m = plan; m < plan + ROUND; ++m) {
        m->from = (int)(draw() % ranks);
        m->to = hot_spot >= 0 ? hot_spot : (int)(draw() % ranks);
        m->tag = (int)(draw() % TAGS);
        m->offset = draw() % LARGEST;
        m->size = draw_size();
        m->how = (unsigned)draw();
        m->received = 0;
    }
    const uint64_t style = draw() >> rank % 15 * 4;

    /* A rank may block in a send only when all its receives are posted. */
    static Pending sends, receives;
    sends.count = receives.count = 0;
    if (style % 4 < 2) { post_all(comm, style / 4 % 4, &receives); }
    send_all(comm, style % 4 < 2, &sends);
    if (style % 4 == 2) {
        check(weft_progress());
        post_all(comm, style / 4 % 4, &receives);
    }
    if (style % 4 == 3) { probe_all(comm); }

    for (int i = 0, index; i < sends.count; ++i) {
        check(weft_wait_any(sends.count, sends.requests, &index, NULL));
        discard(sends.buffers[index]);
    }
    weft_status statuses[ROUND];
    check(weft_wait_all(receives.count, receives.requests, statuses));
    for (int i = 0; i < receives.count; ++i) { verify(receives.buffers[i], &statuses[i]); }
}

/* Rank r contributes the pool from `offset + r`. The collective runs beside a round of messages. */
static void exchange_during_collective(weft_comm *comm) {
    enum { BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, GATHER, SCAN, KINDS };
    const int kind = (int)(draw() % KINDS);
    const int root = (int)(draw() % ranks);
    const size_t size = draw_size() / (kind == BCAST || kind == ALLREDUCE ? 1 : ranks);
    const size_t offset = draw() % (LARGEST / 2);
    const Buffer mine = copy_of(offset + rank, kind == ALLTOALL ? size * ranks : size);
    unsigned char *result = calloc(size * ranks + 1, 1);
    const weft_op *sum = weft_op_builtin(WEFT_SUM, WEFT_UINT8);

    weft_request *request = NULL;
    weft_request **later = draw() % 2 ? &request : NULL;
    switch (kind) {
    case BCAST: check(weft_bcast(comm, mine.data, size, root, later)); break;
    case ALLREDUCE: check(weft_allreduce(comm, mine.data, result, size, sum, later)); break;
    case ALLGATHER: check(weft_allgather(comm, mine.data, size, result, size, later)); break;
    case ALLTOALL: check(weft_alltoall(comm, mine.data, size, result, size, later)); break;
    case GATHER: check(weft_gather(comm, mine.data, result, size, root, later)); break;
    default: check(weft_scan(comm, mine.data, result, size, sum, later));
    }
    exchange(comm);
    check(weft_wait(&request, NULL));

    if (kind == BCAST) {
        expect(memcmp(mine.data, pool + offset + root, size) == 0, "a broadcast is corrupt");
    } else if (kind == ALLREDUCE || kind == SCAN) {
        for (size_t i = 0; i < size; ++i) {
            for (int r = 0; r < (kind == SCAN ? rank + 1 : ranks); ++r) {
                result[i] -= pool[offset + r + i];
            }
            expect(result[i] == 0, "a sum is wrong");
        }
    } else if (kind != GATHER || rank == root) {
        for (int r = 0; r < ranks; ++r) {
            const unsigned char *block = pool + offset + r + (kind == ALLTOALL ? rank * size : 0);
            expect(memcmp(result + r * size, block, size) == 0, "a gathered block is corrupt");
        }
    }
    free(result);
    discard(mine);
}

/* Each rank alone uses the next one's memory, so it knows how often each count was raised. */
static void access_window(weft_window *window) {
    static uint64_t raised;
    static uint64_t ones[COUNTS], before[COUNTS];
    static unsigned char back[LARGEST];
    const int next = (rank + 1) % ranks;
    const size_t size = draw_size(), offset = draw() % LARGEST;
    for (int i = 0; i < COUNTS; ++i) { ones[i] = 1; }
    const weft_op *sum = weft_op_builtin(WEFT_SUM, WEFT_UINT64);

    check(weft_window_lock(window, next, WEFT_LOCK_EXCLUSIVE));
    check(weft_accumulate(window, next, 0, ones, NULL, COUNTS, sum));
    check(weft_accumulate(window, next, 0, ones, before, COUNTS, sum));
    check(weft_put(window, next, sizeof ones, pool + offset, size));
    check(weft_flush(window, next));
    check(weft_get(window, next, sizeof ones, back, size));
    check(weft_window_unlock(window, next));
    for (int i = 0; i < COUNTS; ++i) {
        expect(before[i] == raised + 1, "an atomic was lost or repeated");
    }
    expect(memcmp(back, pool + offset, size) == 0, "a window is corrupt");
    raised += 2;
}

static int all_see_file(const char *path) {
    uint8_t seen = path != NULL && access(path, F_OK) == 0;
    check(weft_allreduce(weft_world(), WEFT_IN_PLACE, &seen, 1, weft_op_builtin(WEFT_MIN, WEFT_UINT8),
                         NULL));
    return seen;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: soak MESSAGES [SEED [FILE]]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    const long messages = atol(argv[1]);
    state = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    for (size_t i = 0; i < POOL; i += sizeof(uint64_t)) { memcpy(pool + i, &(uint64_t){draw()}, 8); }

    check(weft_init(WEFT_THREADS_SERIALIZED));
    rank = weft_comm_rank(weft_world());
    ranks = weft_comm_size(weft_world());
    printf("%d has pid %ld\n", rank, (long)getpid());

    /* Rounds overlap, but a wildcard must not reach into a later one. */
    weft_comm *comms[COMMS];
    for (int i = 0; i < COMMS; ++i) { check(weft_comm_dup(weft_world(), &comms[i])); }
    static uint64_t exposed[COUNTS + LARGEST / sizeof(uint64_t)];
    weft_window *window = NULL;
    check(weft_window_create(weft_world(), exposed, sizeof exposed, &window));
    for (; round_number * ROUND < messages; ++round_number) {
        if (round_number % COMMS == 0 && all_see_file(argc > 3 ? argv[3] : NULL)) { break; }
        access_window(window);
        (draw() % 2 ? exchange : exchange_during_collective)(comms[round_number % COMMS]);
    }
    if (rank == 0) { printf("%ld messages checked\n", round_number * ROUND); }
    check(weft_window_free(window));
    check(weft_finalize());
    return 0;
}
