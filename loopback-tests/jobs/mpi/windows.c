/* One-sided communication. Most scenarios run on each kind of window. */
#include "scenario.h"

#include <stdint.h>

enum { slots = 64 };
enum Flavor { created, allocated, dynamic, flavors };

/* Each member has `slots` ints, all -1 at first. */
typedef struct {
    MPI_Win win;
    int *own;
    enum Flavor flavor;
    MPI_Aint bases[16];
} Window;

static Window open_window(enum Flavor flavor) {
    Window window = {.flavor = flavor};
    const MPI_Aint bytes = slots * sizeof(int);
    if (flavor == allocated) {
        MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &window.own, &window.win);
    } else if (flavor == created) {
        window.own = malloc(bytes);
        MPI_Win_create(window.own, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &window.win);
    } else {
        window.own = malloc(bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.win);
        MPI_Win_attach(window.win, window.own, bytes);
    }
    memset(window.own, 0xff, bytes);
    const MPI_Aint base = (MPI_Aint)window.own;
    CHECK(size <= 16);
    MPI_Allgather(&base, 1, MPI_AINT, window.bases, 1, MPI_AINT, WORLD);
    return window;
}

static void close_window(Window *window) {
    MPI_Barrier(WORLD);
    if (window->flavor == dynamic) { MPI_Win_detach(window->win, window->own); }
    MPI_Win_free(&window->win);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavor != allocated) { free(window->own); }
}

static MPI_Aint at(const Window *window, int target, int slot) {
    return window->flavor == dynamic ? window->bases[target] + slot * (MPI_Aint)sizeof(int) : slot;
}

#define ON_EACH_WINDOW(suite, name)                                                                    \
    static void name##_on(const Window *w);                                                            \
    SCENARIO(suite, name) {                                                                            \
        for (enum Flavor flavor = created; flavor < flavors; ++flavor) {                               \
            Window window = open_window(flavor);                                                       \
            name##_on(&window);                                                                        \
            close_window(&window);                                                                     \
        }                                                                                              \
    }                                                                                                  \
    static void name##_on(const Window *w)

ON_EACH_WINDOW(windows, fences_order_puts_and_gets) {
    int got[2] = {0};
    const int sent[] = {rank, 7};
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
    MPI_Put(sent, 2, MPI_INT, right, at(w, right, 1), 2, MPI_INT, w->win);
    MPI_Put(sent, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, w->win);
    MPI_Win_fence(0, w->win);
    CHECK_INTS(w->own, -1, left, 7, -1);
    MPI_Get(got, 2, MPI_INT, right, at(w, right, 0), 2, MPI_INT, w->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    CHECK_INTS(got, -1, rank);
}

ON_EACH_WINDOW(windows, both_ends_take_derived_datatypes) {
    MPI_Datatype gapped = gapped_type(), column;
    MPI_Type_vector(4, 1, 4, MPI_INT, &column);
    MPI_Type_commit(&column);
    int sent[] = {1, 0, 2, 3, 0, 4}, old[6] = {0}, got[4] = {0};
    MPI_Win_fence(0, w->win);
    MPI_Put(sent, 2, gapped, right, at(w, right, 0), 1, column, w->win);
    MPI_Win_fence(0, w->win);
    MPI_Get_accumulate(sent, 2, gapped, old, 2, gapped, right, at(w, right, 0), 1, column, MPI_PROD,
                       w->win);
    MPI_Type_free(&gapped);
    MPI_Win_fence(0, w->win);
    MPI_Get(got, 4, MPI_INT, right, at(w, right, 0), 1, column, w->win);
    MPI_Win_fence(0, w->win);
    CHECK_INTS(old, 1, 0, 2, 3, 0, 4);
    CHECK_INTS(got, 1, 4, 9, 16);
    CHECK_INTS(w->own, 1, -1, -1, -1, 4, -1);
    MPI_Type_free(&column);
}

ON_EACH_WINDOW(windows, posts_pair_with_starts) {
    MPI_Group all, origin, target;
    MPI_Win_get_group(w->win, &all);
    MPI_Group_incl(all, 1, &left, &origin);
    MPI_Group_incl(all, 1, &right, &target);
    for (int round = 0, done = 0; round < 4; ++round) {
        w->own[0] = 100 * round;
        MPI_Win_post(origin, 0, w->win);
        MPI_Win_start(target, 0, w->win);
        MPI_Accumulate(&rank, 1, MPI_INT, right, at(w, right, 0), 1, MPI_INT, MPI_SUM, w->win);
        MPI_Win_complete(w->win);
        if (round % 2 == 0) { MPI_Win_wait(w->win); }
        for (done = round % 2 == 0; !done;) { MPI_Win_test(w->win, &done); }
        CHECK(w->own[0] == 100 * round + left);
    }
    MPI_Group_free(&all), MPI_Group_free(&origin), MPI_Group_free(&target);
}

ON_EACH_WINDOW(windows, an_exclusive_lock_loses_no_update) {
    for (int round = 0, value = 0; round < 50; ++round) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        MPI_Get(&value, 1, MPI_INT, 0, at(w, 0, 3), 1, MPI_INT, w->win);
        MPI_Win_flush_local(0, w->win);
        ++value;
        MPI_Put(&value, 1, MPI_INT, 0, at(w, 0, 3), 1, MPI_INT, w->win);
        MPI_Win_unlock(0, w->win);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, w->win);
    CHECK(w->own[3] == (rank == 0 ? 50 * size - 1 : -1));
    MPI_Win_unlock(rank, w->win);
}

