/* Failure mitigation, under weftrun --keep-going. The argument names a scenario, on at least 4 ranks.
 * Each rank that gets to the end says so. */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef MPICH
#include <mpi-ext.h>
#else /* Its header lacks these. */
int MPIX_Comm_is_revoked(MPI_Comm, int *);
int MPIX_Comm_ack_failed(MPI_Comm, int, int *);
int MPIX_Comm_iagree(MPI_Comm, int *, MPI_Request *);
#endif
#if defined MPICH || defined OPEN_MPI
int MPIX_Comm_get_failed(MPI_Comm, MPI_Group *);
int MPIX_Comm_ishrink(MPI_Comm, MPI_Comm *, MPI_Request *) __attribute__((weak));
#endif

#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
#define FAILS(call, kind) EXPECT(class_of(call) == (kind))
#define WORKS(call) FAILS(call, MPI_SUCCESS)

static int rank, size;
static char *program;

static void give_up(const char *condition, int line) {
    printf("rank %d, line %d: %s does not hold\n", rank, line, condition);
    MPI_Abort(MPI_COMM_WORLD, 4);
}

static int class_of(int code) {
    MPI_Error_class(code, &code);
    return code;
}

static int size_of(MPI_Comm comm) {
    int count = 0;
    MPI_Comm_size(comm, &count);
    return count;
}

static void expect_working(MPI_Comm comm, int members) {
    int one = 1;
    EXPECT(size_of(comm) == members);
    WORKS(MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, comm));
    EXPECT(one == members);
}

/* Frees the group. */
static void expect_only(MPI_Group group, int member) {
    int count = 0, found = -1;
    MPI_Group world;
    MPI_Group_size(group, &count);
    EXPECT(count == (member >= 0));
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, count, (int[]){0}, world, &found);
    EXPECT(found == member);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

