/* Passes a token round a ring of ranks, and then adds up a number from each.
 *
 *     cc ring.c $(pkg-config --cflags --libs weft) -o ring && weftrun -n 4 ./ring */
#include <stdio.h>
#include <weft/weft.h>

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

int main(void) {
    check(weft_init(WEFT_THREADS_SERIALIZED));
    weft_comm *world = weft_world();
    const int rank = weft_comm_rank(world);
    const int size = weft_comm_size(world);
    const int next = (rank + 1) % size;
    const int previous = (rank + size - 1) % size;

    /* Rank 0 posts its receive first, so that the ring also closes when it is the only rank. */
    int hops = 0;
    weft_request *arrival = NULL;
    check(weft_irecv(world, previous, 0, &hops, sizeof hops, &arrival));
    if (rank != 0) { check(weft_wait(&arrival, NULL)); }
    const int token = rank == 0 ? 1 : hops + 1;
    check(weft_send(world, next, 0, &token, sizeof token));
    if (rank == 0) { check(weft_wait(&arrival, NULL)); }

    int32_t sum = rank + 1;
    check(weft_allreduce(world, WEFT_IN_PLACE, &sum, 1, weft_op_builtin(WEFT_SUM, WEFT_INT32), NULL));

    if (rank == 0) {
        weft_traffic traffic;
        check(weft_traffic_to(world, next, &traffic));
        printf("ring: the token made %d hops over %s\n", hops, traffic.transport);
        printf("allreduce: the numbers from 1 to %d add up to %d\n", size, sum);
    }
    check(weft_finalize());
    return 0;
}
