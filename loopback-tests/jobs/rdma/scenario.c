/* Jobs for the RDMA transports. usage: scenario NAME... runs each in turn on all ranks.
 * Rank 0 ends by printing the transport that it used to rank 1, and the libraries that are loaded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft/weft.h>

#define MIB ((size_t)1 << 20)
#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define OK(call) REQUIRE((call) == WEFT_SUCCESS)

static weft_comm *world;
static int rank;
static int size;

static void require(int holds, const char *what, int line) {
    if (holds) { return; }
    fprintf(stderr, "rank %d, line %d: %s: %s\n", rank, line, what, weft_error_message());
    exit(1);
}

static void *map(void *where, size_t bytes) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (where != NULL ? MAP_FIXED_NOREPLACE : 0);
    void *memory = mmap(where, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static void fill(uint64_t *words, size_t bytes, uint64_t seed) {
    for (size_t i = 0; i < bytes / 8; ++i) { words[i] = seed << 32 | i; }
}

static void verify(const uint64_t *words, size_t bytes, uint64_t seed) {
    size_t wrong = 0;
    for (size_t i = 0; i < bytes / 8; ++i) { wrong += words[i] != (seed << 32 | i); }
    REQUIRE(wrong == 0);
}

/* From rank 0 to rank 1. */
static void pass(void *buffer, size_t bytes, uint64_t seed) {
    if (rank == 0) {
        fill(buffer, bytes, seed);
        OK(weft_send(world, 1, 0, buffer, bytes));
    } else if (rank == 1) {
        OK(weft_recv(world, 0, 0, buffer, bytes, NULL));
        verify(buffer, bytes, seed);
    }
}

/* All pairs at once, so that dials cross: inline, eager, pipelined and read. */
static void exchange(void) {
    static const size_t sizes[] = {0, 8, 1000, 8192, 40000, 300000};
    uint64_t *out = map(NULL, MIB);
    uint64_t *in = map(NULL, MIB);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
        fill(out, sizes[i], rank + i);
        for (int distance = 1; distance < size; ++distance) {
            const int from = (rank + size - distance) % size;
            weft_request *sending = NULL;
            OK(weft_isend(world, (rank + distance) % size, 0, out, sizes[i], &sending));
            OK(weft_recv(world, from, 0, in, sizes[i], NULL));
            OK(weft_wait(&sending, NULL));
            verify(in, sizes[i], from + i);
        }
    }
}

/* More than Soft-RoCE reads at once, and more than the low limit on locked memory. */
static void large(void) { pass(map(NULL, 9 * MIB), 9 * MIB, 1); }

static long pinned_kib(void) {
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status != NULL);
    char line[256];
    long kib = -1;
    while (kib < 0 && fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "VmPin:", 6) == 0) { kib = strtol(line + 6, NULL, 10); }
    }
    fclose(status);
    return kib;
}

/* Waits for a turn of progress to let go of what the program no longer has. */
static void await_pinned(long kib) {
    for (int turn = 0; turn < 3000 && pinned_kib() != kib; ++turn) {
        int found = 0;
        OK(weft_probe(world, 1 - rank, 1, &found, NULL, NULL));
        usleep(10000);
    }
    REQUIRE(pinned_kib() == kib);
}

/* Weft's own memory stays registered until it is freed, and other memory until it is unmapped. */
static void pinning(void) {
    void *ordinary = map(NULL, MIB / 2);
    pass(ordinary, 8, 1);
    const long before = pinned_kib();
    pass(ordinary, MIB / 2, 2);
    REQUIRE(pinned_kib() == before + 512);
    munmap(ordinary, MIB / 2);
    await_pinned(before);

    void *kept = NULL;
    OK(weft_alloc(MIB / 2, &kept));
    pass(kept, MIB / 2, 3);
    REQUIRE(pinned_kib() >= before + 512);
    OK(weft_free(kept));
    REQUIRE(pinned_kib() == before);
}

