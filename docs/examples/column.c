/* Sends a column of a matrix, which is not contiguous, through packing callbacks. */
#include <stdio.h>
#include <weft/weft.h>

enum { ROWS = 1000, COLUMNS = 8 };

static double matrix[ROWS][COLUMNS];
static double received[ROWS];

/* `top` is the column's first element. A piece may begin or end in the middle of an element. */
static void pack_column(void *top, uint64_t offset, void *piece, size_t size) {
    for (size_t i = 0; i < size; ++i) {
        const uint64_t row = (offset + i) / sizeof(double);
        const uint64_t byte = (offset + i) % sizeof(double);
        ((char *)piece)[i] = ((const char *)top)[row * sizeof matrix[0] + byte];
    }
}

static void check(weft_error error) {
    if (error != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
}

int main(void) {
    check(weft_init(WEFT_THREADS_SERIALIZED));
    weft_comm *world = weft_world();
    const int rank = weft_comm_rank(world);
    const int next = (rank + 1) % weft_comm_size(world);
    for (int row = 0; row < ROWS; ++row) { matrix[row][3] = row + rank / 10.0; }

    /* The receiver need not know how the sender keeps its data. */
    const weft_packer column = {.pack = pack_column};
    weft_request *send = NULL;
    weft_status status;
    check(weft_isend_packed(world, next, 0, &column, &matrix[0][3], sizeof received, &send));
    check(weft_recv(world, WEFT_ANY_SOURCE, 0, received, sizeof received, &status));
    check(weft_wait(&send, NULL));

    if (rank == 0) { printf("rank %d's column ends with %.1f\n", status.source, received[ROWS - 1]); }
    check(weft_finalize());
    return 0;
}
