/* The MPI program of `compare`, the same for every MPI.
 *
 * With no argument it is an empty job. Given the path of a socket, each rank connects to it and then
 * answers lines of "CASE BYTES WARM-UPS TURNS" with "MICROSECONDS LINE-MICROSECONDS". Between orders it
 * sleeps outside MPI, so the jobs of all MPIs stay alive and take turns every few milliseconds. */
#define _GNU_SOURCE
#include <err.h>
#include <mpi.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "floor.h"
#include "mpi_cases.h"

enum { WINDOW = 64, PAGE = 4096 };

static const char *program;
int rank;
int ranks;
double *outgoing;
double *incoming;
static int orders; /* Changes the data from each order to the next. */

void expect(int condition) {
    if (!condition) { errx(1, "rank %d got wrong data", rank); }
}

/* Small whole numbers, so that sums are exact in any order. */
double datum(int owner, size_t index) { return (double)((int)index + orders + 1000 * owner); }

void write_outgoing(size_t count) {
    for (size_t i = 0; i < count; ++i) { outgoing[i] = datum(rank, i); }
}

int behind(void) { return (rank + ranks - 1) % ranks; }

void expect_from(int owner, const double *data, size_t first, size_t end) {
    int right = 1;
    for (size_t i = first; i < end; ++i) { right &= data[i] == datum(owner, i); }
    expect(right);
}

