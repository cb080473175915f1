/* A rank that acts out its arguments, so that a test can state its scenario in a few lines.
 *
 *   weftrun -n 2 puppet '0 send 1 1024' '1 recv 0 1024' '* barrier'
 *
 * A step is the ranks that take it (a list, * for all, ^ and a list for the others), a verb, and the
 * verb's arguments. Every byte received is checked. An error is printed and ends the rank with status
 * 3, unless `try` stands before the verb. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <weft/weft.h>

enum { FAILED = 3, CORRUPT = 4, MISUSED = 5, MAX_PENDING = 1 << 17, PATIENCE_MS = 300000 };

/* A verb's arguments, as text and as up to three numbers. */
typedef struct {
    const char *text;
    long a, b, c;
} Arguments;

static int rank;
static weft_comm *comm;

static struct {
    weft_request *request;
    unsigned char *data;
    long expected; /* The size, for a receive; -1 for a send. */
} pending[MAX_PENDING];
static int pending_count;

static unsigned char pattern(int sender, long tag, long offset) {
    return (unsigned char)(sender * 31L + tag * 7 + offset + offset / 251);
}

static void insist(int condition, int status, const char *what) {
    if (condition) { return; }
    fprintf(stderr, "rank %d: %s\n", rank, what);
    _exit(status);
}

static void verify(const unsigned char *data, long size, const weft_status *status) {
    long same = 0;
    while (same < size && data[same] == pattern(status->source, status->tag, same)) { ++same; }
    insist(same == size && status->size == (uint64_t)size, CORRUPT, "a message is corrupt");
}

static unsigned char *message(long size, long tag) {
    unsigned char *data = malloc(size + 1);
    for (long i = 0; i < size; ++i) { data[i] = pattern(weft_comm_rank(comm), tag, i); }
    return data;
}

/* ---- Messages: PEER SIZE [TAG] ---- */

static weft_error send_by(__typeof__(weft_send) *how, Arguments with) {
    unsigned char *data = message(with.b, with.c);
    const weft_error error = how(comm, (int)with.a, (int)with.c, data, with.b);
    free(data);
    return error;
}

static weft_error do_send(Arguments with) { return send_by(weft_send, with); }
static weft_error do_ssend(Arguments with) { return send_by(weft_ssend, with); }

static weft_error do_recv(Arguments with) {
    unsigned char *data = malloc(with.b + 1);
    weft_status status;
    const weft_error error = weft_recv(comm, (int)with.a, (int)with.c, data, with.b, &status);
    if (error == WEFT_SUCCESS) { verify(data, with.b, &status); }
    free(data);
    return error;
}

static weft_error do_probe(Arguments with) {
    return weft_probe(comm, (int)with.a, (int)with.c, NULL, NULL, NULL);
}

static weft_request **post(unsigned char *data, long expected) {
    insist(pending_count < MAX_PENDING, MISUSED, "too many requests");
    pending[pending_count].request = NULL;
    pending[pending_count].data = data;
    pending[pending_count].expected = expected;
    return &pending[pending_count++].request;
}

static weft_error do_isend(Arguments with) {
    unsigned char *data = message(with.b, with.c);
    return weft_isend(comm, (int)with.a, (int)with.c, data, with.b, post(data, -1));
}

static weft_error do_irecv(Arguments with) {
    unsigned char *data = malloc(with.b + 1);
    return weft_irecv(comm, (int)with.a, (int)with.c, data, with.b, post(data, with.b));
}

static weft_error do_wait(Arguments with) {
    (void)with;
    weft_error last = WEFT_SUCCESS;
    for (int i = 0; i < pending_count; ++i) {
        weft_status status;
        const int receiving = pending[i].request != NULL && pending[i].expected >= 0;
        const weft_error error = weft_wait(&pending[i].request, &status);
        if (error != WEFT_SUCCESS) {
            last = error;
        } else if (receiving) {
            verify(pending[i].data, pending[i].expected, &status);
        }
        free(pending[i].data);
    }
    pending_count = 0;
    return last;
}

static weft_error do_wait_any(Arguments with) { /* for the first or the last request */
    (void)with;
    weft_request *both[] = {pending[0].request, pending[pending_count - 1].request};
    int index = -1;
    const weft_error error = weft_wait_any(2, both, &index, NULL);
    pending[0].request = both[0];
    pending[pending_count - 1].request = both[1];
    return error;
}

static weft_error do_join(Arguments with) { /* the first two requests */
    (void)with;
    weft_request *both[] = {pending[0].request, pending[1].request};
    pending[0].expected = -1;
    pending[1].request = NULL;
    return weft_request_join(2, both, &pending[0].request);
}

