/* Spawn, ports and service names. */
#include "scenario.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void swap_ranks_and_disconnect(MPI_Comm *inter, int expected) {
    int theirs = -1;
    MPI_Allreduce(&rank, &theirs, 1, MPI_INT, MPI_MAX, *inter);
    CHECK(theirs == expected);
    MPI_Comm_disconnect(inter);
}

SCENARIO(child, a_child_talks_to_its_parent) {
    MPI_Comm parent;
    int parents = 0;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_remote_size(parent, &parents);
    swap_ranks_and_disconnect(&parent, parents - 1);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

SCENARIO(dynamic, spawn_starts_children_or_says_why_not) {
    MPI_Comm children;
    int codes[2] = {1, 1};
    MPI_Comm_spawn(program, (char *[]){"child", NULL}, 2, MPI_INFO_NULL, 0, WORLD, &children, codes);
    CHECK_INTS(codes, MPI_SUCCESS, MPI_SUCCESS);
    swap_ranks_and_disconnect(&children, 1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_SPAWN, MPI_Comm_spawn("./absent", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD,
                                         &children, MPI_ERRCODES_IGNORE));
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

SCENARIO(dynamic, a_published_port_is_found_until_it_is_withdrawn) {
    char port[MPI_MAX_PORT_NAME];
    const char *service = "../weather/today";
    MPI_Comm inter;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        MPI_Unpublish_name(service, MPI_INFO_NULL, port);
        MPI_Close_port(port);
    } else if (rank == 1) {
        MPI_Lookup_name(service, MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    }
    if (rank < 2) { swap_ranks_and_disconnect(&inter, 1 - rank); }
    MPI_Barrier(WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_NAME, MPI_Lookup_name(service, MPI_INFO_NULL, port));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

SCENARIO(dynamic, the_ends_of_a_socket_join) {
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t length = sizeof address;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (rank == 0) {
        /* Given no name, the kernel picks an abstract one. */
        CHECK(bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)) == 0 && listen(fd, 1) == 0);
        getsockname(fd, (struct sockaddr *)&address, &length);
    }
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    MPI_Bcast(&length, sizeof length, MPI_BYTE, 0, WORLD);
    if (rank < 2) {
        MPI_Comm inter;
        const int stream = rank == 0 ? accept(fd, NULL, NULL) : dup(fd);
        CHECK(rank == 0 || connect(stream, (struct sockaddr *)&address, length) == 0);
        MPI_Comm_join(stream, &inter);
        swap_ranks_and_disconnect(&inter, 1 - rank);
        close(stream);
    }
    close(fd);
}

SCENARIO(child_by_link, a_child_runs_under_the_name_of_its_link) {
    CHECK(strstr(program, "/bin/linked") != NULL);
    a_child_talks_to_its_parent();
}

SCENARIO(dynamic, spawn_keeps_a_link_and_passes_over_a_folder) {
    char path[8192];
    MPI_Comm children;
    MPI_Info info;
    if (rank == 0) {
        CHECK(chdir(getenv("HOME")) == 0 && mkdir("bin", 0700) == 0 && mkdir("linked", 0700) == 0);
        CHECK(symlink(program, "bin/linked") == 0);
    }
    snprintf(path, sizeof path, "%s:bin", getenv("HOME"));
    MPI_Info_create(&info);
    MPI_Info_set(info, "path", path);
    MPI_Comm_spawn_multiple(2, (char *[]){"linked", program},
                            (char **[]){(char *[]){"child_by_link", NULL}, (char *[]){"child", NULL}},
                            INTS(1, 1), (MPI_Info[]){info, MPI_INFO_NULL}, 0, WORLD, &children,
                            MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    swap_ranks_and_disconnect(&children, 1);
}
