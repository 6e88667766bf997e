/* Decoding a datatype gives back its constructor's arguments, in the arrays that the standard names. */
// ranks: 1
#include "check.h"

/* The expected text lists the integers, the addresses and the large counts, with "|" between the arrays. */
static void expect(MPI_Datatype type, int combiner, const char *expected, int types) {
    MPI_Count n[4], large[16];
    MPI_Aint addresses[16];
    MPI_Datatype olds[4];
    int integers[16], actual;
    char text[200] = "", *end = text;
    MPI_Type_get_envelope_c(type, n, n + 1, n + 2, n + 3, &actual);
    CHECK_EQ(actual, combiner);
    CHECK_EQ(n[3], types);
    MPI_Type_get_contents_c(type, n[0], n[1], n[2], n[3], integers, addresses, large, olds);
    for (int array = 0; array < 3; array++) {
        for (int i = 0; i < n[array]; i++)
            end += sprintf(end, "%lld ", (long long)(array == 0 ? integers[i] : array == 1 ? addresses[i] : large[i]));
        if (array < 2) end += sprintf(end, "| ");
    }
    end[-1] = 0;
    if (strcmp(text, expected)) FAIL("contents are \"%s\", not \"%s\"", text, expected);
    for (int i = 0; i < types; i++) CHECK(olds[i] == MPI_INT);

    int plain[3], error = n[2] ? MPI_ERR_TYPE : MPI_SUCCESS;
    CHECK_ERROR(MPI_Type_get_envelope(type, plain, plain + 1, plain + 2, &actual), error);
    CHECK_ERROR(MPI_Type_get_contents(type, 16, 16, 4, integers, addresses, olds), error);
    if (!error) CHECK(plain[0] == n[0] && plain[1] == n[1] && plain[2] == types);
    CHECK_ERROR(MPI_Type_free(&type), types ? MPI_SUCCESS : MPI_ERR_TYPE);
}

