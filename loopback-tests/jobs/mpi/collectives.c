/* Each collective in every form, on contiguous and on gapped data. */
#include "scenario.h"

enum { most_ranks = 8, gap = -1 };
enum Form { blocking, nonblocking, persistent, large_count, forms };

/* An element is two ints, side by side or with a gap between them. */
static enum Form form;
static MPI_Datatype element;
static int width;
static int out[3 * 3 * most_ranks], in[3 * 3 * most_ranks];

static void put(int *array, int i, int value) {
    array[i * width] = value;
    array[i * width + width - 1] = 2 * value;
}

static int holds(const int *array, int i, int value) {
    const int *at = array + i * width;
    return at[0] == value && at[width - 1] == 2 * value && (width == 2 || at[1] == gap);
}

static void finish(MPI_Request *request) {
    if (form == persistent) { MPI_Start(request); }
    MPI_Wait(request, IGNORE);
    if (form == persistent) { MPI_Request_free(request); }
}

/* The arrays of the v forms have other types in the large-count form, so those use this. */
#define CALL_V(Name, Iname, ...)                                                                       \
    do {                                                                                               \
        MPI_Request request = MPI_REQUEST_NULL;                                                        \
        form == nonblocking  ? MPI_##Iname(__VA_ARGS__, &request)                                      \
        : form == persistent ? MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request)                 \
                             : MPI_##Name(__VA_ARGS__);                                                \
        finish(&request);                                                                              \
    } while (0)

#define CALL(Name, Iname, ...)                                                                         \
    if (form == large_count) {                                                                         \
        MPI_##Name##_c(__VA_ARGS__);                                                                   \
    } else                                                                                             \
        CALL_V(Name, Iname, __VA_ARGS__)

static void reset(void) {
    memset(in, gap, sizeof in);
    memset(out, gap, sizeof out);
    for (int i = 0; i < 3 * size; ++i) { put(out, i, 100 * rank + i); }
}

static void in_every_form(void (*test)(void)) {
    CHECK(size <= most_ranks);
    for (width = 2; width <= 3; ++width) {
        MPI_Type_vector(2, 1, width - 1, MPI_INT, &element);
        MPI_Type_commit(&element);
        for (form = blocking; form < forms; ++form) {
            reset();
            test();
        }
        MPI_Type_free(&element);
    }
}

static void rooted(void) {
    const int root = size - 1;
    CALL(Gather, Igather, out, 1, element, in, 1, element, root, WORLD);
    for (int i = 0; rank == root && i < size; ++i) { CHECK(holds(in, i, 100 * i)); }
    CALL(Scatter, Iscatter, out, 1, element, rank == root ? MPI_IN_PLACE : in, 1, element, root, WORLD);
    CHECK(rank == root || holds(in, 0, 100 * root + rank));
    CALL(Bcast, Ibcast, out, 2, element, root, WORLD);
    CHECK(holds(out, 1, 100 * root + 1) && holds(out, 2, 100 * rank + 2));
}

static void all_to_all(void) {
    CALL(Allgather, Iallgather, out, 1, element, in, 1, element, WORLD);
    for (int i = 0; i < size; ++i) { CHECK(holds(in, i, 100 * i)); }
    CALL(Alltoall, Ialltoall, out, 1, element, in, 1, element, WORLD);
    CALL(Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 1, element, WORLD);
    for (int i = 0; i < size; ++i) {
        CHECK(holds(in, i, 100 * i + rank) && holds(out, i, 100 * i + rank));
    }
}

