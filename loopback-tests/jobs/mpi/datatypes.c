/* Datatypes and packing. */
#include "scenario.h"

#include <stddef.h>

/* Packs one `type` from the array 0, 1, 2, ..., so the result is the indices that it selects. */
static const int *selected(MPI_Datatype *type, int count, MPI_Aint extent_in_ints) {
    static int packed[64];
    int numbers[64], position = 0;
    MPI_Aint lb = 0, extent = 0;
    for (int i = 0; i < 64; ++i) { numbers[i] = i; }
    MPI_Type_commit(type);
    MPI_Pack(numbers, 1, *type, packed, sizeof packed, &position, WORLD);
    MPI_Type_get_extent(*type, &lb, &extent);
    CHECK(position == count * (int)sizeof(int) && extent == extent_in_ints * (int)sizeof(int));
    MPI_Type_free(type);
    return packed;
}

SCENARIO(datatypes, each_constructor_selects_its_elements) {
    MPI_Datatype t;
    MPI_Type_contiguous(3, MPI_INT, &t);
    CHECK_INTS(selected(&t, 3, 3), 0, 1, 2);
    MPI_Type_vector_c(2, 2, 5, MPI_INT, &t);
    CHECK_INTS(selected(&t, 4, 7), 0, 1, 5, 6);
    MPI_Type_create_hvector(3, 1, 8, MPI_INT, &t);
    CHECK_INTS(selected(&t, 3, 5), 0, 2, 4);
    MPI_Type_indexed(3, INTS(2, 0, 1), INTS(4, 40, 1), MPI_INT, &t);
    CHECK_INTS(selected(&t, 3, 5), 4, 5, 1);
    MPI_Type_create_hindexed(2, INTS(1, 1), (MPI_Aint[]){4, 0}, MPI_INT, &t);
    CHECK_INTS(selected(&t, 2, 2), 1, 0);
    MPI_Type_create_indexed_block(3, 2, INTS(9, 6, 3), MPI_INT, &t);
    CHECK_INTS(selected(&t, 6, 8), 9, 10, 6, 7, 3, 4);
    MPI_Type_create_hindexed_block_c(2, 1, (MPI_Count[]){8, 20}, MPI_INT, &t);
    CHECK_INTS(selected(&t, 2, 4), 2, 5);
    MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 2), INTS(1, 2), MPI_ORDER_C, MPI_INT, &t);
    CHECK_INTS(selected(&t, 4, 12), 6, 7, 10, 11);
    MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 2), INTS(1, 2), MPI_ORDER_FORTRAN, MPI_INT, &t);
    CHECK_INTS(selected(&t, 4, 12), 7, 8, 10, 11);
    MPI_Type_create_darray(4, 3, 2, INTS(3, 7), INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC),
                           INTS(MPI_DISTRIBUTE_DFLT_DARG, 2), INTS(2, 2), MPI_ORDER_C, MPI_INT, &t);
    CHECK_INTS(selected(&t, 3, 21), 16, 17, 20);

    MPI_Datatype wide;
    MPI_Type_create_resized(MPI_INT, 0, 12, &wide);
    MPI_Type_contiguous(3, wide, &t);
    MPI_Type_free(&wide);
    CHECK_INTS(selected(&t, 3, 9), 0, 3, 6);
}

SCENARIO(datatypes, a_struct_is_padded_and_counts_a_partial_message) {
    struct Item {
        double weight;
        char mark;
    } items[2] = {{1.5, 'a'}, {2.5, 'b'}}, got[2] = {{0, 0}, {0, 0}};
    MPI_Datatype item;
    MPI_Aint lb = 0, extent = 0;
    MPI_Type_create_struct(2, INTS(1, 1), (MPI_Aint[]){0, offsetof(struct Item, mark)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &item);
    MPI_Type_commit(&item);
    MPI_Type_get_extent(item, &lb, &extent);
    CHECK(extent == sizeof(struct Item));

    MPI_Datatype absolute;
    MPI_Aint addresses[2];
    MPI_Get_address(&items[0], &addresses[0]);
    MPI_Get_address(&items[1].weight, &addresses[1]);
    MPI_Type_create_struct(2, INTS(1, 1), addresses, (MPI_Datatype[]){item, MPI_DOUBLE}, &absolute);
    MPI_Type_commit(&absolute);
    MPI_Status status;
    int elements = 0;
    MPI_Sendrecv(MPI_BOTTOM, 1, absolute, right, 0, got, 2, item, left, 0, WORLD, &status);
    MPI_Get_elements(&status, item, &elements);
    CHECK(elements == 3 && count_of(&status, item) == MPI_UNDEFINED);
    CHECK(got[0].mark == 'a' && got[1].weight == 2.5 && got[1].mark == 0);
    MPI_Type_free(&absolute);
    MPI_Type_free(&item);
}

SCENARIO(datatypes, contents_give_back_the_constructor_and_sizes_pass_two_gigabytes) {
    MPI_Datatype type = gapped_type(), huge, old;
    int integers[3], n[4];
    MPI_Type_get_envelope(type, &n[0], &n[1], &n[2], &n[3]);
    CHECK_INTS(n, 3, 0, 1, MPI_COMBINER_VECTOR);
    MPI_Type_get_contents(type, 3, 0, 1, integers, NULL, &old);
    CHECK_INTS(integers, 2, 1, 2);
    CHECK(old == MPI_INT);

    MPI_Count count = 0, bytes = 0;
    MPI_Type_contiguous_c(1LL << 33, type, &huge);
    MPI_Type_free(&type);
    MPI_Type_get_contents_c(huge, 0, 0, 1, 1, NULL, NULL, &count, &old);
    MPI_Type_size_c(huge, &bytes);
    MPI_Type_size(huge, n);
    CHECK(count == 1LL << 33 && bytes == 1LL << 36 && n[0] == MPI_UNDEFINED);
    MPI_Type_free(&huge);
    CHECK_INTS(selected(&old, 2, 3), 0, 2);
}

SCENARIO(datatypes, fortran_types_are_found_by_size_and_precision) {
    MPI_Datatype type, again;
    int bytes = 0;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    MPI_Type_get_name(type, name, &bytes);
    CHECK(strcmp(name, "MPI_REAL8") == 0);
    MPI_Type_create_f90_integer(12, &type);
    MPI_Type_create_f90_integer(12, &again);
    MPI_Type_size(type, &bytes);
    CHECK(bytes == 8 && type == again);
}

SCENARIO(weft_only, reals_and_pairs_are_found_by_their_description) {
    MPI_Datatype type;
    int bytes = 0;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_size(type, &bytes);
    CHECK(bytes == 8);
    MPI_Type_create_f90_complex(20, 400, &type);
    MPI_Type_size(type, &bytes);
    CHECK(bytes == 32);
#if MPI_VERSION >= 5
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT, &type);
    CHECK(type == MPI_FLOAT_INT);
#endif
}

