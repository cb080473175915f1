/* Groups, communicators, topologies, attributes, info, and other jobs. */
#include "scenario.h"

#include <sys/socket.h>
#include <unistd.h>

static int size_of(MPI_Comm comm) {
    int members = 0;
    MPI_Comm_size(comm, &members);
    return members;
}

SCENARIO(communicators, groups_combine_in_order_and_become_communicators) {
    MPI_Group all, last, rest, rotated;
    int result = 0, translated[2];
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, INTS(size - 1), &last);
    MPI_Group_range_excl(all, 1, (int[][3]){{size - 1, size - 1, 1}}, &rest);
    MPI_Group_union(last, rest, &rotated);
    MPI_Group_compare(all, rotated, &result);
    CHECK(result == MPI_SIMILAR);
    MPI_Group_translate_ranks(all, 2, INTS(0, size - 1), last, translated);
    CHECK_INTS(translated, MPI_UNDEFINED, 0);

    MPI_Comm comm;
    MPI_Comm_create(WORLD, rest, &comm);
    CHECK(rank == size - 1 ? comm == MPI_COMM_NULL : size_of(comm) == size - 1);
    if (comm != MPI_COMM_NULL) { MPI_Comm_free(&comm); }
    MPI_Comm_create_group(WORLD, rotated, 5, &comm);
    MPI_Comm_rank(comm, &result);
    CHECK(result == right);
    MPI_Comm_free(&comm);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Comm_compare(WORLD, comm, &result);
    CHECK(result == MPI_CONGRUENT);
    MPI_Comm_free(&comm);
    MPI_Group_free(&all), MPI_Group_free(&last), MPI_Group_free(&rest), MPI_Group_free(&rotated);
}

SCENARIO(communicators, intercommunicators_swap_results_and_merge) {
    MPI_Comm half, inter, merged;
    int remote = 0, count = 0, odd = rank % 2, value = rank + 40;
    MPI_Comm_split(WORLD, odd, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !odd, 7, &inter);
    MPI_Comm_remote_size(inter, &remote);
    MPI_Allreduce(INTS(1), &count, 1, MPI_INT, MPI_SUM, inter);
    CHECK(count == remote && remote == size - size_of(half));
    MPI_Bcast(&value, 1, MPI_INT, odd ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter);
    CHECK(value == (odd ? 40 : rank + 40));
    MPI_Intercomm_merge(inter, !odd, &merged);
    MPI_Comm_rank(merged, &value);
    CHECK(value == rank / 2 + (odd ? 0 : size / 2));
    MPI_Comm_free(&merged), MPI_Comm_free(&inter), MPI_Comm_free(&half);
}

SCENARIO(communicators, grids_and_graphs_know_their_neighbors) {
    int dims[] = {0, 5, 0, 0}, source = 0, dest = 0, weights[2], kind = 0;
    MPI_Dims_create(360, 4, dims);
    CHECK_INTS(dims, 6, 5, 4, 3);

    MPI_Comm grid, row, graph;
    MPI_Cart_create(WORLD, 2, INTS(1, size), INTS(1, 0), 0, &grid);
    MPI_Cart_shift(grid, 1, 1, &source, &dest);
    CHECK(source == (rank == 0 ? MPI_PROC_NULL : left) && dest == (right == 0 ? MPI_PROC_NULL : right));
    MPI_Cart_rank(grid, INTS(-3, 1), &dest);
    MPI_Cart_sub(grid, INTS(1, 0), &row);
    CHECK(dest == 1 && size_of(row) == 1);
    MPI_Comm_free(&row), MPI_Comm_free(&grid);

    MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 0), 0, &graph);
    CHECK((graph == MPI_COMM_NULL) == (rank >= 2));
    if (rank < 2) {
        MPI_Neighbor_allgather(&rank, 1, MPI_INT, &source, 1, MPI_INT, graph);
        CHECK(source == 1 - rank);
        MPI_Comm_free(&graph);
    }

    /* Each rank describes an edge that is not its own. */
    MPI_Dist_graph_create(WORLD, 1, &right, INTS(1), INTS((right + 1) % size), INTS(right + 10),
                          MPI_INFO_NULL, 0, &graph);
    MPI_Topo_test(graph, &kind);
    MPI_Dist_graph_neighbors(graph, 1, &source, &weights[0], 1, &dest, &weights[1]);
    CHECK(kind == MPI_DIST_GRAPH && source == left && dest == right);
    CHECK_INTS(weights, left + 10, rank + 10);
    MPI_Comm_free(&graph);
}

static int count_deletion(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)state;
    ++*(int *)value;
    return MPI_Comm_free_keyval(&key); /* Again, which is harmless while the key is in use. */
}

SCENARIO(communicators, attributes_follow_duplicates_and_outlive_their_key) {
    int key = 0, deletions = 0, found = 0, *value = NULL;
    MPI_Comm first, second;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, NULL);
    MPI_Comm_set_attr(first, key, &deletions);
    MPI_Comm_idup(first, &second, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_get_attr(second, key, &value, &found);
    CHECK(found && value == &deletions);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&first), MPI_Comm_free(&second);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, &found);
    CHECK(deletions == 2 && found && *value >= 32767);
}

SCENARIO(communicators, info_and_names_keep_their_text) {
    MPI_Info info, copy;
    char text[MPI_MAX_OBJECT_NAME];
    int length = 3, found = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "old");
    MPI_Info_set(info, "key", "value");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "key");
    MPI_Info_get_string(copy, "key", &length, text, &found);
    CHECK(found && length == 6 && strcmp(text, "va") == 0);
    MPI_Info_get_nkeys(info, &length);
    CHECK(length == 0);
    MPI_Info_free(&info), MPI_Info_free(&copy);
    MPI_Comm_set_name(MPI_COMM_SELF, "alone");
    MPI_Comm_get_name(MPI_COMM_SELF, text, &length);
    CHECK(length == 5 && strcmp(text, "alone") == 0);
}

#if MPI_VERSION >= 5
SCENARIO(communicators, handles_survive_conversion_to_integers) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm && MPI_Type_toint(MPI_INT) == 0x209);
    MPI_Comm_free(&comm);
}
#endif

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
