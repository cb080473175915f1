#define _GNU_SOURCE
#include "floor.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long a line takes depends on its address, so each direction goes round several. They lie two
 * apart, since some processors fetch lines in pairs. */
enum { LINES = 32 };
typedef struct {
    _Alignas(128) _Atomic uint64_t number;
} line;

static line (*lines)[LINES];
static int listener = -1;
static int stream;
static int side;

static long checked(long result, const char *what) {
    if (result < 0) { err(1, "floor: %s", what); }
    return result;
}

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

floor_address floor_offer(void) {
    const int memory = checked(memfd_create(FLOOR_MEMORY_NAME, MFD_CLOEXEC), "memfd_create");
    checked(ftruncate(memory, 2 * sizeof *lines), "ftruncate");

    struct sockaddr_in place = loopback(0);
    socklen_t length = sizeof place;
    listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    checked(bind(listener, (struct sockaddr *)&place, length), "bind");
    checked(listen(listener, 1), "listen");
    checked(getsockname(listener, (struct sockaddr *)&place, &length), "getsockname");
    return (floor_address){getpid(), memory, place.sin_port};
}

void floor_join(floor_address address) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", address.pid, address.memory_fd);
    const int memory = checked(open(path, O_RDWR | O_CLOEXEC), path);
    lines = mmap(NULL, 2 * sizeof *lines, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (lines == MAP_FAILED) { err(1, "floor: mmap"); }
    close(memory);

    side = listener < 0;
    if (side == 0) {
        stream = checked(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
        close(listener);
    } else {
        const struct sockaddr_in place = loopback(address.port);
        stream = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
        checked(connect(stream, (const struct sockaddr *)&place, sizeof place), "connect");
    }
    checked(setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
}

static void await_line(line *awaited, uint64_t number) {
    // The yield comes far too late to touch a measurement. It lets two ranks on one CPU finish.
    for (unsigned spins = 1; atomic_load_explicit(&awaited->number, memory_order_acquire) != number;
         ++spins) {
        if (spins % 65536 == 0) { sched_yield(); }
    }
}

void floor_line(long count) {
    static uint64_t number;
    for (long i = 0; i < count; ++i) {
        const size_t place = ++number % LINES;
        if (side == 1) { await_line(&lines[0][place], number); }
        atomic_store_explicit(&lines[side][place].number, number, memory_order_release);
        if (side == 0) { await_line(&lines[1][place], number); }
    }
}

static size_t moved(ssize_t result) {
    if (result == 0) { errx(1, "floor: the other process is gone"); }
    return result < 0 && errno == EAGAIN ? 0 : (size_t)checked(result, "socket");
}

static void write_all(const char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        done += moved(send(stream, data + done, size - done, MSG_DONTWAIT));
    }
}

static void read_all(char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        done += moved(recv(stream, data + done, size - done, MSG_DONTWAIT));
    }
}

void floor_socket(const char *send, char *receive, size_t size, long count) {
    for (long i = 0; i < count; ++i) {
        if (side == 1) { read_all(receive, size); }
        write_all(send, size);
        if (side == 0) { read_all(receive, size); }
    }
}

void floor_copy(const char *from, char *to, size_t size, long count) {
    for (long i = 0; i < count; ++i) {
        memcpy(to, from, size);
        __asm__ volatile("" : : "r"(to) : "memory"); /* Or only the last copy would be made. */
    }
}
