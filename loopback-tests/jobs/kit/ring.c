/* Passes a short and a long message round a ring, sums the ranks, and prints who carried the ring. */
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

static void must(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

int main(void) {
    static char sent[1 << 20];
    static char received[sizeof sent];
    must(weft_init(WEFT_THREADS_SERIALIZED));
    weft_comm *world = weft_world();
    const int rank = weft_comm_rank(world);
    const int size = weft_comm_size(world);
    const int next = (rank + 1) % size;
    const int previous = (rank + size - 1) % size;

    for (size_t length = 8; length <= sizeof sent; length <<= 17) {
        weft_request *request = NULL;
        weft_status status;
        memset(sent, 'a' + rank, length);
        must(weft_isend(world, next, 7, sent, length, &request));
        must(weft_recv(world, previous, 7, received, sizeof received, &status));
        must(weft_wait(&request, NULL));
        memset(sent, 'a' + previous, length);
        if (status.size != length || status.source != previous || memcmp(sent, received, length) != 0) {
            weft_abort(1, "the message is wrong");
        }
    }

    int32_t sum = rank;
    weft_traffic traffic;
    must(weft_barrier(world, NULL));
    must(weft_allreduce(world, WEFT_IN_PLACE, &sum, 1, weft_op_builtin(WEFT_SUM, WEFT_INT32), NULL));
    must(weft_traffic_to(world, next, &traffic));
    printf("%d to %d by %s, sum %d\n", rank, next, traffic.transport, sum);
    must(weft_finalize());
    return 0;
}