ON_EACH_WINDOW(windows, requests_complete_accesses) {
    MPI_Request requests[2];
    int got[2] = {0};
    const int five = 5;
    MPI_Win_lock_all(0, w->win);
    MPI_Rput(&rank, 1, MPI_INT, right, at(w, right, 0), 1, MPI_INT, w->win, &requests[0]);
    MPI_Raccumulate(&five, 1, MPI_INT, right, at(w, right, 1), 1, MPI_INT, MPI_REPLACE, w->win,
                    &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush_all(w->win);
    MPI_Rget(&got[0], 1, MPI_INT, right, at(w, right, 0), 1, MPI_INT, w->win, &requests[0]);
    MPI_Rget_accumulate(NULL, 0, MPI_INT, &got[1], 1, MPI_INT, right, at(w, right, 1), 1, MPI_INT,
                        MPI_NO_OP, w->win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_INTS(got, rank, 5);
    MPI_Win_flush_local_all(w->win);
    MPI_Win_unlock_all(w->win);
}

ON_EACH_WINDOW(windows, pairs_keep_the_highest_and_its_rank) {
    typedef struct {
        double value;
        int rank;
    } Pair;
    Pair *own = (Pair *)w->own;
    const Pair sent[] = {{rank, rank}, {-rank, rank}};
    own[0] = own[1] = (Pair){-99, -1};
    MPI_Win_fence(0, w->win);
    MPI_Accumulate(sent, 2, MPI_DOUBLE_INT, 0, at(w, 0, 0), 2, MPI_DOUBLE_INT, MPI_MAXLOC, w->win);
    MPI_Win_fence(0, w->win);
    CHECK(rank != 0 || (own[0].rank == size - 1 && own[0].value == size - 1 && own[1].rank == 0));
}

/* Sums, swaps and exclusive-ors each own some bits of one int, and would undo each other in a race. */
ON_EACH_WINDOW(windows_on_weft, different_atomics_are_atomic_with_each_other) {
    enum { rounds = 100, by_swap = 1 << 12, flag = 1 << 30 };
    const int one = 1, toggle = flag;
    const MPI_Aint place = at(w, 0, 0);
    w->own[0] = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
    for (int round = 0, seen = 0; round < rounds; ++round) {
        MPI_Accumulate(&toggle, 1, MPI_INT, 0, place, 1, MPI_INT, MPI_BXOR, w->win);
        MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, place, MPI_SUM, w->win);
        MPI_Win_flush(0, w->win);
        for (int expected = ~seen; expected != seen;) {
            expected = seen;
            const int wanted = expected + by_swap;
            MPI_Compare_and_swap(&wanted, &expected, &seen, MPI_INT, 0, place, w->win);
            MPI_Win_flush(0, w->win);
        }
    }
    MPI_Barrier(WORLD);
    MPI_Win_sync(w->win);
    CHECK(rank != 0 || w->own[0] == rounds * size * (1 + by_swap));
    MPI_Win_unlock_all(w->win);
}

/* Readers that overlap for ever would starve a writer, unless they queue behind it. */
ON_EACH_WINDOW(windows_on_weft, readers_do_not_starve_a_writer) {
    const int stop = 1;
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        MPI_Put(&stop, 1, MPI_INT, 1, at(w, 1, 0), 1, MPI_INT, w->win);
        MPI_Win_unlock(1, w->win);
    }
    for (int seen = 0; seen != stop;) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
        for (int i = 0; i < 20; ++i) {
            MPI_Get(&seen, 1, MPI_INT, 1, at(w, 1, 0), 1, MPI_INT, w->win);
            MPI_Win_flush(1, w->win);
        }
        MPI_Win_unlock(1, w->win);
    }
}