static void send_to(int peer, const double *data, int count) {
    MPI_Send(data, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
}

static void receive_from(int peer, int count) {
    MPI_Recv(incoming, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void latency(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        if (rank == 0) { send_to(1, outgoing, count); }
        receive_from(1 - rank, count);
        if (rank == 1) { send_to(0, outgoing, count); }
    }
}

static void check_latency(int count) { expect_from(1 - rank, incoming, 0, count); }

/* As latency, but each rank sends the buffer that it has just written. */
static void echo(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        if (rank == 0) { send_to(1, turn == 0 ? outgoing : incoming, count); }
        receive_from(1 - rank, count);
        if (rank == 1) { send_to(0, incoming, count); }
    }
}

static void check_from_first(int count) { expect_from(0, incoming, 0, count); }

static void stream(int count, long turns) {
    MPI_Request requests[WINDOW];
    MPI_Status *volatile ignore = MPI_STATUSES_IGNORE; /* GCC takes MPICH's for an array too short. */
    for (long turn = 0; turn < turns; ++turn) {
        for (int i = 0; i < WINDOW; ++i) {
            if (rank == 0) {
                MPI_Isend(outgoing + i * count, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
            } else {
                MPI_Irecv(incoming + i * count, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
            }
        }
        MPI_Waitall(WINDOW, requests, ignore);
        rank == 0 ? receive_from(1, 0) : send_to(0, outgoing, 0);
    }
}

static void check_stream(int count) { expect_from(0, incoming, 0, rank * count * WINDOW); }

static void swap(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        MPI_Sendrecv(outgoing, count, MPI_DOUBLE, (rank + 1) % ranks, 0, incoming, count, MPI_DOUBLE,
                     behind(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void check_swap(int count) { expect_from(behind(), incoming, 0, count); }

/* As a program does: it writes what it sends, and reads what it gets. */
static void fresh_swap(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        write_outgoing(count);
        swap(count, 1);
        check_swap(count);
    }
}

static void one_way(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        rank == 0 ? send_to(1, outgoing, count) : receive_from(0, count);
        rank == 0 ? receive_from(1, 0) : send_to(0, outgoing, 0);
    }
}

static void check_one_way(int count) { expect_from(0, incoming, 0, rank * count); }

static MPI_Comm child = MPI_COMM_NULL;

/* One turn, whatever `turns` says. The check disconnects, outside the time. */
static void spawn(int count, long turns) {
    if (turns == 0) { return; }
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
                   MPI_ERRCODES_IGNORE);
    MPI_Send(outgoing, count, MPI_DOUBLE, 0, 0, child);
    MPI_Recv(incoming, count, MPI_DOUBLE, 0, 0, child, MPI_STATUS_IGNORE);
}

static void check_spawn(int count) {
    check_from_first(count);
    MPI_Comm_disconnect(&child);
}

static void answer_parent(MPI_Comm parent) {
    double value = 0;
    MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
}

static void line(int count, long turns) { (void)count, floor_line(turns); }

static void bare_socket(int count, long turns) {
    floor_socket((char *)outgoing, (char *)incoming, count * sizeof(double), turns);
}

static void copy(int count, long turns) {
    floor_copy((char *)outgoing, (char *)incoming, count * sizeof(double), rank == 0 ? turns : 0);
}

static const Case cases[] = {
    {"latency", latency, check_latency, 2, NULL, 1},
    {"echo", echo, check_from_first, 2, NULL, 1},
    {"stream", stream, check_stream, WINDOW, NULL, WINDOW},
    {"swap", swap, check_swap, 1, NULL, 1},
    {"fresh-swap", fresh_swap, check_swap, 1, NULL, 1},
    {"one-way", one_way, check_one_way, 1, NULL, 1},
    {"spawn", spawn, check_spawn, 1, NULL, 1},
    {"line", line, NULL, 2, NULL, 1},
    {"socket", bare_socket, check_latency, 2, NULL, 1},
    {"copy", copy, NULL, 1, NULL, 1},
    {0},
};

static const Case *find_case(const char *name) {
    const Case *const tables[] = {cases, collective_cases, pattern_cases, window_cases, file_cases};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; ++i) {
        for (const Case *one = tables[i]; one->name != NULL; ++one) {
            if (strcmp(one->name, name) == 0) { return one; }
        }
    }
    errx(1, "no such case: %s", name);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void fill(size_t count) {
    static size_t capacity;
    if (outgoing == NULL || count > capacity) {
        const size_t bytes = (count * sizeof(double) / PAGE + 1) * PAGE;
        free(outgoing);
        outgoing = aligned_alloc(PAGE, 2 * bytes);
        if (outgoing == NULL) { err(1, "buffers"); }
        capacity = bytes / sizeof(double);
        incoming = outgoing + capacity;
    }
    ++orders;
    write_outgoing(count);
    memset(incoming, 0, count * sizeof(double));
}

/* How far apart the two cores are at this moment. */
static double line_time(void) {
    enum { TRIPS = 200 };
    floor_line(TRIPS / 10);
    const double start = microseconds();
    floor_line(TRIPS);
    return (microseconds() - start) / TRIPS / 2;
}

static void measure(const char *order, int has_floor, int driver) {
    char name[32];
    long bytes = 0;
    long warm_ups = 0;
    long turns = 0;
    if (sscanf(order, "%31s %ld %ld %ld", name, &bytes, &warm_ups, &turns) != 4) {
        errx(1, "bad order: %s", order);
    }
    const Case *chosen = find_case(name);

    const int count = (int)(bytes / sizeof(double));
    fill((size_t)count * (chosen->blocks == EACH_RANK ? ranks : chosen->blocks));
    if (chosen->prepare != NULL) { chosen->prepare(count); }
    chosen->run(count, warm_ups);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = microseconds();
    chosen->run(count, turns);
    const double time = (microseconds() - start) / (double)turns / chosen->per_turn;

    // No rank may check its data, or spin outside MPI, while another is still being timed.
    MPI_Barrier(MPI_COMM_WORLD);
    const double distance = has_floor ? line_time() : 0;
    if (chosen->check != NULL) { chosen->check(count); }
    dprintf(driver, "%g %g\n", time, distance);
}

/* Other ranks may need this one's progress, until the driver has all answers and sends an empty line.
 */
static void linger(FILE *driver) {
    struct pollfd news = {.fd = fileno(driver), .events = POLLIN};
    for (int found = 0; poll(&news, 1, 0) == 0; sched_yield()) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    fgetc(driver);
}

static void serve(const char *path, int has_floor) {
    if (has_floor) {
        floor_address address = rank == 0 ? floor_offer() : (floor_address){0};
        MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        floor_join(address);
    }
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    snprintf(place.sun_path, sizeof place.sun_path, "%s", path);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&place, sizeof place) < 0) { err(1, "%s", path); }
    FILE *driver = fdopen(fd, "r");
    setvbuf(driver, NULL, _IONBF, 0);

    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    dprintf(fd, "%.*s\n", (int)strcspn(version, ",\n"), version);
    linger(driver);
    for (char order[80]; fgets(order, sizeof order, driver) != NULL; linger(driver)) {
        measure(order, has_floor, fd);
    }
    fclose(driver);
}

static int has_flag(char **words, const char *flag) {
    while (*words != NULL && strcmp(*words, flag) != 0) { ++words; }
    return *words != NULL;
}

int main(int argc, char **argv) {
    const int wanted = has_flag(argv, "--threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int level = 0;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    if (level < wanted) { errx(1, "this MPI lacks MPI_THREAD_MULTIPLE"); }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    program = argv[0];
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) { answer_parent(parent); }
    if (argc > 1) { serve(argv[1], has_flag(argv, "--floor")); }
    MPI_Finalize();
    return 0;
}
