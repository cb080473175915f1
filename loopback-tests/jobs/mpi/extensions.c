/* What MPI-3 removed, and what other MPIs have added. */
#include "scenario.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifndef MPICH_VERSION
SCENARIO(weft_only, removed_functions_work) {
    struct {
        int number;
        double weight;
    } item = {0};
    MPI_Aint start, places[2] = {0}, extent, lower, upper;
    MPI_Address(&item, &start);
    MPI_Address(&item.weight, &places[1]);
    places[1] -= start;
    MPI_Datatype type, strided, indexed;
    MPI_Type_struct(2, INTS(1, 1), places, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    MPI_Type_extent(type, &extent);
    CHECK(extent == sizeof item);
    MPI_Type_hvector(2, 1, 40, MPI_INT, &strided);
    MPI_Type_ub(strided, &upper);
    MPI_Type_hindexed(1, INTS(1), places + 1, MPI_INT, &indexed);
    MPI_Type_lb(indexed, &lower);
    CHECK(upper == 44 && lower == places[1]);
    MPI_Type_free(&type);
    MPI_Type_free(&strided);
    MPI_Type_free(&indexed);
}

static void ignore(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code; }

SCENARIO(weft_only, removed_handlers_work) {
    MPI_Comm comm;
    MPI_Errhandler made, found;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Errhandler_create(ignore, &made);
    MPI_Errhandler_set(comm, made);
    MPI_Errhandler_get(comm, &found);
    CHECK(found == made);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&made);
    MPI_Comm_free(&comm);
}

typedef struct {
    int value, ended;
} State;

static void end(void *state) { ++((State *)state)->ended; }

static void add_state(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *state) {
    CHECK(count == 1 && type == MPI_INT);
    *(int *)inout += *(int *)in + ((State *)state)->value;
}

static void note(MPI_Comm comm, int code, void *state) {
    CHECK(comm != MPI_COMM_NULL);
    ((State *)state)->value = code;
}
static void note_file(MPI_File file, int code, void *state) { (void)file, note(WORLD, code, state); }
static void note_win(MPI_Win win, int code, void *state) { (void)win, note(WORLD, code, state); }
static void note_session(MPI_Session session, int code, void *state) {
    (void)session, note(WORLD, code, state);
}

SCENARIO(weft_only, callbacks_get_their_state) {
    State state = {100, 0};
    MPI_Op op;
    int sum = 2;
    MPIX_Op_create_x(add_state, end, 1, &state, &op);
    MPI_Reduce_local(INTS(1), &sum, 1, MPI_INT, op);
    MPI_Op_free(&op);
    CHECK(sum == 103 && state.ended == 1);

    MPI_Comm comm;
    MPI_Errhandler handlers[4];
    MPIX_Comm_create_errhandler_x(note, end, &state, &handlers[0]);
    MPIX_File_create_errhandler_x(note_file, end, &state, &handlers[1]);
    MPIX_Win_create_errhandler_x(note_win, end, &state, &handlers[2]);
    MPIX_Session_create_errhandler_x(note_session, end, &state, &handlers[3]);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handlers[0]);
    for (int i = 0; i < 4; ++i) { MPI_Errhandler_free(&handlers[i]); }
    MPI_Comm_call_errhandler(comm, MPI_ERR_TAG);
    CHECK(state.value == MPI_ERR_TAG && state.ended == 4);
    MPI_Comm_free(&comm);
    CHECK(state.ended == 5);
}

SCENARIO(weft_only, no_gpu_is_promised) {
    CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_hip_support());
    CHECK(!MPIX_Query_rocm_support() && !MPIX_Query_ze_support());
}

SCENARIO(weft_only, a_status_survives_fortran) {
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4}, back;
    MPI_F08_status modern, again;
    MPI_Fint old[MPI_F_STATUS_SIZE];
    MPI_Status_set_elements(&status, MPI_INT, 5);
    MPI_Status_c2f08(&status, &modern);
    MPI_Status_f082f(&modern, old);
    MPI_Status_f2f08(old, &again);
    MPI_Status_f082c(&again, &back);
    CHECK(old[MPI_F_TAG] == 4 && back.MPI_SOURCE == 3 && count_of(&back, MPI_INT) == 5);
}
#endif
