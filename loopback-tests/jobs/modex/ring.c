/* usage: ring [die RANK | abort RANK | run COMMAND]
 *
 * Passes each rank's number round a ring, and prints what arrived and how. One rank may die or abort,
 * or each may run a command. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

static void require(weft_error error) {
    if (error != WEFT_SUCCESS) {
        fprintf(stderr, "ring: %s\n", weft_error_message());
        exit(3);
    }
}

int main(int argc, char **argv) {
    require(weft_init(WEFT_THREADS_SERIALIZED));
    weft_comm *world = weft_world();
    const int rank = weft_comm_rank(world);
    const int size = weft_comm_size(world);
    if (argc > 2 && strcmp(argv[1], "die") == 0) {
        /* Nobody has talked to it, so only the last fence can notice. */
        if (rank == atoi(argv[2])) { _exit(0); }
        require(weft_finalize());
        return 0;
    }

    int heard = -1;
    weft_request *request = NULL;
    weft_traffic traffic;
    require(weft_isend(world, (rank + 1) % size, 0, &rank, sizeof rank, &request));
    require(weft_recv(world, WEFT_ANY_SOURCE, 0, &heard, sizeof heard, NULL));
    require(weft_wait(&request, NULL));
    require(weft_traffic_to(world, (rank + 1) % size, &traffic));

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    printf("rank %d of %d on %s program %d heard %d sent by %s\n", rank, size, host,
           weft_program_index(), heard, traffic.transport);
    fflush(stdout);

    if (argc > 2 && strcmp(argv[1], "run") == 0 && system(argv[2]) != 0) { return 4; }
    if (argc > 2 && strcmp(argv[1], "abort") == 0 && rank == atoi(argv[2])) {
        weft_abort(7, "giving up");
    }
    require(weft_finalize());
    return 0;
}
