/* Jobs that hang, each in its own way. A rank prints its number and pid when it is about to. */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weft/weft.h>

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

static void announce(int rank) {
    printf("%d %d\n", rank, getpid());
    fflush(stdout);
}

static void allreduce(void) {
    int32_t value = 0;
    check(weft_allreduce(weft_world(), WEFT_IN_PLACE, &value, 1, weft_op_builtin(WEFT_SUM, WEFT_INT32),
                         NULL));
}

static void one_computes(int rank) {
    for (int i = 0; i < 811; ++i) { allreduce(); }
    announce(rank);
    for (const time_t end = time(NULL) + 300; rank == 2 && time(NULL) < end;) {}
    allreduce();
}

static void all_receive(int rank, int size) {
    int32_t value = 0;
    for (int i = 0; i < 2 && rank == 1; ++i) {
        check(weft_send(weft_world(), 0, 6, &value, sizeof value));
    }
    announce(rank);
    check(weft_recv(weft_world(), (rank + 1) % size, 7, &value, sizeof value, NULL));
}

/* Rank 2 computes with the lock of rank 0's memory. */
static void one_holds_a_lock(int rank) {
    weft_window *window = NULL;
    check(weft_window_create(weft_world(), &rank, sizeof rank, &window));
    check(weft_window_set_name(window, "grid"));
    if (rank == 2) { check(weft_window_lock(window, 0, WEFT_LOCK_EXCLUSIVE)); }
    allreduce();
    announce(rank);
    for (const time_t end = time(NULL) + 300; rank == 2 && time(NULL) < end;) {}
    check(weft_window_lock(window, 0, WEFT_LOCK_SHARED));
}

int main(int argc, char **argv) {
    check(weft_init(WEFT_THREADS_SERIALIZED));
    const int rank = weft_comm_rank(weft_world());
    if (argc > 1 && strcmp(argv[1], "cycle") == 0) {
        all_receive(rank, weft_comm_size(weft_world()));
    } else if (argc > 1 && strcmp(argv[1], "lock") == 0) {
        one_holds_a_lock(rank);
    } else {
        one_computes(rank);
    }
    return weft_finalize();
}
