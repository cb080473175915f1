/* Files. They are made in HOME. */
#include "scenario.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { scratch = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

static const char *in_home(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("HOME"), name);
    return path;
}

static MPI_File open_file(const char *path, int mode) {
    MPI_File file;
    CHECK(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Every `size`-th int is this rank's. */
static void view_own_ints(MPI_File file, const char *representation) {
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, size * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, representation,
                      MPI_INFO_NULL);
    MPI_Type_free(&spaced);
}

static void settle(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

SCENARIO(files, each_form_moves_its_own_ints) {
    MPI_File file = open_file(in_home("forms"), scratch);
    MPI_Request requests[4];
    MPI_Status status;
    int sent[20], got[20] = {0};
    for (int i = 0; i < 20; ++i) { sent[i] = 100 * rank + i; }
    view_own_ints(file, "native");
    MPI_File_write(file, sent, 2, MPI_INT, IGNORE);
    MPI_File_write_all(file, sent + 2, 2, MPI_INT, IGNORE);
    MPI_File_write_all_begin(file, sent + 4, 2, MPI_INT),
        MPI_File_write_all_end(file, sent + 4, IGNORE);
    MPI_File_iwrite(file, sent + 6, 2, MPI_INT, &requests[0]);
    MPI_File_iwrite_all(file, sent + 8, 2, MPI_INT, &requests[1]);
    MPI_File_iwrite_at(file, 10, sent + 10, 2, MPI_INT, &requests[2]);
    MPI_File_iwrite_at_all(file, 12, sent + 12, 2, MPI_INT, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_File_write_at(file, 14, sent + 14, 2, MPI_INT, IGNORE);
    MPI_File_write_at_all(file, 16, sent + 16, 2, MPI_INT, IGNORE);
    MPI_File_write_at_all_begin(file, 18, sent + 18, 2, MPI_INT);
    MPI_File_write_at_all_end(file, sent + 18, &status);
    CHECK(count_of(&status, MPI_INT) == 2);
    settle(file);

    MPI_Offset position = 0, offset = 0;
    MPI_File_get_position(file, &position);
    MPI_File_get_byte_offset(file, position, &offset);
    CHECK(position == 10 && offset == (10 * size + rank) * (MPI_Offset)sizeof(int));
    MPI_File_seek(file, -20, MPI_SEEK_END);
    MPI_File_read(file, got, 2, MPI_INT, IGNORE);
    MPI_File_read_all(file, got + 2, 2, MPI_INT, IGNORE);
    MPI_File_read_all_begin(file, got + 4, 2, MPI_INT), MPI_File_read_all_end(file, got + 4, IGNORE);
    MPI_File_iread(file, got + 6, 2, MPI_INT, &requests[0]);
    MPI_File_iread_all(file, got + 8, 2, MPI_INT, &requests[1]);
    MPI_File_iread_at(file, 10, got + 10, 2, MPI_INT, &requests[2]);
    MPI_File_iread_at_all(file, 12, got + 12, 2, MPI_INT, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_File_read_at(file, 14, got + 14, 2, MPI_INT, IGNORE);
    MPI_File_read_at_all_begin(file, 16, got + 16, 2, MPI_INT),
        MPI_File_read_at_all_end(file, got + 16, IGNORE);
    int past_the_end[9] = {0};
    MPI_File_read_at_all(file, 18, past_the_end, 9, MPI_INT, &status);
    CHECK(count_of(&status, MPI_INT) == 2 && memcmp(sent, got, 18 * sizeof(int)) == 0);
    CHECK_INTS(past_the_end, sent[18], sent[19], 0);
    MPI_File_close(&file);
}

SCENARIO(files, the_shared_pointer_gives_each_int_once) {
    MPI_File file = open_file(in_home("shared"), scratch);
    MPI_Request request;
    MPI_Offset position = 0;
    int got[4] = {0};
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, IGNORE);
    MPI_File_iwrite_shared(file, &rank, 1, MPI_INT, &request), MPI_Wait(&request, IGNORE);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORE);
    MPI_File_write_ordered_begin(file, &left, 1, MPI_INT),
        MPI_File_write_ordered_end(file, &left, IGNORE);
    settle(file);
    MPI_File_get_position_shared(file, &position);
    CHECK(position == 4 * size);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
    MPI_File_read_shared(file, got, 1, MPI_INT, IGNORE);
    MPI_File_iread_shared(file, got + 1, 1, MPI_INT, &request), MPI_Wait(&request, IGNORE);
    MPI_File_read_ordered(file, got + 2, 1, MPI_INT, IGNORE);
    MPI_File_read_ordered_begin(file, got + 3, 1, MPI_INT),
        MPI_File_read_ordered_end(file, got + 3, IGNORE);
    got[0] += got[1];
    MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(got[0] == size * (size - 1) && got[2] == rank && got[3] == left);
    MPI_File_close(&file);
}

SCENARIO(files, a_file_tells_of_itself) {
    MPI_File file = open_file(in_home("facts"), MPI_MODE_CREATE | MPI_MODE_WRONLY);
    const MPI_Offset far = (MPI_Offset)5 << 30;
    MPI_Offset bytes = 0;
    MPI_Group group;
    MPI_Info info;
    MPI_Datatype etype, filetype;
    char representation[MPI_MAX_DATAREP_STRING];
    int number = 0;
    MPI_File_preallocate(file, 100);
    MPI_File_get_size(file, &bytes);
    CHECK(bytes == 100);
    MPI_File_get_amode(file, &number);
    CHECK(number == (MPI_MODE_CREATE | MPI_MODE_WRONLY));
    MPI_File_get_group(file, &group), MPI_Group_size(group, &number), MPI_Group_free(&group);
    CHECK(number == size);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "65536"), MPI_Info_set(info, "no_such_hint", "1");
    MPI_File_set_info(file, info), MPI_Info_free(&info);
    MPI_File_get_info(file, &info);
    CHECK(has_hint(info, "cb_buffer_size", "65536"));
    MPI_Info_free(&info);
    MPI_File_set_size(file, far);
    MPI_File_close(&file);

    char prefixed[4200];
    snprintf(prefixed, sizeof prefixed, "ufs:%s", in_home("facts"));
    file = open_file(prefixed, MPI_MODE_RDWR | MPI_MODE_APPEND);
    MPI_File_get_position_shared(file, &bytes);
    CHECK(bytes == far);
    MPI_Barrier(WORLD);
    MPI_File_write_ordered_c(file, &rank, 1, MPI_INT, IGNORE);
    settle(file);
    MPI_File_set_view(file, far, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_get_view(file, &bytes, &etype, &filetype, representation);
    MPI_File_read_at_c(file, right, &number, 1, MPI_INT, IGNORE);
    CHECK(bytes == far && etype == MPI_INT && strcmp(representation, "native") == 0 && number == right);
    MPI_File_close(&file);
    if (rank == 0) { CHECK(MPI_File_delete(prefixed, MPI_INFO_NULL) == MPI_SUCCESS); }
}

SCENARIO(files_on_weft, atomic_writes_of_many_pieces_do_not_mix) {
    enum { pieces = 500 };
    MPI_File file = open_file(in_home("atomic"), scratch);
    MPI_Datatype gapped = gapped_type();
    int data[pieces], atomic = 0;
    MPI_File_set_view(file, 0, MPI_INT, gapped, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1), MPI_File_get_atomicity(file, &atomic);
    for (int round = 0; round < 10; ++round) {
        for (int i = 0; i < pieces; ++i) { data[i] = rank; }
        MPI_File_write_at(file, 0, data, pieces, MPI_INT, IGNORE);
        MPI_File_read_at(file, 0, data, pieces, MPI_INT, IGNORE);
        CHECK(atomic && memcmp(data, data + 1, sizeof data - sizeof *data) == 0);
    }
    MPI_Type_free(&gapped);
    MPI_File_close(&file);
}

SCENARIO(files_on_weft, external32_scales_a_view_of_longs) {
    MPI_File file = open_file(in_home("external"), scratch);
    MPI_Datatype column;
    MPI_Aint extent = 0;
    long sent[] = {-2 - rank, 0x01020304}, got[2] = {0};
    unsigned char stored[4];
    MPI_Type_vector(2, 1, size, MPI_LONG, &column), MPI_Type_commit(&column);
    MPI_File_set_view(file, 4 * (MPI_Offset)rank, MPI_LONG, column, "external32", MPI_INFO_NULL);
    MPI_File_get_type_extent(file, column, &extent);
    MPI_File_write_all(file, sent, 2, MPI_LONG, IGNORE);
    MPI_File_read_at_all(file, 0, got, 2, MPI_LONG, IGNORE);
    CHECK(extent == 4 * (MPI_Aint)(size + 1) && got[0] == sent[0] && got[1] == sent[1]);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "internal", MPI_INFO_NULL);
    MPI_File_read_at(file, 4 * (MPI_Offset)(size + right), stored, 4, MPI_BYTE, IGNORE);
    CHECK(memcmp(stored, "\1\2\3\4", 4) == 0);
    MPI_Type_free(&column);
    MPI_File_close(&file);
}

static int narrow(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset first,
                  void *state) {
    for (int i = 0; i < count; ++i) {
        ((char *)bytes)[i] = (char)(((int *)ints)[first + i] + *(int *)state);
    }
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int widen(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset first, void *state) {
    for (int i = 0; i < count; ++i) { ((int *)ints)[first + i] = ((char *)bytes)[i] - *(int *)state; }
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)type, (void)state, *extent = 1;
    return MPI_SUCCESS;
}

SCENARIO(files_on_weft, a_registered_representation_converts) {
    static int bias = 'a';
    MPI_File file = open_file(in_home("registered"), scratch);
    MPI_Offset bytes = 0;
    MPI_Status status;
    int got[3] = {0};
    CHECK(MPI_Register_datarep("letters", widen, narrow, one_byte, &bias) == MPI_SUCCESS);
    RAISES(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("letters", widen, narrow, one_byte, &bias));
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "letters", MPI_INFO_NULL);
    MPI_File_write_ordered(file, INTS(rank, 7), 2, MPI_INT, IGNORE);
    settle(file);
    MPI_File_get_size(file, &bytes);
    MPI_File_read_at(file, bytes - 2, got, 3, MPI_INT, &status);
    CHECK(bytes == 2 * (MPI_Offset)size && count_of(&status, MPI_INT) == 2);
    CHECK_INTS(got, size - 1, 7, 0);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    RAISES(MPI_ERR_CONVERSION, MPI_File_write(file, got, 1, MPI_FLOAT, IGNORE));
    MPI_File_close(&file);
}

