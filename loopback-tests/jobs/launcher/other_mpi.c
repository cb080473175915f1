/* Uses what other MPIs ask of a launcher: start-up, the layout, published names, spawn and abort. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int sum_of_ranks(MPI_Comm comm) {
    int rank = 0;
    int sum = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static void show_layout(int rank) {
    MPI_Comm host;
    int neighbours = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);

    char port[MPI_MAX_PORT_NAME] = "port1";
    if (rank == 0) { MPI_Publish_name("service", MPI_INFO_NULL, port); }
    const int sum = sum_of_ranks(MPI_COMM_WORLD);
    port[0] = '\0';
    MPI_Lookup_name("service", MPI_INFO_NULL, port);
    printf("%d %d %d %s\n", rank, sum, neighbours, port);
}

static void spawn(const char *self) {
    char *arguments[] = {"a b", NULL};
    MPI_Comm children;
    MPI_Comm_spawn(self, arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    printf("parent %d\n", sum_of_ranks(children));
    MPI_Comm_disconnect(&children);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm parent;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        printf("child %d %s\n", sum_of_ranks(parent), argv[1]);
        MPI_Comm_disconnect(&parent);
    } else if (strcmp(argv[1], "spawn") == 0) {
        spawn(argv[0]);
    } else if (strcmp(argv[1], "abort") == 0) {
        if (rank == 1) { MPI_Abort(MPI_COMM_WORLD, 7); }
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        show_layout(rank);
    }
    return MPI_Finalize();
}
