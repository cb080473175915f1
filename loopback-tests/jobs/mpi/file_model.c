/* Seeded views and memory types, against a serial model of the file. Each int of the file belongs to
 * one rank or to none, and every rank draws the same numbers, so each knows what the whole file must
 * hold. */
#include "scenario.h"

#include <stdio.h>

enum {
    longest_tile = 600,
    most_tiles = 12,
    most_ints = longest_tile * (most_tiles + 1),
    untouched = -1
};

static unsigned seed;

static int draw(int below) { return rand_r(&seed) % below; }

typedef struct {
    int length;
    int owners[longest_tile]; /* `size` for a hole. */
} Tile;

static Tile draw_tile(void) {
    Tile tile = {.length = 1 + draw(longest_tile)};
    const int regular = draw(2), longest_run = 1 + draw(40), parties = size + draw(2);
    for (int at = 0, turn = 0; at < tile.length; ++turn) {
        const int owner = regular ? turn % parties : draw(parties);
        for (int run = regular ? longest_run : 1 + draw(longest_run); run > 0 && at < tile.length;
             --run) {
            tile.owners[at++] = owner;
        }
    }
    return tile;
}

static MPI_Datatype own_part(const Tile *tile) {
    int starts[longest_tile], lengths[longest_tile], runs = 0;
    for (int at = 0; at < tile->length; ++at) {
        if (tile->owners[at] != rank) { continue; }
        if (at == 0 || tile->owners[at - 1] != rank) { starts[runs] = at, lengths[runs++] = 0; }
        ++lengths[runs - 1];
    }
    MPI_Datatype listed, whole;
    MPI_Type_indexed(runs, lengths, starts, MPI_INT, &listed);
    MPI_Type_create_resized(listed, 0, tile->length * (MPI_Aint)sizeof(int), &whole);
    MPI_Type_free(&listed), MPI_Type_commit(&whole);
    return whole;
}

static MPI_Info draw_hints(void) {
    const char *const choices[] = {"automatic", "enable", "disable"};
    MPI_Info info;
    char text[16];
    MPI_Info_create(&info);
    snprintf(text, sizeof text, "%d", 100 + draw(9000)), MPI_Info_set(info, "cb_buffer_size", text);
    snprintf(text, sizeof text, "%d", 1 + draw(size)), MPI_Info_set(info, "cb_nodes", text);
    snprintf(text, sizeof text, "%d", draw(2) * draw(3000)), MPI_Info_set(info, "striping_unit", text);
    MPI_Info_set(info, "romio_cb_write", choices[draw(3)]),
        MPI_Info_set(info, "romio_cb_read", choices[draw(3)]);
    return info;
}

static void transfer(MPI_File file, int writing, int first, int *data, int count, int spacing) {
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Status status;
    MPI_Type_create_resized(MPI_INT, 0, spacing * (MPI_Aint)sizeof(int), &spaced),
        MPI_Type_commit(&spaced);
    const int form = draw(3);
    if (form == 0 && writing) { MPI_File_write_at(file, first, data, count, spaced, &status); }
    if (form == 0 && !writing) { MPI_File_read_at(file, first, data, count, spaced, &status); }
    if (form == 1 && writing) { MPI_File_write_at_all(file, first, data, count, spaced, &status); }
    if (form == 1 && !writing) { MPI_File_read_at_all(file, first, data, count, spaced, &status); }
    if (form == 2 && writing) { MPI_File_iwrite_at_all(file, first, data, count, spaced, &request); }
    if (form == 2 && !writing) { MPI_File_iread_at_all(file, first, data, count, spaced, &request); }
    MPI_Type_free(&spaced);
    if (form == 2) { MPI_Wait(&request, &status); }
    CHECK(count_of(&status, MPI_INT) == count);
}

/* Each rank writes its ints among those from `begin` to `end`, and reads them back. */
static void play_round(MPI_File file, int *model, int round) {
    static int data[3 * most_ints], back[3 * most_ints];
    const Tile tile = draw_tile();
    const int start = draw(longest_tile), end = draw(most_tiles * tile.length), begin = draw(end + 1);
    const int out_spacing = 1 + draw(2) * draw(3), in_spacing = 1 + draw(2) * draw(3);
    int first = 0, count = 0;
    for (int at = 0; at < end; ++at) {
        const int owner = tile.owners[at % tile.length], value = round * most_ints + at;
        if (at >= begin && owner < size) { model[start + at] = value; }
        if (owner == rank && at >= begin) { data[out_spacing * count++] = value; }
        first += owner == rank && at < begin;
    }
    MPI_Datatype filetype = own_part(&tile);
    MPI_Info info = draw_hints();
    MPI_File_set_view(file, start * (MPI_Offset)sizeof(int), MPI_INT, filetype, "native", info);
    MPI_Type_free(&filetype), MPI_Info_free(&info);
    transfer(file, 1, first, data, count, out_spacing);
    memset(back, 0xff, sizeof back);
    transfer(file, 0, first, back, count, in_spacing);
    for (int i = 0; i <= count * in_spacing; ++i) {
        const int is_data = i % in_spacing == 0 && i < count * in_spacing;
        CHECK(back[i] == (is_data ? data[i / in_spacing * out_spacing] : untouched));
    }
}

SCENARIO(files_on_weft, random_views_agree_with_a_serial_model) {
    static int model[most_ints], stored[most_ints];
    char path[4096];
    MPI_File file;
    snprintf(path, sizeof path, "%s/model", getenv("HOME"));
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_size(file, sizeof model);
    seed = 1;
    for (int round = 1; round <= 150; ++round) {
        play_round(file, model, round);
        MPI_Barrier(WORLD);
        FILE *plain = fopen(path, "rb");
        CHECK(fread(stored, sizeof stored, 1, plain) == 1 && memcmp(stored, model, sizeof model) == 0);
        fclose(plain);
    }
    MPI_File_close(&file);
}