ON_EACH_WINDOW(windows_on_weft, a_bad_access_touches_nothing) {
    const int sent[] = {1, 2, 3};
    MPI_Datatype gapped = gapped_type();
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_RMA_SYNC, MPI_Put(sent, 3, MPI_INT, 1, at(w, 1, 0), 3, MPI_INT, w->win));
    CHECK(says(MPI_ERR_RMA_SYNC, "12 bytes at offset") && says(MPI_ERR_RMA_SYNC, "of target 1"));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_unlock(right, w->win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_flush(right, w->win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_complete(w->win));
    RAISES(MPI_ERR_LOCKTYPE, MPI_Win_lock(-5, right, 0, w->win));

    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, w->win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Put(sent, 1, MPI_INT, 0, at(w, 0, 0), 1, MPI_INT, w->win));
    RAISES(MPI_ERR_RANK, MPI_Put(sent, 1, MPI_INT, size, 0, 1, MPI_INT, w->win));
    RAISES(MPI_ERR_TRUNCATE, MPI_Put(sent, 2, MPI_INT, 1, at(w, 1, 0), 1, MPI_INT, w->win));
    RAISES(MPI_ERR_OP, MPI_Accumulate(sent, 1, MPI_INT, 1, at(w, 1, 0), 1, MPI_INT, MPI_NO_OP, w->win));
    // Only the target of a dynamic window knows, and answers the flush.
    int code = MPI_Put(sent, 2, MPI_INT, 1, at(w, 1, slots - 2), 1, gapped, w->win);
    if (code == MPI_SUCCESS) { code = MPI_Win_flush(1, w->win); }
    CHECK(code == MPI_ERR_RMA_RANGE && says(code, "bytes at offset") && says(code, "of target 1"));
    CHECK(MPI_Win_unlock(1, w->win) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
    for (int slot = 0; slot < slots; ++slot) { CHECK(w->own[slot] == -1); }
    MPI_Type_free(&gapped);
}

SCENARIO(windows_on_weft, detached_memory_is_out_of_reach) {
    Window window = open_window(dynamic);
    int got = 5;
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_RMA_ATTACH, MPI_Win_attach(window.win, window.own + 1, 4));
    MPI_Win_detach(window.win, window.own);
    MPI_Win_fence(0, window.win);
    MPI_Get(&got, 1, MPI_INT, right, at(&window, right, 0), 1, MPI_INT, window.win);
    RAISES(MPI_ERR_RMA_RANGE, MPI_Win_fence(0, window.win));
    CHECK(got == 5 && says(MPI_ERR_RMA_RANGE, "not attached"));
    close_window(&window);
}

