/* The machine's floor: bare mechanisms between two processes of one host, with no library in the way.
 * A failed system call ends the process with a message. */
#ifndef WEFT_BENCH_FLOOR_H
#define WEFT_BENCH_FLOOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FLOOR_MEMORY_NAME "weft-floor"

typedef struct floor_address {
    int pid;
    int memory_fd;
    uint16_t port;
} floor_address;

/* The first process offers, and passes the address to the second. Then both join. */
floor_address floor_offer(void);
void floor_join(floor_address address);

/* Both call these, to make `count` round trips: of one cache line each way, or of `size` bytes through
 * a busy-polled TCP socket on loopback. */
void floor_line(long count);
void floor_socket(const char *send, char *receive, size_t size, long count);

void floor_copy(const char *from, char *to, size_t size, long count);

#ifdef __cplusplus
}
#endif

#endif