/* More buffers than fit under `ulimit -l`, and then a window that needs the room of those kept. */
static void crowded(void) {
    for (uint64_t round = 0; round < 12; ++round) { pass(map(NULL, MIB / 4), MIB / 4, round); }
    const long before = pinned_kib();
    weft_window *window = NULL;
    OK(weft_window_create(world, map(NULL, 3 * MIB / 2), 3 * MIB / 2, &window));
    printf("pinned %ld KiB, and %ld with the window\n", before, pinned_kib());
    OK(weft_window_free(window));
}

/* The whole of one buffer a thousand times, and then a part of it. */
static void thousand(void) {
    enum { bytes = 70000 };
    uint64_t *buffer = calloc(1, bytes);
    for (uint64_t round = 0; round < 1000; ++round) {
        if (rank == 0) { buffer[round] = round; }
        OK(rank == 0 ? weft_send(world, 1, 0, buffer, bytes)
                     : weft_recv(world, 0, 0, buffer, bytes, NULL));
        REQUIRE(buffer[round] == round);
    }
    pass(buffer + 100, bytes - 1000, 1);
    free(buffer);
}

/* Each way to put other pages at an address, at both ends. An adapter would go on with the old ones. */
static void remap(void) {
    enum { bytes = MIB / 8 };
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    const int moving = MREMAP_MAYMOVE | MREMAP_FIXED;
    uint64_t round = 0;
    char *buffer = map(NULL, bytes);
    pass(buffer, bytes, ++round);

    munmap(buffer, bytes);
    pass(map(buffer, bytes), bytes, ++round);
    REQUIRE(mmap(buffer + 4096, 4096, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0) !=
            MAP_FAILED);
    pass(buffer, bytes, ++round);
    REQUIRE(mremap(map(NULL, bytes), bytes, bytes, moving, buffer) == buffer);
    pass(buffer, bytes, ++round);
    REQUIRE(mremap(buffer, bytes, bytes, moving, map(NULL, bytes)) != MAP_FAILED);
    pass(map(buffer, bytes), bytes, ++round);
    REQUIRE(madvise(buffer + bytes - 4096, 4096, MADV_DONTNEED) == 0);
    pass(buffer, bytes, ++round);

    /* No event tells of this one. */
    const int file = memfd_create("buffer", 0);
    REQUIRE(ftruncate(file, bytes) == 0);
    REQUIRE(mmap(buffer, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == buffer);
    pass(buffer, bytes, ++round);
    REQUIRE(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes) == 0);
    pass(buffer, bytes, ++round);
    close(file);
}

static void shrink_heap(void) {
    enum { bytes = MIB / 8 };
    /* With this much in hand, malloc does not move the break meanwhile. */
    mallopt(M_MMAP_THRESHOLD, 16 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    void *volatile reserve = malloc(8 * MIB);
    free(reserve);
    for (uint64_t round = 1; round <= 2; ++round) {
        char *buffer = sbrk(bytes);
        pass(buffer, bytes, round);
        REQUIRE(sbrk(-bytes) == buffer + bytes);
    }
}

/* The child lives on while the parent writes to pages that they share and the adapter knows. */
static void fork_with(void *buffer) {
    pass(buffer, MIB / 4, 1);
    int gate[2];
    REQUIRE(pipe(gate) == 0);
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        char byte = 0;
        close(gate[1]);
        const int status = (int)read(gate[0], &byte, 1);
        if (rank <= 1) { verify(buffer, MIB / 4, 1); }
        _exit(status);
    }
    pass(buffer, MIB / 4, 2);
    close(gate[1]);
    close(gate[0]);
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    pass(buffer, MIB / 4, 3);
    pass(buffer, 4000, 4);
}

static void forking(void) {
    void *buffer = NULL;
    OK(weft_alloc(MIB / 4, &buffer));
    fork_with(buffer);
    OK(weft_free(buffer));
    buffer = malloc(MIB / 4);
    fork_with(buffer);
    free(buffer);
}