SCENARIO(datatypes, true_extents_ignore_resizing) {
    MPI_Datatype member, type;
    MPI_Status status;
    MPI_Aint lb = 0, extent = 0;
    MPI_Count n[6];
    MPI_Type_create_indexed_block(2, 1, INTS(2, 4), MPI_INT, &member);
    MPI_Type_create_resized(member, -4, 40, &type);
    MPI_Type_commit(&type);
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK(lb == 8 && extent == 12 && MPI_Aint_diff(MPI_Aint_add(lb, extent), 5) == 15);
    MPI_Type_get_extent_x(type, &n[0], &n[1]);
    MPI_Type_get_true_extent_x(type, &n[2], &n[3]);
    MPI_Type_size_x(type, &n[4]);
    CHECK(n[0] == -4 && n[1] == 40 && n[2] == 8 && n[3] == 12 && n[4] == 8);
    MPI_Status_set_elements_x(&status, MPI_INT, 1LL << 33);
    MPI_Get_elements_x(&status, MPI_INT, &n[5]);
    CHECK(n[5] == 1LL << 33);
    MPI_Type_free(&member), MPI_Type_free(&type);
}

SCENARIO(datatypes, unpacking_fills_only_the_selected_elements) {
    MPI_Datatype type = gapped_type();
    int got[6] = {0}, bytes = 0, position = 0;
    MPI_Aint external = 0;
    MPI_Pack_size(2, type, WORLD, &bytes);
    MPI_Pack_external_size("external32", 2, type, &external);
    MPI_Unpack(INTS(1, 2, 3, 4), bytes, &position, got, 2, type, WORLD);
    CHECK(position == 16 && external == 16);
    CHECK_INTS(got, 1, 0, 2, 3, 0, 4);
    MPI_Type_free(&type);
}

static int count_type_deletion(MPI_Datatype type, int key, void *value, void *state) {
    (void)type, (void)key, (void)state;
    ++*(int *)value;
    return MPI_SUCCESS;
}

SCENARIO(datatypes, a_duplicate_has_the_attributes_but_not_the_name) {
    MPI_Datatype type = gapped_type(), copy;
    char name[MPI_MAX_OBJECT_NAME];
    int key = 0, deletions = 0, found = 0, length = 0, *value = NULL;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_type_deletion, &key, NULL);
    MPI_Type_set_attr(type, key, &deletions);
    MPI_Type_set_name(type, "gapped");
    MPI_Type_dup(type, &copy);
    MPI_Type_delete_attr(type, key);
    MPI_Type_get_attr(copy, key, &value, &found);
    CHECK(found && value == &deletions && deletions == 1);
    MPI_Type_get_name(type, name, &length);
    CHECK(strcmp(name, "gapped") == 0);
    MPI_Type_get_name(copy, name, &length);
    CHECK(length == 0);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&type);
    CHECK_INTS(selected(&copy, 2, 3), 0, 2);
    CHECK(deletions == 2);
}

SCENARIO(weft_only, external32_is_big_endian_with_fixed_widths) {
    unsigned char packed[20];
    MPI_Aint position = 0;
    long number = -2;
    long double real = 1.5L;
    MPI_Pack_external("external32", &number, 1, MPI_LONG, packed, 20, &position);
    MPI_Pack_external("external32", &real, 1, MPI_LONG_DOUBLE, packed, 20, &position);
    CHECK(position == 20 &&
          memcmp(packed, "\xff\xff\xff\xfe\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0", 20) == 0);
    real = number = position = 0;
    MPI_Unpack_external("external32", packed, 20, &position, &number, 1, MPI_LONG);
    MPI_Unpack_external("external32", packed, 20, &position, &real, 1, MPI_LONG_DOUBLE);
    CHECK(number == -2 && real == 1.5L);
}