SCENARIO(windows_on_weft, an_allocation_is_aligned_as_asked) {
    MPI_Info info;
    MPI_Win win;
    int *own = NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "1048576");
    MPI_Win_allocate(sizeof *own, 1, info, WORLD, &own, &win);
    CHECK((uintptr_t)own % 1048576 == 0);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Win_fence(0, win);
    CHECK(*own == left);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

SCENARIO(windows, a_host_shares_one_array) {
    MPI_Comm host;
    MPI_Win win;
    int *own = NULL, *first = NULL, unit = 0, place = 0, count = 0;
    MPI_Aint bytes = 0;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_size(host, &count);
    MPI_Win_allocate_shared(sizeof *own, sizeof *own, MPI_INFO_NULL, host, &own, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK(first + place == own && bytes == sizeof *own && unit == sizeof *own);
    MPI_Win_fence(0, win);
    *own = place * place;
    MPI_Win_fence(0, win);
    for (int i = 0; i < count; ++i) { CHECK(first[i] == i * i); }
    MPI_Win_free(&win);
    MPI_Comm_free(&host);
}

static int deleted, handled;

static int note_deletion(MPI_Win win, int key, void *value, void *state) {
    (void)win, (void)key, (void)state;
    deleted += *(int *)value;
    return MPI_SUCCESS;
}

static void note_window_error(MPI_Win *win, int *code, ...) { (void)win, handled = *code; }

ON_EACH_WINDOW(windows, a_window_has_attributes_hints_a_name_and_a_handler) {
    static int one = 1;
    int key = 0, found = 0, length = 0, *value = NULL;
    MPI_Win_get_attr(w->win, MPI_WIN_CREATE_FLAVOR, &value, &found);
    CHECK(found && *value == INTS(MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                  MPI_WIN_FLAVOR_DYNAMIC)[w->flavor]);
    MPI_Win_get_attr(w->win, MPI_WIN_MODEL, &value, &found);
    CHECK(found && *value == MPI_WIN_UNIFIED);
    MPI_Win_get_attr(w->win, MPI_WIN_BASE, &value, &found);
    CHECK(found && value == (w->flavor == dynamic ? MPI_BOTTOM : w->own));

    deleted = 0;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &key, NULL);
    MPI_Win_set_attr(w->win, key, &one);
    MPI_Win_delete_attr(w->win, key);
    MPI_Win_free_keyval(&key);
    CHECK(deleted == 1);

    char name[MPI_MAX_OBJECT_NAME];
    MPI_Win_set_name(w->win, "halo");
    MPI_Win_get_name(w->win, name, &length);
    CHECK(length == 4 && strcmp(name, "halo") == 0);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ops", "same_op");
    MPI_Win_set_info(w->win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(w->win, &info);
    CHECK(has_hint(info, "accumulate_ops", "same_op") && has_hint(info, "no_locks", "false"));
    MPI_Info_free(&info);

    MPI_Errhandler handler, current;
    MPI_Win_create_errhandler(note_window_error, &handler);
    MPI_Win_set_errhandler(w->win, handler);
    MPI_Win_get_errhandler(w->win, &current);
    MPI_Win_call_errhandler(w->win, MPI_ERR_OTHER);
    CHECK(current == handler && handled == MPI_ERR_OTHER);
    MPI_Errhandler_free(&handler), MPI_Errhandler_free(&current);
}

ON_EACH_WINDOW(passive, a_target_need_not_call) {
    int old = 0;
    if (rank == 1) { compute_until_told(); }
    if (rank != 0) { return; }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
    MPI_Put(&size, 1, MPI_INT, 1, at(w, 1, 1), 1, MPI_INT, w->win);
    MPI_Fetch_and_op(&size, &old, MPI_INT, 1, at(w, 1, 0), MPI_SUM, w->win);
    MPI_Win_unlock(1, w->win);
    CHECK(old == -1);
    tell_peer();
}