/* Rank 0 makes no call until all that rank 1 sends has left, which the file $SENT shows. */
static void burst(void) {
    const char *sent = getenv("SENT");
    REQUIRE(sent != NULL);
    for (int turn = 0; rank == 0 && access(sent, F_OK) != 0; ++turn) {
        REQUIRE(turn < 5000 && usleep(10000) == 0);
    }
    for (int i = 0; i < 160; ++i) {
        int number = i;
        OK(rank == 1 ? weft_send(world, 0, 0, &number, sizeof number)
                     : weft_recv(world, 1, 0, &number, sizeof number, NULL));
        REQUIRE(number == i);
    }
    if (rank == 1) { close(creat(sent, 0600)); }
}

/* All flood rank 0 while it computes, for longer than the tests let an adapter retry. */
static void slow_receiver(void) {
    enum { count = 100, bytes = 512 };
    uint64_t message[bytes / 8];
    OK(weft_barrier(world, NULL));
    if (rank == 0) { sleep(3); }
    for (int i = 0; i < count; ++i) {
        for (int from = 1; from < size && rank == 0; ++from) {
            OK(weft_recv(world, from, 0, message, bytes, NULL));
            verify(message, bytes, i);
        }
        fill(message, bytes, i);
        if (rank != 0) { OK(weft_send(world, 0, 0, message, bytes)); }
    }
}

/* Rank 0 cuts the network with the command in $CUT, and sends. The job ends with status 3. */
static void dead_link(void) {
    if (rank != 0) { sleep(100); }
    const char *cut = getenv("CUT");
    REQUIRE(cut != NULL && system(cut) == 0);
    const time_t start = time(NULL);
    REQUIRE(weft_ssend(world, 1, 0, "", 0) != WEFT_SUCCESS);
    printf("error after %ld s: %s\n", (long)(time(NULL) - start), weft_error_message());
    exit(3);
}

/* Inline, copied, copied in pieces, and registered. */
static void put_and_get(weft_window *window, int target) {
    static const size_t sizes[] = {8, 5000, 40000, 300000};
    uint64_t *buffer = map(NULL, MIB);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
        fill(buffer, sizes[i], i);
        OK(weft_put(window, target, 8, buffer, sizes[i]));
        OK(weft_flush(window, target));
        memset(buffer, 0, sizes[i]);
        OK(weft_get(window, target, 8, buffer, sizes[i]));
        OK(weft_flush(window, target));
        verify(buffer, sizes[i], i);
    }
    munmap(buffer, MIB);
}

static void window_ring(void) {
    uint64_t *memory = map(NULL, MIB / 2);
    weft_window *window = NULL;
    OK(weft_window_create(world, memory, MIB / 2, &window));
    put_and_get(window, (rank + 1) % size);
    OK(weft_window_free(window));
    verify(memory + 1, 300000, 3);
}

/* An adapter reaches only pinned pages. */
static void freed_window(void) {
    OK(weft_barrier(world, NULL));
    const long before = pinned_kib();
    weft_window *window = NULL;
    OK(weft_window_create(world, map(NULL, MIB / 2), MIB / 2, &window));
    REQUIRE(pinned_kib() >= before + 512);
    OK(weft_window_free(window));
    REQUIRE(pinned_kib() < before + 512);
}

static uint64_t take_ticket(weft_window *window, int target) {
    const uint64_t one = 1;
    uint64_t ticket = 0;
    OK(weft_accumulate(window, target, 0, &one, &ticket, 1, weft_op_builtin(WEFT_SUM, WEFT_UINT64)));
    OK(weft_flush(window, target));
    return ticket;
}

/* The ranks must be on different hosts. Only an adapter refuses other atomics than those of counters.
 */
