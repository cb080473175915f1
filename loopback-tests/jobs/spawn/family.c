/* usage: family PART [ARGUMENT...]
 *
 * Parents and the children that they spawn, which run this program again in another part. */
#define _GNU_SOURCE
#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

static const char *self;

static weft_comm *spawn_part(weft_comm *comm, const char *part, int ranks) {
    return spawn(comm, (const char *[]){self, part, NULL}, ranks, NULL);
}

static const char *unless_empty(const char *text) { return text[0] != '\0' ? text : NULL; }

/* Prints where it runs, and with what. */
static void describe(char **words) {
    char host[256];
    char directory[4096];
    CHECK(gethostname(host, sizeof host) == 0 && getcwd(directory, sizeof directory) != NULL);
    exercise(weft_parent());
    printf("child %d of %d, program %d, on %s, in %s, via %s:", weft_comm_rank(weft_world()),
           weft_comm_size(weft_world()), weft_program_index(), host, directory,
           transport_to(weft_parent(), 0));
    for (; *words != NULL; ++words) { printf(" [%s]", *words); }
    printf("\n");
    exercise(weft_world());
    OK(weft_comm_disconnect(weft_parent()));
    CHECK(weft_parent() == NULL);
}

/* DIRECTORY HOSTS_OF_FIRST HOSTS_OF_SECOND ARGUMENT...; the last rank is the root. */
static void two_programs(char **words) {
    const char *first[16] = {self, "describe"};
    for (int i = 3; words[i] != NULL && i < 15; ++i) { first[i - 1] = words[i]; }
    const weft_program programs[] = {
        {first, 2, unless_empty(words[1]), NULL},
        {(const char *[]){self, "describe", NULL}, 1, unless_empty(words[2]), words[0]}};
    const int root = weft_comm_size(weft_world()) - 1;
    const int is_root = weft_comm_rank(weft_world()) == root;
    weft_comm *children = NULL;
    CHECK(weft_parent() == NULL);
    OK(weft_spawn(weft_world(), root, is_root ? programs : NULL, is_root ? 2 : 0, &children));
    CHECK(weft_comm_remote_size(children) == 3);
    CHECK(weft_comm_remote_process(children, 2).job != weft_comm_process(children, 0).job);
    exercise(children);
    OK(weft_comm_disconnect(children));
}

static void echo(char **words) {
    (void)words;
    send_int(weft_parent(), 0, 0, receive_int(weft_parent(), 0, 0) + 1);
    OK(weft_comm_disconnect(weft_parent()));
}

static void one_round(weft_comm *comm, int value) {
    weft_comm *child = spawn_part(comm, "echo", 1);
    if (weft_comm_rank(comm) == 0) {
        send_int(child, 0, 0, value);
        CHECK(receive_int(child, 0, 0) == value + 1);
    }
    OK(weft_comm_disconnect(child));
}

/* Each side sends on a new communicator that the other makes only after a later message has come. */
static void send_early(weft_comm *inter, int first) {
    for (int turn = 0; turn < 2; ++turn) {
        weft_comm *copy = NULL;
        if (turn == first) {
            OK(weft_comm_dup(inter, &copy));
            for (int i = 0; i < 10; ++i) { send_int(copy, 0, 5, i); }
            send_int(inter, 0, 5, -1);
        } else {
            CHECK(receive_int(inter, WEFT_ANY_SOURCE, WEFT_ANY_TAG) == -1);
            OK(weft_comm_dup(inter, &copy));
            for (int i = 0; i < 10; ++i) { CHECK(receive_int(copy, WEFT_ANY_SOURCE, 5) == i); }
        }
        OK(weft_comm_free(copy));
    }
}

/* A child's first act is to write to parents that may still be inside weft_spawn. */
static void early(char **words) {
    (void)words;
    weft_comm *inter = weft_parent();
    if (inter != NULL) {
        for (int rank = weft_comm_remote_size(inter) - 1; rank >= 0; --rank) {
            send_int(inter, rank, 3, rank);
        }
    } else {
        inter = spawn_part(weft_world(), "early", 1);
        CHECK(receive_int(inter, 0, 3) == weft_comm_rank(inter));
    }
    if (weft_comm_rank(inter) == 0) { send_early(inter, weft_parent() != NULL); }
    OK(weft_comm_disconnect(inter));
}

/* Every job makes communicators by the same steps, so counters in each would give the same ids. All
 * carry a message from rank 0 with one tag at once. */
static void contexts(char **words) {
    (void)words;
    enum { each = 4 };
    const int child = weft_parent() != NULL;
    const int links = child ? 1 : 2;
    weft_comm *comms[2][each];
    for (int link = 0; link < links; ++link) {
        weft_comm **made = comms[link];
        made[0] = child ? weft_parent() : spawn_part(weft_world(), "contexts", 1);
        OK(weft_comm_dup(made[0], &made[1]));
        OK(weft_comm_split(made[0], 0, 0, &made[2]));
        OK(weft_intercomm_merge(made[0], !child, &made[3]));
    }
    weft_comm *own = NULL;
    OK(weft_comm_dup(weft_world(), &own));
    send_int(own, 0, 0, -1);
    send_int(weft_world(), 0, 0, -2);
    if (child) {
        const int link = receive_int(comms[0][0], 0, 1);
        for (int i = 0; i < each; ++i) { send_int(comms[0][i], i == 3, 0, link * each + i); }
    } else {
        for (int link = 0; link < links; ++link) { send_int(comms[link][0], 0, 1, link); }
        for (int i = links * each - 1; i >= 0; --i) {
            CHECK(receive_int(comms[i / each][i % each], WEFT_ANY_SOURCE, WEFT_ANY_TAG) == i);
        }
    }
    CHECK(receive_int(weft_world(), WEFT_ANY_SOURCE, WEFT_ANY_TAG) == -2);
    CHECK(receive_int(own, WEFT_ANY_SOURCE, WEFT_ANY_TAG) == -1);
    for (int i = 0; i < links * each; ++i) { OK(weft_comm_disconnect(comms[i / each][i % each])); }
}