/* ---- All ranks together ---- */

static weft_error shift(long distance, long bytes) {
    const int size = weft_comm_size(comm);
    const int self = weft_comm_rank(comm);
    weft_error error = do_irecv((Arguments){"", (self + size - distance) % size, bytes, 0});
    if (error == WEFT_SUCCESS) {
        error = do_isend((Arguments){"", (self + distance) % size, bytes, 0});
    }
    return error;
}

static weft_error do_ring(Arguments with) { /* SIZE */
    const weft_error error = shift(1, with.a);
    return error != WEFT_SUCCESS ? error : do_wait(with);
}

static weft_error do_mesh(Arguments with) { /* SIZE, from each rank to each other at once */
    for (int distance = 1; distance < weft_comm_size(comm); ++distance) {
        const weft_error error = shift(distance, with.a);
        if (error != WEFT_SUCCESS) { return error; }
    }
    return do_wait(with);
}

static weft_error do_barrier(Arguments with) {
    (void)with;
    return weft_barrier(comm, NULL);
}

static weft_error do_test_barrier(Arguments with) {
    (void)with;
    weft_request *request = NULL;
    weft_error error = weft_barrier(comm, &request);
    for (int done = 0, waited = 0; error == WEFT_SUCCESS && !done; ++waited) {
        insist(waited < PATIENCE_MS, MISUSED, "the barrier never ended");
        error = weft_test(&request, &done, NULL);
        usleep(1000);
    }
    return error;
}

static weft_error do_bcast(Arguments with) { /* ROOT SIZE */
    unsigned char *data = message(with.b, 0);
    const weft_error error = weft_bcast(comm, data, with.b, (int)with.a, NULL);
    const weft_status from_root = {.source = (int)with.a, .size = with.b};
    if (error == WEFT_SUCCESS) { verify(data, with.b, &from_root); }
    free(data);
    return error;
}

static weft_error do_allreduce(Arguments with) { /* COUNT */
    const int64_t size = weft_comm_size(comm);
    int64_t *sums = malloc(with.a * sizeof *sums);
    for (long i = 0; i < with.a; ++i) { sums[i] = i + weft_comm_rank(comm); }
    const weft_error error =
        weft_allreduce(comm, WEFT_IN_PLACE, sums, with.a, weft_op_builtin(WEFT_SUM, WEFT_INT64), NULL);
    for (long i = 0; error == WEFT_SUCCESS && i < with.a; ++i) {
        insist(sums[i] == i * size + size * (size - 1) / 2, CORRUPT, "a sum is wrong");
    }
    free(sums);
    return error;
}

static weft_error do_alltoall(Arguments with) { /* SIZE of a block */
    const int size = weft_comm_size(comm);
    unsigned char *blocks = malloc(size * with.a);
    for (long i = 0; i < size * with.a; ++i) {
        blocks[i] = pattern(weft_comm_rank(comm), i / with.a, i % with.a);
    }
    const weft_error error = weft_alltoall(comm, WEFT_IN_PLACE, 0, blocks, with.a, NULL);
    for (int peer = 0; error == WEFT_SUCCESS && peer < size; ++peer) {
        const weft_status from_peer = {.source = peer, .tag = weft_comm_rank(comm), .size = with.a};
        verify(blocks + peer * with.a, with.a, &from_peer);
    }
    free(blocks);
    return error;
}

static weft_error do_split(Arguments with) { /* COLOR; later steps use the new communicator */
    return weft_comm_split(weft_world(), (int)with.a, rank, &comm);
}

static weft_error do_via(Arguments with) { /* PEER */
    weft_traffic traffic;
    const weft_error error = weft_traffic_to(comm, (int)with.a, &traffic);
    if (error == WEFT_SUCCESS) {
        printf("%d reaches %ld via %s\n", rank, with.a,
               traffic.transport ? traffic.transport : "nothing");
    }
    return error;
}

static weft_error do_progress(Arguments with) { /* FILE: until it exists */
    weft_error error = WEFT_SUCCESS;
    for (int waited = 0; error == WEFT_SUCCESS && access(with.text, F_OK) != 0; ++waited) {
        insist(waited < PATIENCE_MS, MISUSED, "the file never came");
        error = weft_progress();
        usleep(1000);
    }
    return error;
}

/* ---- Outside Weft ---- */

static void do_say(Arguments with) { printf("%d says %s\n", rank, with.text); }
static void do_sleep(Arguments with) { usleep(with.a * 1000); } /* MILLISECONDS */
static void do_raise(Arguments with) { raise((int)with.a); }
static void do_exit(Arguments with) { _exit((int)with.a); }
static void do_touch(Arguments with) { close(creat(with.text, 0666)); }

