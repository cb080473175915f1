/* Passes ranks round a ring. Each prints its rank, its host, and how many sockets it holds then. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/weft.h>

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

static int count_sockets(void) {
    int count = 0;
    struct stat status;
    for (int fd = 0; fd < 1024; ++fd) { count += fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode); }
    return count;
}

int main(void) {
    check(weft_init(WEFT_THREADS_SERIALIZED));
    const int rank = weft_comm_rank(weft_world());
    const int size = weft_comm_size(weft_world());
    const int left = (rank + size - 1) % size;

    int received = -1;
    weft_request *receive = NULL;
    check(weft_irecv(weft_world(), left, 0, &received, sizeof received, &receive));
    check(weft_send(weft_world(), (rank + 1) % size, 0, &rank, sizeof rank));
    check(weft_wait(&receive, NULL));
    if (received != left) { weft_abort(1, "the message came from the wrong rank"); }

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    printf("%d %s %d\n", rank, host, count_sockets());
    return weft_finalize();
}