/* The merged communicator spawns again, until it holds five processes of five jobs. */
static void grow(char **words) {
    (void)words;
    weft_comm *all = weft_world();
    if (weft_parent() != NULL) { OK(weft_intercomm_merge(weft_parent(), 1, &all)); }
    while (weft_comm_size(all) < 5) { OK(weft_intercomm_merge(spawn_part(all, "grow", 1), 0, &all)); }
    exercise(all);
    printf("rank %d of %d\n", weft_comm_rank(all), weft_comm_size(all));
}

/* Disconnect finishes a transfer under way, and spares a connection that another communicator needs. */
static void parting(char **words) {
    (void)words;
    static char data[3000000];
    const int child = weft_parent() != NULL;
    weft_comm *inter = child ? weft_parent() : spawn_part(weft_world(), "parting", 1);
    weft_comm *copy = NULL;
    weft_request *request = NULL;
    OK(weft_comm_dup(inter, &copy));
    memset(data, child, sizeof data);
    OK(child ? weft_isend(inter, 0, 0, data, sizeof data, &request)
             : weft_irecv(inter, 0, 0, data, sizeof data, &request));
    OK(weft_comm_disconnect(inter));
    CHECK(memchr(data, 0, sizeof data) == NULL);
    OK(weft_wait(&request, NULL));
    exercise(copy);
    OK(weft_comm_disconnect(copy));
}

/* The child dies, and its links are long gone when the parent copies the communicator. */
static void bereaved(char **words) {
    (void)words;
    if (weft_parent() != NULL) {
        receive_int(weft_parent(), 0, 0);
        raise(SIGKILL);
    }
    weft_comm *child = spawn_part(weft_world(), "bereaved", 1);
    weft_comm *copy = NULL;
    send_int(child, 0, 0, 0);
    CHECK(weft_recv(child, 0, 0, NULL, 0, NULL) == WEFT_ERR_PEER);
    one_round(weft_world(), 7);
    OK(weft_comm_dup(child, &copy));
    printf("error %d\n", weft_recv(copy, WEFT_ANY_SOURCE, 0, NULL, 0, NULL));
}

static void print_usage(void) {
    int fds = 0;
    int mappings = 0;
    DIR *directory = opendir("/proc/self/fd");
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(directory != NULL && maps != NULL);
    while (readdir(directory) != NULL) { ++fds; }
    for (int letter = 0; (letter = fgetc(maps)) != EOF;) { mappings += letter == '\n'; }
    closedir(directory);
    fclose(maps);
    const struct mallinfo2 heap = mallinfo2();
    printf("%d %d %zu\n", fds, mappings, heap.uordblks + heap.hblkhd);
}

/* COUNT; prints fds, mappings and bytes of heap after a few rounds, and after COUNT more. */
static void rounds(char **words) {
    printf("fds mappings heap\n");
    for (int round = -20; round < atoi(words[0]); ++round) {
        if (round == 0) { print_usage(); }
        one_round(weft_world(), round);
    }
    print_usage();
}

/* RANKS HOSTS DIRECTORY PROGRAM...; each rank prints the error, and the job goes on. */
static void refused(char **words) {
    const weft_program program = {(const char *const *)words + 3, atoi(words[0]),
                                  unless_empty(words[1]), unless_empty(words[2])};
    weft_comm *children = NULL;
    const weft_error error = weft_spawn(weft_world(), 0, &program, 1, &children);
    CHECK(error != WEFT_SUCCESS && children == NULL);
    printf("error %d: %s\n", error, weft_error_message());
    exercise(weft_world());
}

static void refused_then_served(char **words) {
    refused(words);
    one_round(weft_world(), 7);
}

static const struct {
    const char *name;
    void (*play)(char **words);
} parts[] = {{"describe", describe},
             {"two-programs", two_programs},
             {"echo", echo},
             {"early", early},
             {"contexts", contexts},
             {"grow", grow},
             {"parting", parting},
             {"bereaved", bereaved},
             {"rounds", rounds},
             {"refused", refused},
             {"refused-then-served", refused_then_served}};

int main(int argc, char **argv) {
    CHECK(argc > 1);
    self = argv[0];
    const char *rank = getenv("PMI_RANK");
    if (strcmp(argv[1], "last-dies") == 0 && rank != NULL && atoi(rank) == 1) { raise(SIGKILL); }
    OK(weft_init(WEFT_THREADS_SERIALIZED));
    for (size_t i = 0; i < sizeof parts / sizeof *parts; ++i) {
        if (strcmp(argv[1], parts[i].name) == 0) {
            parts[i].play(argv + 2);
            OK(weft_finalize());
            return 0;
        }
    }
    return 2;
}
