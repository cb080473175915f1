/* The file cases of `compare`. The ranks write or read one file in $TMPDIR collectively, each in a
 * block of its own or in runs that they take in turn. Nothing is synced, so this times the library and
 * the page cache. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mpi_cases.h"

static MPI_File file;

static void write_all(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        MPI_File_write_at_all(file, 0, outgoing, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void read_all(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        MPI_File_read_at_all(file, 0, incoming, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* The file is written once, so that no case pays for its pages. */
static void open_in_runs(int run, int count) {
    char path[4096];
    int process = getpid();
    MPI_Bcast(&process, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "%s/compare-%d", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", process);
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    expect(MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_Datatype own;
    MPI_Type_vector((count + run - 1) / run, run, run * ranks, MPI_DOUBLE, &own);
    MPI_Type_commit(&own);
    MPI_File_set_view(file, (MPI_Offset)sizeof(double) * run * rank, MPI_DOUBLE, own, "native",
                      MPI_INFO_NULL);
    MPI_Type_free(&own);
    write_all(count, 1);
}

static void open_block(int count) { open_in_runs(count, count); }
static void open_4k(int count) { open_in_runs(4096 / sizeof(double), count); }
static void open_40(int count) { open_in_runs(40 / sizeof(double), count); }

static void check_read(int count) {
    expect_from(rank, incoming, 0, count);
    MPI_File_close(&file);
}

static void check_write(int count) {
    read_all(count, 1);
    check_read(count);
}

const Case file_cases[] = {
    {"write-block", write_all, check_write, 1, open_block, 1},
    {"write-runs-of-4K", write_all, check_write, 1, open_4k, 1},
    {"write-runs-of-40", write_all, check_write, 1, open_40, 1},
    {"read-block", read_all, check_read, 1, open_block, 1},
    {"read-runs-of-4K", read_all, check_read, 1, open_4k, 1},
    {"read-runs-of-40", read_all, check_read, 1, open_40, 1},
    {0},
};