static void counters(void) {
    enum { rounds = 50 };
    weft_window *window = NULL;
    OK(weft_window_allocate(world, 16, WEFT_WINDOW_COUNTERS, &window));
    const uint64_t zero = 0;
    const uint64_t claim = rank + 1;
    uint64_t found = 0;
    REQUIRE(weft_compare_swap(window, 0, 8, &claim, &zero, &found, 4) == WEFT_ERR_ARGUMENT);
    OK(weft_compare_swap(window, 0, 8, &claim, &zero, &found, 8));

    uint64_t own[2] = {0};
    for (int round = 0; round < rounds; ++round) { own[0] += take_ticket(window, 0); }
    own[1] = found == 0;
    uint64_t all[2];
    OK(weft_allreduce(world, own, all, 2, weft_op_builtin(WEFT_SUM, WEFT_UINT64), NULL));
    const uint64_t tickets = (uint64_t)rounds * size;
    REQUIRE(all[0] == tickets * (tickets - 1) / 2 && all[1] == 1);
    OK(weft_window_free(window));
}

static void await_stop(pid_t process) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    for (char state = 0; state != 'T'; usleep(10000)) {
        FILE *file = fopen(path, "r");
        REQUIRE(file != NULL && fscanf(file, "%*d %*s %c", &state) == 1);
        fclose(file);
    }
}

/* Rank 1 is stopped, progress thread and all, so that nothing but its adapter can answer. */
static void stopped_target(unsigned flags) {
    weft_window *window = NULL;
    OK(weft_window_allocate(world, MIB / 2, flags, &window));
    pid_t target = getpid();
    if (rank == 1) { OK(weft_ssend(world, 0, 0, &target, sizeof target)); }
    if (rank == 0) {
        alarm(60);
        OK(weft_recv(world, 1, 0, &target, sizeof target, NULL));
        REQUIRE(kill(target, SIGSTOP) == 0);
        await_stop(target);
        put_and_get(window, 1);
        for (uint64_t i = 0; i < 3 && flags != 0; ++i) { REQUIRE(take_ticket(window, 1) == i); }
        REQUIRE(kill(target, SIGCONT) == 0);
        alarm(0);
    }
    OK(weft_window_free(window));
}

static void stopped_window(void) { stopped_target(0); }
static void stopped_counter(void) { stopped_target(WEFT_WINDOW_COUNTERS); }

static void ignore(int signal) { (void)signal; }

static void read_handlers(void (*handlers[NSIG])(int)) {
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        handlers[number] = action.sa_handler;
    }
}

static void run(const char *name) {
    static const struct {
        const char *name;
        void (*run)(void);
    } all[] = {{"exchange", exchange},
               {"large", large},
               {"pinning", pinning},
               {"crowded", crowded},
               {"thousand", thousand},
               {"remap", remap},
               {"brk", shrink_heap},
               {"burst", burst},
               {"fork", forking},
               {"slow-receiver", slow_receiver},
               {"dead-link", dead_link},
               {"window", window_ring},
               {"freed-window", freed_window},
               {"counters", counters},
               {"stopped-window", stopped_window},
               {"stopped-counter", stopped_counter}};
    size_t i = 0;
    while (strcmp(all[i].name, name) != 0) { REQUIRE(++i < sizeof all / sizeof *all); }
    all[i].run();
}

int main(int argc, char **argv) {
    void (*before[NSIG])(int) = {0};
    void (*after[NSIG])(int) = {0};
    signal(SIGINT, ignore);
    read_handlers(before);

    OK(weft_init(WEFT_THREADS_SERIALIZED));
    world = weft_world();
    rank = weft_comm_rank(world);
    size = weft_comm_size(world);
    for (int i = 1; i < argc; ++i) { run(argv[i]); }

    read_handlers(after);
    REQUIRE(memcmp(before, after, sizeof before) == 0);
    if (rank == 0 && argc > 1) {
        weft_traffic traffic;
        OK(weft_traffic_to(world, 1, &traffic));
        printf("over %s\n", traffic.transport);
        static const char *const libraries[] = {"libibverbs.so.1", "librdmacm.so.1", "libfabric.so.1"};
        for (size_t i = 0; i < sizeof libraries / sizeof *libraries; ++i) {
            if (dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD)) { printf("loaded %s\n", libraries[i]); }
        }
    }
    OK(weft_finalize());
    return 0;
}
