/* MPI_THREAD_MULTIPLE. These also run under ThreadSanitizer. */
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

static void *talk(void *comm) {
    int is_main = 1;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int i = 0; i < 100; ++i) {
        MPI_Datatype type = gapped_type();
        MPI_Request requests[2];
        int sent[] = {i, 0, rank}, got[2], sum = 0;
        MPI_Irecv(got, 2, MPI_INT, left, 0, *(MPI_Comm *)comm, &requests[0]);
        MPI_Isend(sent, 1, type, right, 0, *(MPI_Comm *)comm, &requests[1]);
        MPI_Type_free(&type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
        CHECK(got[0] == i && got[1] == left && sum == i * size);
    }
    return NULL;
}

enum { thread_count = 3 };

static void on_threads(void *(*body)(void *)) {
    MPI_Comm comms[thread_count];
    pthread_t threads[thread_count];
    for (int i = 0; i < thread_count; ++i) { MPI_Comm_dup(WORLD, &comms[i]); }
    for (int i = 0; i < thread_count; ++i) { pthread_create(&threads[i], NULL, body, &comms[i]); }
    for (int i = 0; i < thread_count; ++i) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

SCENARIO(threads, threads_communicate_and_make_handles_at_once) { on_threads(talk); }

static void *take_steps(void *given) {
    const MPI_Comm comm = *(MPI_Comm *)given;
    MPI_Datatype type = gapped_type();
    for (int i = 0; i < 30; ++i) {
        MPI_Request requests[3];
        int passed[] = {i, -1, rank}, sums[] = {i, -1, 1}, got = -1;
        MPI_Isendrecv_replace(passed, 1, type, right, 0, left, 0, comm, &requests[0]);
        MPI_Iallreduce(MPI_IN_PLACE, sums, 1, type, MPI_SUM, comm, &requests[1]);
        MPI_Irecv(&got, 1, MPI_INT, left, 1, comm, &requests[2]);
        MPI_Bsend(&i, 1, MPI_INT, right, 1, comm);
        for (int index = 0; index != MPI_UNDEFINED;) { MPI_Waitany(3, requests, &index, IGNORE); }
        CHECK_INTS(passed, i, -1, left);
        CHECK_INTS(sums, i * size, -1, size);
        CHECK(got == i);
    }
    MPI_Type_free(&type);
    return NULL;
}

SCENARIO(threads, threads_run_each_others_steps_and_share_a_send_buffer) {
    static char space[1 << 16];
    void *detached = NULL;
    int detached_size = 0;
    MPI_Buffer_attach(space, sizeof space);
    on_threads(take_steps);
    MPI_Buffer_detach(&detached, &detached_size);
}

static void *decorate_world(void *own) {
    for (int i = 0; i < 50; ++i) {
        int key = 0, found = 0, length = 0;
        void *value = NULL;
        char text[MPI_MAX_ERROR_STRING];
        MPI_Errhandler handler;
        MPI_Info info;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
        MPI_Comm_set_attr(WORLD, key, own);
        MPI_Comm_get_attr(WORLD, key, &value, &found);
        CHECK(found && value == own);
        MPI_Comm_delete_attr(WORLD, key);
        MPI_Comm_free_keyval(&key);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_get_errhandler(WORLD, &handler);
        MPI_Errhandler_free(&handler);
        MPI_Comm_get_info(WORLD, &info);
        MPI_Comm_set_info(WORLD, info);
        MPI_Info_free(&info);
        MPI_Error_string(MPI_Send(&i, 1, MPI_INT, size, 0, WORLD), text, &length);
        CHECK(strstr(text, "in MPI_Send: dest") != NULL);
    }
    return NULL;
}

SCENARIO(threads, threads_share_attributes_hints_and_handlers) {
    on_threads(decorate_world);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* The first request is complete, and the last keeps the other thread waiting. */
static void *cancel_each(void *given) {
    MPI_Request *requests = given;
    usleep(20000);
    for (int i = 0; i < 3; ++i) { MPI_Cancel(&requests[i]); }
    return NULL;
}

SCENARIO(threads, a_thread_cancels_what_another_waits_for) {
    for (int ignoring = 0; ignoring < 2; ++ignoring) {
        MPI_Request requests[3], copies[3];
        MPI_Status statuses[3];
        pthread_t canceller;
        int got[] = {-1, -1, -1};
        MPI_Irecv(&got[0], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 1, &got[1], 1, MPI_INT, 0, 1, MPI_COMM_SELF,
                      &requests[1]);
        MPI_Irecv(&got[2], 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[2]);
        memcpy(copies, requests, sizeof copies);
        pthread_create(&canceller, NULL, cancel_each, copies);
        MPI_Waitall(3, requests, ignoring ? MPI_STATUSES_IGNORE : statuses);
        pthread_join(canceller, NULL);
        CHECK_INTS(got, rank, -1, -1);
        for (int i = 0, cancelled = 0; !ignoring && i < 3; ++i) {
            MPI_Test_cancelled(&statuses[i], &cancelled);
            CHECK(cancelled == (i > 0));
        }
    }
}
