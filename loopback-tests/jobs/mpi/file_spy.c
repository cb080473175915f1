/* Preloaded, it logs each write to a file, and plays the fault that FILE_FAULT names. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int watched = -1;

static int plays(const char *fault, int error) {
    const char *wanted = getenv("FILE_FAULT");
    if (!wanted || strcmp(wanted, fault) != 0) { return 0; }
    errno = error;
    return 1;
}

/* Every other call is interrupted, and the rest are short. */
static ssize_t stumble(long call, int fd, uintptr_t data, size_t size, off_t offset) {
    static int calls;
    if (!plays("short", EINTR)) { return syscall(call, fd, data, size, offset); }
    return ++calls % 2 ? -1 : syscall(call, fd, data, size / 2 + size % 2, offset);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) {
    watched = fd;
    if (plays("quota", EDQUOT)) { return -1; }
    if (plays("log", 0)) { printf("%s writes %zu at %ld\n", getenv("PMI_RANK"), size, (long)offset); }
    return stumble(SYS_pwrite64, fd, (uintptr_t)data, size, offset);
}

ssize_t pread(int fd, void *data, size_t size, off_t offset) {
    return fd == watched ? stumble(SYS_pread64, fd, (uintptr_t)data, size, offset)
                         : syscall(SYS_pread64, fd, (uintptr_t)data, size, offset);
}

int fsync(int fd) { return plays("sync", EIO) ? -1 : (int)syscall(SYS_fsync, fd); }

int close(int fd) {
    const int result = (int)syscall(SYS_close, fd);
    return fd == watched && plays("close", EDQUOT) ? (watched = -1) : result;
}