static void constructors(void) {
    MPI_Datatype t, ints[] = {MPI_INT, MPI_INT};
    int a[] = {8, 9}, b[] = {2, 3}, c[] = {4, 5};
    MPI_Aint bytes[] = {40, 80};
    MPI_Count big_a[] = {8, 9}, big_b[] = {2, 3}, big_c[] = {4, 5};
    MPI_Type_dup(MPI_INT, &t), expect(t, MPI_COMBINER_DUP, "| |", 1);
    MPI_Type_contiguous(3, MPI_INT, &t), expect(t, MPI_COMBINER_CONTIGUOUS, "3 | |", 1);
    MPI_Type_contiguous_c(5000000000, MPI_INT, &t), expect(t, MPI_COMBINER_CONTIGUOUS, "| | 5000000000", 1);
    MPI_Type_vector(1, 2, -3, MPI_INT, &t), expect(t, MPI_COMBINER_VECTOR, "1 2 -3 | |", 1);
    MPI_Type_create_hvector(1, 2, 3, MPI_INT, &t), expect(t, MPI_COMBINER_HVECTOR, "1 2 | 3 |", 1);
    MPI_Type_create_hvector_c(1, 2, 3, MPI_INT, &t), expect(t, MPI_COMBINER_HVECTOR, "| | 1 2 3", 1);
    MPI_Type_indexed(2, b, a, MPI_INT, &t), expect(t, MPI_COMBINER_INDEXED, "2 2 3 8 9 | |", 1);
    MPI_Type_indexed_c(2, big_b, big_a, MPI_INT, &t), expect(t, MPI_COMBINER_INDEXED, "| | 2 2 3 8 9", 1);
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &t), expect(t, MPI_COMBINER_INDEXED, "0 | |", 1);
    MPI_Type_create_hindexed(2, b, bytes, MPI_INT, &t), expect(t, MPI_COMBINER_HINDEXED, "2 2 3 | 40 80 |", 1);
    MPI_Type_create_indexed_block(2, 1, a, MPI_INT, &t), expect(t, MPI_COMBINER_INDEXED_BLOCK, "2 1 8 9 | |", 1);
    MPI_Type_create_hindexed_block(2, 1, bytes, MPI_INT, &t), expect(t, MPI_COMBINER_HINDEXED_BLOCK, "2 1 | 40 80 |", 1);
    MPI_Type_create_struct(2, b, bytes, ints, &t), expect(t, MPI_COMBINER_STRUCT, "2 2 3 | 40 80 |", 2);
    MPI_Type_create_struct_c(2, big_b, big_a, ints, &t), expect(t, MPI_COMBINER_STRUCT, "| | 2 2 3 8 9", 2);
    MPI_Type_create_resized(MPI_INT, -1, 6, &t), expect(t, MPI_COMBINER_RESIZED, "| -1 6 |", 1);
    MPI_Type_create_resized_c(MPI_INT, -1, 6, &t), expect(t, MPI_COMBINER_RESIZED, "| | -1 6", 1);
    MPI_Type_create_f90_integer(9, &t), expect(t, MPI_COMBINER_F90_INTEGER, "9 | |", 0);
    MPI_Type_create_f90_complex(7, 20, &t), expect(t, MPI_COMBINER_F90_COMPLEX, "7 20 | |", 0);

    char text[100];
    sprintf(text, "%d 40 | |", MPI_UNDEFINED);
    MPI_Type_create_f90_real(MPI_UNDEFINED, 40, &t), expect(t, MPI_COMBINER_F90_REAL, text, 0);
    sprintf(text, "2 8 9 2 3 4 5 %d | |", MPI_ORDER_C);
    MPI_Type_create_subarray(2, a, b, c, MPI_ORDER_C, MPI_INT, &t), expect(t, MPI_COMBINER_SUBARRAY, text, 1);
    sprintf(text, "2 %d | | 8 9 2 3 4 5", MPI_ORDER_FORTRAN);
    MPI_Type_create_subarray_c(2, big_a, big_b, big_c, MPI_ORDER_FORTRAN, MPI_INT, &t);
    expect(t, MPI_COMBINER_SUBARRAY, text, 1);

    int deals[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 4};
    sprintf(text, "6 5 2 8 9 %d %d %d 4 2 3 %d | |", deals[0], deals[1], blocks[0], MPI_ORDER_C);
    MPI_Type_create_darray(6, 5, 2, a, deals, blocks, b, MPI_ORDER_C, MPI_INT, &t);
    expect(t, MPI_COMBINER_DARRAY, text, 1);
    sprintf(text, "6 5 2 %d %d %d 4 2 3 %d | | 8 9", deals[0], deals[1], blocks[0], MPI_ORDER_C);
    MPI_Type_create_darray_c(6, 5, 2, big_a, deals, blocks, b, MPI_ORDER_C, MPI_INT, &t);
    expect(t, MPI_COMBINER_DARRAY, text, 1);
}

/* A derived type outlives its handle inside another, and a Fortran kind comes back as the same handle. */
static void nested(void) {
    MPI_Datatype parts[2], whole, found[2], again;
    MPI_Type_contiguous(3, MPI_INT, parts);
    MPI_Type_create_f90_real(10, 100, parts + 1);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16}, parts, &whole);
    MPI_Type_free(parts);
    MPI_Type_get_contents(whole, 3, 2, 2, (int[3]){0}, (MPI_Aint[2]){0}, found);
    MPI_Type_free(&whole);
    expect(found[0], MPI_COMBINER_CONTIGUOUS, "3 | |", 1);
    MPI_Type_create_f90_real(10, 100, &again);
    CHECK(found[1] == parts[1] && again == parts[1]);
}

static void predefined(void) {
    MPI_Datatype type;
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type), CHECK(type == MPI_REAL8);
    MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &type), CHECK(type == MPI_SHORT_INT);
    MPI_Type_get_value_index(MPI_BYTE, MPI_INT, &type), CHECK(type == MPI_DATATYPE_NULL);

    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(MPI_2INT, name, &length), CHECK(length == 8 && !strcmp(name, "MPI_2INT"));
    MPI_Type_dup(MPI_2INT, &type);
    MPI_Type_get_name(type, name, &length), CHECK(length == 0 && !*name);
    MPI_Type_set_name(type, " edge ");
    MPI_Type_get_name(type, name, &length), CHECK(length == 5 && !strcmp(name, " edge"));
    MPI_Type_free(&type);
}

int main(void) {
    start();
    return_errors();
    constructors();
    nested();
    predefined();
    return MPI_Finalize();
}
