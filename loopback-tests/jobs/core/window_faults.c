/* usage: window_faults SCENE   A window with a member that dies, or with many that are never touched.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

static void count_links(weft_window *window, int rank) {
    uint64_t links = 0;
    check(weft_flush(window, WEFT_ALL_RANKS));
    check(weft_counter_read(WEFT_LINKS, &links));
    printf("%d has %d links\n", rank, (int)links);
}

/* Rank 1 dies with the lock of its own memory. */
static void outlive_target(weft_window *window, int rank) {
    if (rank == 1) { check(weft_window_lock(window, 1, WEFT_LOCK_EXCLUSIVE)); }
    check(weft_barrier(weft_world(), NULL));
    if (rank == 1) {
        check(weft_recv(weft_world(), 0, 0, NULL, 0, NULL));
        raise(SIGKILL);
    }
    check(weft_send(weft_world(), 1, 0, NULL, 0));
    if (weft_window_lock(window, 1, WEFT_LOCK_SHARED) == WEFT_ERR_PEER) { puts(weft_error_message()); }
}

int main(int argc, char **argv) {
    static char memory[64];
    weft_window *window = NULL;
    check(weft_init(WEFT_THREADS_SERIALIZED));
    const int rank = weft_comm_rank(weft_world());
    check(argc > 2 && strcmp(argv[2], "allocated") == 0
              ? weft_window_allocate(weft_world(), sizeof memory, 0, &window)
              : weft_window_create(weft_world(), memory, sizeof memory, &window));
    if (strcmp(argv[1], "death") == 0) {
        outlive_target(window, rank);
        return 0;
    }
    count_links(window, rank);
    check(weft_window_free(window));
    return weft_finalize();
}