/* Parts lie in reverse order, with holes. */
static void displaced(void) {
    int ones[most_ranks], at[most_ranks], bytes[most_ranks];
    MPI_Datatype types[most_ranks];
    for (int i = 0; i < size; ++i) {
        ones[i] = 1, types[i] = element;
        at[i] = 2 * (size - 1 - i), bytes[i] = at[i] * width * (int)sizeof(int);
    }
    CALL_V(Gatherv, Igatherv, out, 1, element, in, ones, at, element, 0, WORLD);
    for (int i = 0; rank == 0 && i < size; ++i) { CHECK(holds(in, at[i], 100 * i)); }
    CALL_V(Scatterv, Iscatterv, out, ones, at, element, in, 1, element, 1, WORLD);
    CHECK(holds(in, 0, 100 + at[rank]));
    CALL_V(Alltoallv, Ialltoallv, out, ones, at, element, in, ones, at, element, WORLD);
    for (int i = 0; i < size; ++i) {
        CHECK(holds(in, at[i], 100 * i + at[rank]) && in[(at[i] + 1) * width] == gap);
    }
    CALL_V(Alltoallw, Ialltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, ones, bytes, types, WORLD);
    for (int i = 0; i < size; ++i) { CHECK(holds(in, at[i], 100 * rank + at[i])); }
    CALL_V(Allgatherv, Iallgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, ones, at, element, WORLD);
    for (int i = 0; i < size; ++i) { CHECK(holds(out, at[i], 100 * i + at[i])); }
}

/* Associative but not commutative: the operand of the lower rank wins. */
static void keep_first(void *lower, void *higher, int *count, MPI_Datatype *type) {
    CHECK(*type == element);
    for (int i = 0; i < *count; ++i) { put(higher, i, ((int *)lower)[i * width]); }
}

static void reductions(void) {
    int ones[most_ranks] = {1, 1, 1, 1, 1, 1, 1, 1};
    MPI_Op first;
    MPI_Op_create(keep_first, 0, &first);
    CALL(Reduce, Ireduce, out, in, 2, element, first, 1, WORLD);
    CHECK(rank != 1 || holds(in, 1, 1));
    CALL(Scan, Iscan, out, in, 3, element, first, WORLD);
    CHECK(holds(in, 2, 2));
    CALL(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, element, first, WORLD);
    CHECK(holds(in, 1, 2 * rank + 1));
    CALL_V(Reduce_scatter, Ireduce_scatter, out, in, ones, element, first, WORLD);
    CHECK(holds(in, 0, rank));
    reset();
    CALL(Exscan, Iexscan, out, in, 2, element, first, WORLD);
    CHECK(rank == 0 || holds(in, 1, 1));
    CALL(Allreduce, Iallreduce, MPI_IN_PLACE, out, 2, element, first, WORLD);
    CHECK(holds(out, 1, 1) && holds(out, 2, 100 * rank + 2));
    MPI_Op_free(&first);
}

static void neighbors(void) {
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &size, INTS(1), 0, &ring);
    CALL(Neighbor_allgather, Ineighbor_allgather, out, 1, element, in, 1, element, ring);
    CHECK(holds(in, 0, 100 * left) && holds(in, 1, 100 * right));
    CALL(Neighbor_alltoall, Ineighbor_alltoall, out, 1, element, in, 1, element, ring);
    CHECK(holds(in, 0, 100 * left + 1) && holds(in, 1, 100 * right));
    CALL_V(Neighbor_allgatherv, Ineighbor_allgatherv, out, 1, element, in, INTS(1, 1), INTS(3, 2),
           element, ring);
    CHECK(holds(in, 3, 100 * left) && holds(in, 2, 100 * right));
    CALL_V(Neighbor_alltoallv, Ineighbor_alltoallv, out, INTS(1, 1), INTS(4, 5), element, in,
           INTS(1, 1), INTS(0, 1), element, ring);
    CHECK(holds(in, 0, 100 * left + 5) && holds(in, 1, 100 * right + 4));
    const MPI_Aint bytes[] = {0, width * (MPI_Aint)sizeof(int)};
    const MPI_Datatype types[] = {element, element};
    const int ones[] = {1, 1};
    CALL_V(Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, bytes, types, in, ones, bytes, types,
           ring);
    CHECK(holds(in, 0, 100 * left + 1) && holds(in, 1, 100 * right));
    MPI_Comm_free(&ring);
}

