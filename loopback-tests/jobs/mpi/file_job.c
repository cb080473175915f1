/* usage: file_job PATH PIECES BYTES [HINT VALUE]...
 *
 * The ranks write PIECES pieces of BYTES each in turn, sync, read them back, and close the file. Each
 * prints its first error, or else by how many KiB its peak memory grew. */
#include "scenario.h"

#include <stdio.h>
#include <sys/resource.h>

static long peak(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static int succeeds(int code) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    if (code != MPI_SUCCESS) { printf("%d: %s\n", rank, text); }
    return code == MPI_SUCCESS;
}

static void use(MPI_File file, int pieces, int bytes) {
    const int total = pieces * bytes;
    char *data = malloc(total);
    for (int i = 0; i < total; ++i) { data[i] = (char)(i % 251 + rank); }
    const long before = peak();
    MPI_Datatype own;
    MPI_Type_vector(pieces, bytes, size * bytes, MPI_BYTE, &own), MPI_Type_commit(&own);
    MPI_File_set_view(file, (MPI_Offset)rank * bytes, MPI_BYTE, own, "native", MPI_INFO_NULL);
    MPI_Type_free(&own);
    if (succeeds(MPI_File_write_all(file, data, total, MPI_BYTE, IGNORE)) &&
        succeeds(MPI_File_sync(file))) {
        memset(data, 0, total);
        CHECK(succeeds(MPI_File_read_at_all(file, 0, data, total, MPI_BYTE, IGNORE)));
        for (int i = 0; i < total; ++i) { CHECK(data[i] == (char)(i % 251 + rank)); }
        if (succeeds(MPI_File_close(&file))) { printf("%d: grew %ld\n", rank, peak() - before); }
    }
    free(data);
}

int main(int argc, char **argv) {
    MPI_Info info;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
    MPI_Info_create(&info);
    for (int i = 4; i + 1 < argc; i += 2) { MPI_Info_set(info, argv[i], argv[i + 1]); }
    if (succeeds(MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file))) {
        use(file, atoi(argv[2]), atoi(argv[3]));
    }
    MPI_Info_free(&info);
    return MPI_Finalize();
}