/* Nobody dies, and the duplicate is revoked during the first collective of its family. */
static void revoking(void) {
    MPI_Comm comm, fresh;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int value = 0, flag = ~(1 << rank);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        WORKS(MPIX_Comm_is_revoked(comm, &value));
        EXPECT(!value);
        WORKS(MPIX_Comm_revoke(comm));
    } else if (rank == 1) {
        MPI_Request request;
        WORKS(MPI_Issend(&value, 1, MPI_INT, 2, 0, comm, &request));
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    } else if (rank == 2) {
        FAILS(MPI_Recv(&value, 1, MPI_INT, 3, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    } else {
        FAILS(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    }
    WORKS(MPIX_Comm_is_revoked(comm, &value));
    EXPECT(value);
    FAILS(MPI_Send(&value, 1, MPI_INT, 0, 0, comm), MPIX_ERR_REVOKED);
    FAILS(MPI_Probe(MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    FAILS(MPI_Comm_dup(comm, &fresh), MPIX_ERR_REVOKED);
    expect_working(MPI_COMM_WORLD, size);
    WORKS(MPIX_Comm_agree(comm, &flag));
    EXPECT(flag == ~((1 << size) - 1));
    WORKS(MPIX_Comm_shrink(comm, &fresh));
    expect_working(fresh, size);
}

static void acknowledging(void) {
    MPI_Comm world = MPI_COMM_WORLD, fresh;
    MPI_Group group;
    MPI_Request requests[2];
    int value = 0, flag = rank == 1 ? 6 : 3;
    if (rank == 0) { raise(SIGKILL); }
    int late = 0;
    MPI_Request wildcard;
    WORKS(MPI_Irecv(&late, 1, MPI_INT, MPI_ANY_SOURCE, 2, world, &wildcard));
    FAILS(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE),
          MPIX_ERR_PROC_FAILED);
    FAILS(MPIX_Comm_agree(world, &flag), MPIX_ERR_PROC_FAILED);
    EXPECT(flag == 2);
    WORKS(MPIX_Comm_get_failed(world, &group));
    expect_only(group, 0);
    WORKS(MPIX_Comm_failure_get_acked(world, &group));
    expect_only(group, -1);

    WORKS(rank % 2 ? MPIX_Comm_failure_ack(world) : MPIX_Comm_ack_failed(world, size, &value));
    WORKS(MPIX_Comm_ack_failed(world, 0, &value));
    EXPECT(value == 1);
    WORKS(MPIX_Comm_failure_get_acked(world, &group));
    expect_only(group, 0);
    WORKS(MPI_Sendrecv_replace(&value, 1, MPI_INT, rank % (size - 1) + 1, 1, MPI_ANY_SOURCE, 1, world,
                               MPI_STATUS_IGNORE));
    WORKS(MPI_Send(&size, 1, MPI_INT, rank % (size - 1) + 1, 2, world));
    WORKS(MPI_Wait(&wildcard, MPI_STATUS_IGNORE));
    EXPECT(late == size);
    FAILS(MPI_Barrier(world), MPIX_ERR_PROC_FAILED);

    WORKS(MPIX_Comm_iagree(world, &flag, &requests[0]));
    WORKS(MPIX_Comm_ishrink(world, &fresh, &requests[1]));
    WORKS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    WORKS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    MPI_Comm_rank(fresh, &value);
    EXPECT(value == rank - 1);
    expect_working(fresh, size - 1);
}

/* Each group gets the other's flags. */
static void between_groups(void) {
    MPI_Comm half, inter, fresh;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &inter);
    int flag = 1 << rank % 2, remote = 0;
    WORKS(MPIX_Comm_agree(inter, &flag));
    EXPECT(flag == 2 >> rank % 2);
    if (rank == 1) { raise(SIGKILL); }
    WORKS(MPIX_Comm_shrink(inter, &fresh));
    MPI_Comm_remote_size(fresh, &remote);
    EXPECT(size_of(fresh) + remote == size - 1);
    WORKS(MPI_Barrier(fresh));
}

static void join_as_equals(MPI_Comm inter, int late, int members) {
    MPI_Comm all;
    WORKS(MPI_Intercomm_merge(inter, late, &all));
    expect_working(all, members > 0 ? members : size_of(all));
    int flag = 1;
    WORKS(MPIX_Comm_agree(all, &flag));
}

static void replacing(void) {
    MPI_Comm fresh, children;
    if (rank == 0) { raise(SIGKILL); }
    WORKS(MPIX_Comm_shrink(MPI_COMM_WORLD, &fresh));
    WORKS(MPI_Comm_spawn(program, (char *[]){"replacement", NULL}, 1, MPI_INFO_NULL, 0, fresh,
                         &children, MPI_ERRCODES_IGNORE));
    join_as_equals(children, 0, size);
}

static void replacement(void) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    join_as_equals(parent, 1, 0);
}

/* Agrees over and over, until the test has killed some ranks. */
static void outliving(void) {
    MPI_Comm fresh;
    int flag = 1, rounds = 0;
    WORKS(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
    printf("rank %d is agreeing\n", rank);
    while (MPIX_Comm_agree(MPI_COMM_WORLD, &flag) == MPI_SUCCESS) { ++rounds; }
    for (MPI_Comm comm = MPI_COMM_WORLD; size_of(comm) > size / 2; comm = fresh) {
        WORKS(MPIX_Comm_shrink(comm, &fresh));
    }
    int most = rounds;
    WORKS(MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, fresh));
    EXPECT(most == rounds);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"revoking", revoking},   {"acknowledging", acknowledging}, {"between-groups", between_groups},
        {"replacing", replacing}, {"replacement", replacement},     {"outliving", outliving}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    program = argv[0];
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size = size_of(MPI_COMM_WORLD);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {
        if (strcmp(argv[1], scenarios[i].name) != 0) { continue; }
        scenarios[i].run();
        if (MPI_Finalize() == MPI_SUCCESS) { printf("rank %d has finalized\n", rank); }
    }
    return 0;
}
