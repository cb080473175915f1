/* Groups, communicators, topologies, attributes and info. */
#include "scenario.h"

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
    MPI_Comm_test_inter(inter, &count);
    CHECK(count == 1);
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

SCENARIO(communicators, groups_intersect_and_differ) {
    MPI_Group all, evens, others, both, only;
    int members = 0, own = 0;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, (int[][3]){{0, size - 1, 2}}, &evens);
    MPI_Group_excl(all, 1, INTS(0), &others);
    MPI_Group_intersection(evens, others, &both);
    MPI_Group_difference(evens, others, &only);
    MPI_Group_size(both, &members);
    MPI_Group_rank(only, &own);
    CHECK(members == (size - 1) / 2 && own == (rank == 0 ? 0 : MPI_UNDEFINED));
    MPI_Group_free(&all), MPI_Group_free(&evens), MPI_Group_free(&others), MPI_Group_free(&only);
    if (both != MPI_GROUP_EMPTY) { MPI_Group_free(&both); }
}

SCENARIO(weft_only, groups_alone_make_communicators) {
    MPI_Group all, first, rest, remote;
    MPI_Comm comm, inter;
    MPI_Errhandler handler;
    int result = 0;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, INTS(0), &first);
    MPI_Group_excl(all, 1, INTS(0), &rest);
    const MPI_Group ours = rank == 0 ? first : rest, theirs = rank == 0 ? rest : first;
    MPI_Comm_create_from_group(ours, "side", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(size_of(comm) == (rank == 0 ? 1 : size - 1) && handler == MPI_ERRORS_RETURN);
    MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "both", MPI_INFO_NULL, handler, &inter);
    MPI_Comm_remote_group(inter, &remote);
    MPI_Group_compare(remote, theirs, &result);
    CHECK(result == MPI_IDENT);
    MPI_Comm_free(&comm), MPI_Comm_free(&inter);
    MPI_Group_free(&all), MPI_Group_free(&first), MPI_Group_free(&rest), MPI_Group_free(&remote);
}

SCENARIO(weft_only, topologies_give_back_what_made_them) {
    MPI_Comm grid, graph;
    int dims[2], periods[2], coords[2], mapped = 0, counts[3], starts[2], edges[2];
    MPI_Cart_map(WORLD, 1, INTS(1), INTS(0), &mapped);
    CHECK(mapped == (rank == 0 ? 0 : MPI_UNDEFINED));
    MPI_Cart_create(WORLD, 2, INTS(size, 1), INTS(0, 1), 0, &grid);
    MPI_Cart_get(grid, 2, dims, periods, coords);
    CHECK(dims[0] == size && !periods[0] && periods[1] && coords[0] == rank);
    MPI_Cart_coords(grid, right, 2, coords);
    CHECK_INTS(coords, right, 0);
    MPI_Comm_free(&grid);

    MPI_Graph_map(WORLD, 2, INTS(1, 2), INTS(1, 0), &mapped);
    CHECK(mapped == (rank < 2 ? rank : MPI_UNDEFINED));
    MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 0), 0, &graph);
    if (rank < 2) {
        MPI_Graphdims_get(graph, &counts[0], &counts[1]);
        MPI_Graph_neighbors_count(graph, 1, &counts[2]);
        CHECK_INTS(counts, 2, 2, 1);
        MPI_Graph_get(graph, 2, 2, starts, edges);
        CHECK_INTS(starts, 1, 2);
        CHECK_INTS(edges, 1, 0);
        MPI_Graph_neighbors(graph, 1, 1, edges);
        CHECK(edges[0] == 0);
        MPI_Comm_free(&graph);
    }

    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, INTS(1), 1, &right, INTS(1), MPI_INFO_NULL, 0,
                                   &graph);
    MPI_Dist_graph_neighbors_count(graph, &counts[0], &counts[1], &counts[2]);
    CHECK_INTS(counts, 1, 1, 1);
    MPI_Comm_free(&graph);
}

SCENARIO(communicators, the_attribute_calls_of_mpi_1_still_work) {
    int key = 0, found = 0, *value = NULL;
    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &key, NULL);
    MPI_Attr_put(WORLD, key, &size);
    MPI_Attr_get(WORLD, key, &value, &found);
    CHECK(found && value == &size);
    MPI_Attr_delete(WORLD, key);
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    MPI_Keyval_free(&key);
    CHECK(!found && key == MPI_KEYVAL_INVALID);
}

static int asserts_no_any_tag(MPI_Comm comm) {
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    const int asserted = has_hint(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_free(&info);
    return asserted;
}

SCENARIO(weft_only, assertions_are_read_back_and_not_inherited) {
    MPI_Info info;
    MPI_Comm first, second;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(WORLD, info, &first);
    MPI_Comm_idup_with_info(first, MPI_INFO_NULL, &second, &request);
    MPI_Wait(&request, IGNORE);
    CHECK(asserts_no_any_tag(first) && !asserts_no_any_tag(second));
    MPI_Comm_set_info(second, info);
    CHECK(asserts_no_any_tag(second));
    MPI_Info_free(&info);
    MPI_Comm_free(&first), MPI_Comm_free(&second);
}
