/* Uses MPI and finalizes it while the process exits. It is built as a program, and as a library that
 * exits_host.c loads. The argument says which handler does the work. */
#define _GNU_SOURCE
#include <mpi.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { count = 1000, bait_count = 64, bait_size = 4000 };

static const char *moment = "";
static MPI_Datatype vector;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s\n", what);
        _exit(99);
    }
}

static void pass_vector(MPI_Comm comm) {
    int rank = 0, size = 0, sent[2 * count], got[count];
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int i = 0; i < 2 * count; ++i) { sent[i] = i; }
    MPI_Sendrecv(sent, 1, vector, (rank + 1) % size, 0, got, count, MPI_INT, (rank + size - 1) % size,
                 0, comm, MPI_STATUS_IGNORE);
    require(got[count - 1] == 2 * (count - 1), "the vector did not arrive");
}

/* Touches each part of the library that keeps something from one call to the next. */
static void use_mpi(void) {
    MPI_Comm comm;
    MPI_Datatype kind;
    MPI_Request request;
    char text[MPI_MAX_ERROR_STRING];
    int size = 0, sum = 0, length = 0, error_class = 0;
    void *memory = NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    pass_vector(comm);
    MPI_Comm_size(comm, &size);
    MPI_Iallreduce(&size, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(sum == size * size, "the sum is wrong");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Error_string(MPI_Send(&sum, 1, MPI_INT, size, 0, comm), text, &length);
    require(strstr(text, "MPI_ERR_RANK") != NULL, "the error has no text");
    MPI_Add_error_class(&error_class);
    MPI_Type_create_f90_integer(9, &kind);
    MPI_Alloc_mem(100, MPI_INFO_ENV, &memory);
    MPI_Free_mem(memory);
    MPI_Comm_free(&comm);
}

/* The bait takes the place of whatever the library has just freed, and shows a write to it. */
static void finish_at(const char *now) {
    static const char zeros[bait_size];
    char *bait[bait_count];
    if (strcmp(moment, now) != 0) { return; }
    for (int i = 0; i < bait_count; ++i) { bait[i] = calloc(1, bait_size); }
    use_mpi();
    MPI_Type_free(&vector);
    MPI_Finalize();
    for (int i = 0; i < bait_count; ++i) {
        require(memcmp(bait[i], zeros, bait_size) == 0, "the heap was overwritten");
        free(bait[i]);
    }
    printf("finalized\n");
}

static void first_handler(void) { finish_at("handler-before-init"); }
static void middle_handler(void) { finish_at("handler-before-use"); }
static void last_handler(void) { finish_at("handler-after-use"); }
__attribute__((destructor)) static void destructor(void) { finish_at("destructor"); }

static atomic_int rounds;

static void *stay_inside(void *unused) {
    while (rounds < 1 << 30) {
        pass_vector(MPI_COMM_SELF);
        ++rounds;
    }
    return unused;
}

/* Runs after the library's own handlers, and sees that the other thread still gets on. */
static void outlast_thread(void) {
    for (const int seen = rounds; rounds < seen + 100;) { usleep(1000); }
    printf("outlasted\n");
}

int enter(const char *when) {
    const int threaded = strncmp(when, "thread", 6) == 0;
    int provided = 0;
    moment = when;
    atexit(threaded ? outlast_thread : first_handler);
    if (strcmp(when, "thread-multiple") == 0) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    } else if (threaded) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    } else {
        MPI_Init(NULL, NULL);
    }
    atexit(middle_handler);
    MPI_Type_vector(count, 1, 2, MPI_INT, &vector);
    MPI_Type_commit(&vector);
    use_mpi();
    atexit(last_handler);
    if (threaded) {
        pthread_t thread;
        pthread_create(&thread, NULL, stay_inside, NULL);
        while (rounds == 0) { usleep(1000); }
    }
    return 0;
}

int main(int argc, char **argv) { return enter(argv[argc - 1]); }