SCENARIO(collectives, rooted_collectives_move_each_part) { in_every_form(rooted); }
SCENARIO(collectives, all_to_all_collectives_move_each_part) { in_every_form(all_to_all); }
SCENARIO(collectives, displacements_leave_holes_alone) { in_every_form(displaced); }
SCENARIO(collectives, user_operations_apply_in_rank_order) { in_every_form(reductions); }
SCENARIO(weft_only, neighbors_are_told_apart_even_when_they_are_one_rank) { in_every_form(neighbors); }

SCENARIO(collectives, predefined_operations_cover_pairs_with_padding) {
    for (form = blocking; form < forms; ++form) {
        struct {
            double value;
            int index;
        } mine[2] = {{rank, rank}, {-rank, rank}}, best[2];
        long sum = 0, one = rank + 1;
        CALL(Allreduce, Iallreduce, mine, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
        CALL(Allreduce, Iallreduce, &one, &sum, 1, MPI_LONG, MPI_SUM, WORLD);
        CHECK(best[0].index == size - 1 && best[1].index == 0 && sum == size * (size + 1) / 2);
    }
    int inout[] = {6, 1};
    MPI_Reduce_local(INTS(3, 1), inout, 2, MPI_INT, MPI_BXOR);
    CHECK_INTS(inout, 5, 0);
}

/* Such a communicator changes to shared memory after some use, which all must reckon alike. */
SCENARIO(collectives, a_new_communicator_gathers_very_unequal_blocks) {
    enum { longest = 20000, shortest = 100 };
    static char mine[longest], all[longest + most_ranks * shortest];
    int counts[most_ranks], places[most_ranks];
    for (int i = 0; i < size; ++i) {
        counts[i] = i == 0 ? longest : shortest;
        places[i] = i == 0 ? 0 : places[i - 1] + counts[i - 1];
    }
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    for (int turn = 0; turn < 20; ++turn) {
        memset(mine, rank + turn, sizeof mine);
        MPI_Allgatherv(mine, counts[rank], MPI_CHAR, all, counts, places, MPI_CHAR, comm);
        for (int i = 0; i < size; ++i) { CHECK(all[places[i] + counts[i] - 1] == i + turn); }
    }
    MPI_Comm_free(&comm);
}

SCENARIO(weft_only, persistent_collectives_start_in_any_order) {
    int sum = 0, first = rank;
    MPI_Request requests[2];
    MPI_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[rank % 2]);
    MPI_Bcast_init(&first, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[1 - rank % 2]);
    for (int round = 0; round < 2; ++round) {
        sum = 0, first = rank + round;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(sum == size * size && first == round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

SCENARIO(weft_only, sixteen_byte_integers_carry_into_their_upper_half) {
    __extension__ __int128 value = 1ULL << 63, sum = 0;
    MPI_Datatype type;
    MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 16, &type);
    MPI_Allreduce(&value, &sum, 1, type, MPI_SUM, WORLD);
    CHECK(sum == value * size);
}

static void barrier(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    int came = 0;
    if (rank == 0) { MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD); }
    if (rank == 1) { MPI_Irecv(NULL, 0, MPI_INT, 0, 0, WORLD, &request); }
    CALL_V(Barrier, Ibarrier, WORLD);
    MPI_Test(&request, &came, IGNORE);
    CHECK(came);
}

SCENARIO(weft_only, a_barrier_ends_after_what_came_before_it) { in_every_form(barrier); }

static void short_parts(void) {
    char sent[3 * most_ranks], got[8 * most_ranks];
    memset(sent, 'a' + rank, sizeof sent);
    for (int collective = 0; collective < 3; ++collective) {
        memset(got, '.', sizeof got);
        switch (collective) {
        case 0: CALL(Gather, Igather, sent, 3, MPI_CHAR, got, 8, MPI_CHAR, 1, WORLD); break;
        case 1: CALL(Allgather, Iallgather, sent, 3, MPI_CHAR, got, 8, MPI_CHAR, WORLD); break;
        default: CALL(Alltoall, Ialltoall, sent, 3, MPI_CHAR, got, 8, MPI_CHAR, WORLD);
        }
        for (int i = 0; (collective > 0 || rank == 1) && i < 8 * size; ++i) {
            CHECK(got[i] == (i % 8 < 3 ? 'a' + i / 8 : '.'));
        }
    }
}

SCENARIO(weft_only, parts_shorter_than_their_places_go_to_the_start_of_each) {
    in_every_form(short_parts);
}

/* It is MPI_IN_PLACE in the standard ABI, but in MPICH's it is an address like any other. */
static void empty_at_one(void) {
    void *one = (void *)1;
    int zeros[most_ranks] = {0}, counts[most_ranks] = {1};
    if (one == MPI_IN_PLACE) { return; }
    CALL(Bcast, Ibcast, one, 0, MPI_INT, 0, WORLD);
    CALL(Gather, Igather, one, 0, MPI_INT, one, 0, MPI_INT, 0, WORLD);
    CALL(Scatter, Iscatter, one, 0, MPI_INT, one, 0, MPI_INT, 0, WORLD);
    CALL(Alltoall, Ialltoall, one, 0, MPI_INT, one, 0, MPI_INT, WORLD);
    CALL(Reduce, Ireduce, one, one, 0, MPI_INT, MPI_SUM, 0, WORLD);
    CALL_V(Gatherv, Igatherv, rank == 0 ? &size : one, rank == 0, MPI_INT, in, counts, zeros, MPI_INT,
           0, WORLD);
    CHECK(rank != 0 || in[0] == size);

    /* Taken for in place, this would send what lies in the receive buffer. */
    int sends[most_ranks] = {0, rank == 0}, receives[most_ranks] = {rank == 1};
    CALL_V(Alltoallv, Ialltoallv, rank == 0 ? &size : one, sends, zeros, MPI_INT, in + 1, receives,
           zeros, MPI_INT, WORLD);
    CHECK(in[1] == (rank == 1 ? size : gap));
}

SCENARIO(weft_only, an_empty_buffer_may_have_any_address) { in_every_form(empty_at_one); }

struct Padded {
    int before[500], value, after[500];
};

static void assign_larger(void *lower, void *higher, int *count, MPI_Datatype *type) {
    const struct Padded *a = lower;
    struct Padded *b = higher;
    (void)type;
    for (int i = 0; i < *count; ++i) { b[i] = a[i].value > b[i].value ? a[i] : b[i]; }
}

SCENARIO(weft_only, a_user_operation_may_assign_whole_elements_of_a_resized_type) {
    enum { count = 200 };
    struct Padded *mine = calloc(count, sizeof *mine), *best = calloc(count, sizeof *best);
    MPI_Datatype member, padded;
    MPI_Op larger;
    int commutative = 0;
    MPI_Type_create_indexed_block(1, 1, INTS(500), MPI_INT, &member);
    MPI_Type_create_resized(member, 0, sizeof *mine, &padded);
    MPI_Type_commit(&padded);
    MPI_Op_create(assign_larger, 1, &larger);
    MPI_Op_commutative(larger, &commutative);
    CHECK(commutative);
    for (int i = 0; i < count; ++i) { mine[i].value = i + rank; }
    for (int length = 1; length <= count; length += count - 1) {
        MPI_Allreduce(mine, best, length, padded, larger, WORLD);
        for (int i = 0; i < length; ++i) { CHECK(best[i].value == i + size - 1); }
    }
    MPI_Op_free(&larger);
    MPI_Type_free(&member), MPI_Type_free(&padded);
    free(mine), free(best);
}