static void do_compute(Arguments with) { /* FILE: until it exists */
    for (int waited = 0; access(with.text, F_OK) != 0; ++waited) {
        insist(waited < PATIENCE_MS, MISUSED, "the file never came");
        usleep(1000);
    }
}

static void do_sh(Arguments with) { /* COMMAND, in which $PPID is this rank */
    insist(system(with.text) == 0, MISUSED, with.text);
}

static void do_fork(Arguments with) { /* SECONDS: a child that only keeps the descriptors open */
    if (fork() == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        sleep(with.a);
        _exit(0);
    }
}

static void do_spare_files(Arguments with) { /* COUNT: uses up all other file descriptors */
    int last = -1;
    for (int fd; (fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;) { last = fd; }
    for (long i = 0; i < with.a; ++i) { close(last - (int)i); }
}

static void do_deny_single_copy(Arguments with) {
    (void)with;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    insist(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
               syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
           MISUSED, "cannot install a seccomp filter");
}

static const struct {
    const char *name;
    weft_error (*inside)(Arguments);
    void (*outside)(Arguments);
} verbs[] = {
    {"send", do_send, NULL},
    {"ssend", do_ssend, NULL},
    {"recv", do_recv, NULL},
    {"probe", do_probe, NULL},
    {"isend", do_isend, NULL},
    {"irecv", do_irecv, NULL},
    {"wait", do_wait, NULL},
    {"wait-any", do_wait_any, NULL},
    {"join", do_join, NULL},
    {"ring", do_ring, NULL},
    {"mesh", do_mesh, NULL},
    {"barrier", do_barrier, NULL},
    {"test-barrier", do_test_barrier, NULL},
    {"bcast", do_bcast, NULL},
    {"allreduce", do_allreduce, NULL},
    {"alltoall", do_alltoall, NULL},
    {"split", do_split, NULL},
    {"via", do_via, NULL},
    {"progress", do_progress, NULL},
    {"say", NULL, do_say},
    {"sleep", NULL, do_sleep},
    {"raise", NULL, do_raise},
    {"exit", NULL, do_exit},
    {"touch", NULL, do_touch},
    {"compute", NULL, do_compute},
    {"sh", NULL, do_sh},
    {"fork", NULL, do_fork},
    {"spare-files", NULL, do_spare_files},
    {"deny-single-copy", NULL, do_deny_single_copy},
};

static int is_for_this_rank(const char *ranks) {
    const int others = *ranks == '^';
    int listed = *ranks == '*';
    for (char *next = (char *)ranks + others; *next >= '0' && *next <= '9'; next += *next == ',') {
        listed |= strtol(next, &next, 10) == rank;
    }
    return listed != others;
}

/* A verb may also have a count before it: "64x isend 1 8". */
static void act(char *step) {
    if (!is_for_this_rank(strsep(&step, " "))) { return; }
    const char *verb = strsep(&step, " ");
    const int trying = strcmp(verb, "try") == 0;
    if (trying) { verb = strsep(&step, " "); }
    long count = strtol(verb, NULL, 10);
    if (count > 0) { verb = strsep(&step, " "); }

    Arguments with = {step != NULL ? step : "", 0, 0, 0};
    sscanf(with.text, "%ld %ld %ld", &with.a, &with.b, &with.c);
    size_t index = 0;
    while (strcmp(verbs[index].name, verb) != 0) {
        insist(++index < sizeof verbs / sizeof *verbs, MISUSED, verb);
    }
    if (verbs[index].outside != NULL) {
        verbs[index].outside(with);
        return;
    }
    weft_error error;
    do { error = verbs[index].inside(with); } while (error == WEFT_SUCCESS && --count > 0);
    if (error != WEFT_SUCCESS) {
        printf("%d failed in %s with %d: %s\n", rank, verb, error, weft_error_message());
        if (!trying) { _exit(FAILED); }
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    int first = 1;
    if (argc > 1 && strcmp(argv[1], "--deny-single-copy") == 0) {
        do_deny_single_copy((Arguments){"", 0, 0, 0});
        ++first;
    }
    if (weft_init(WEFT_THREADS_SERIALIZED) != WEFT_SUCCESS) {
        printf("failed in init: %s\n", weft_error_message());
        return FAILED;
    }
    comm = weft_world();
    rank = weft_comm_rank(comm);
    for (int i = first; i < argc; ++i) { act(argv[i]); }
    if (weft_finalize() != WEFT_SUCCESS) {
        printf("%d failed in finalize: %s\n", rank, weft_error_message());
        return FAILED;
    }
    return 0;
}