static int handled;

static void note_error(MPI_File *file, int *code, ...) { (void)file, handled = *code; }

SCENARIO(files_on_weft, failures_name_the_path_and_the_reason) {
    MPI_File file;
    MPI_Errhandler handler;
    RAISES(MPI_ERR_NO_SUCH_FILE,
           MPI_File_open(WORLD, in_home("absent"), MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK(says(MPI_ERR_NO_SUCH_FILE, "/absent: No such file") && file == MPI_FILE_NULL);
    RAISES(MPI_ERR_BAD_FILE, MPI_File_open(WORLD, in_home(""), MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_AMODE, MPI_File_open(WORLD, in_home("x"), MPI_MODE_CREATE, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_NOT_SAME,
           MPI_File_open(WORLD, "x", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_FILE_EXISTS,
           MPI_File_open(WORLD, "/dev/null", scratch | MPI_MODE_EXCL, MPI_INFO_NULL, &file));
    if (geteuid() != 0) {
        RAISES(MPI_ERR_ACCESS,
               MPI_File_open(WORLD, "/etc/passwd", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    }

    file = open_file("/dev/full", MPI_MODE_WRONLY);
    MPI_File_create_errhandler(note_error, &handler);
    MPI_File_set_errhandler(file, handler), MPI_Errhandler_free(&handler);
    MPI_File_call_errhandler(file, MPI_ERR_OTHER);
    CHECK(handled == MPI_ERR_OTHER);
    RAISES(MPI_ERR_ACCESS, MPI_File_read(file, &handled, 1, MPI_INT, IGNORE));
    // One aggregator holds the data of all.
    MPI_Request request;
    view_own_ints(file, "native");
    RAISES(MPI_ERR_NO_SPACE, MPI_File_write_all(file, INTS(1, 2, 3), 3, MPI_INT, IGNORE));
    CHECK(says(MPI_ERR_NO_SPACE, "on rank 0, cannot write /dev/full: No space left"));
    MPI_File_iwrite(file, &rank, 1, MPI_INT, &request);
    RAISES(MPI_ERR_NO_SPACE, MPI_Wait(&request, IGNORE));
    CHECK(handled == MPI_ERR_NO_SPACE && MPI_File_close(&file) == MPI_SUCCESS);
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
}

SCENARIO(passive, a_collective_write_ends_while_all_compute) {
    enum { count = 1 << 20 };
    MPI_File file = open_file(in_home("background"), scratch);
    MPI_Request request;
    struct stat facts = {0};
    int *data = calloc(count, sizeof *data);
    view_own_ints(file, "native");
    MPI_File_iwrite_all(file, data, count, MPI_INT, &request);
    for (int waited = 0; facts.st_size < (off_t)sizeof *data * count * size; ++waited) {
        CHECK(waited < patience_ms && stat(in_home("background"), &facts) == 0);
        usleep(1000);
    }
    MPI_Wait(&request, IGNORE);
    MPI_File_close(&file);
    free(data);
}
