/* Each constructor selects the elements, and has the bounds, that the standard gives it. */
// ranks: 1
#include "check.h"
#include <stddef.h>

static int grid[200];
static int *const middle = grid + 100;

/* Two items of `type` must cover these ints and then the same ones an extent later. Bounds are in ints. */
#define EXPECT(type, lb, extent, ...) \
    expect(__LINE__, type, lb, extent, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int))

static void expect(int line, MPI_Datatype type, int lb, int extent, const int *places, int n) {
    MPI_Aint actual_lb, actual_extent;
    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &actual_lb, &actual_extent);
    if (actual_lb != 4 * lb || actual_extent != 4 * extent)
        FAIL("line %d: lb %ld, extent %ld", line, (long)actual_lb, (long)actual_extent);

    int packed[64], position = 0, room;
    for (int i = 0; i < 200; i++) grid[i] = i - 100;
    MPI_Pack_size(2, type, MPI_COMM_WORLD, &room);
    MPI_Pack(middle, 2, type, packed, room, &position, MPI_COMM_WORLD);
    CHECK_EQ(position, 8 * n);
    for (int i = 0; i < 2 * n; i++)
        if (packed[i] != places[i % n] + i / n * extent) FAIL("line %d: element %d is %d", line, i, packed[i]);

    for (int i = 0; i < 200; i++) grid[i] = 999;
    position = 0;
    MPI_Unpack(packed, room, &position, middle, 2, type, MPI_COMM_WORLD);
    for (int i = 0; i < 2 * n; i++) CHECK_EQ(middle[packed[i]], packed[i]);
    for (int i = 0; i < 2 * n; i++) middle[packed[i]] = 999;
    for (int i = 0; i < 200; i++) CHECK_EQ(grid[i], 999);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void constructors(void) {
    MPI_Datatype t, wide;
    MPI_Type_contiguous(3, MPI_INT, &t), EXPECT(t, 0, 3, 0, 1, 2);
    MPI_Type_vector(2, 2, 5, MPI_INT, &t), EXPECT(t, 0, 7, 0, 1, 5, 6);
    MPI_Type_vector_c(3, 1, -2, MPI_INT, &t), EXPECT(t, -4, 5, 0, -2, -4);
    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &t), EXPECT(t, 0, 4, 0, 3);
    MPI_Type_indexed(3, (int[]){2, 0, 1}, (int[]){4, -50, 1}, MPI_INT, &t), EXPECT(t, 1, 5, 4, 5, 1);
    MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){-8, 8}, MPI_INT, &t), EXPECT(t, -2, 6, -2, 2, 3);
    MPI_Type_create_indexed_block(2, 2, (int[]){3, 0}, MPI_INT, &t), EXPECT(t, 0, 5, 3, 4, 0, 1);
    MPI_Type_create_hindexed_block_c(2, 1, (MPI_Count[]){4, 16}, MPI_INT, &t), EXPECT(t, 1, 4, 1, 4);
    MPI_Type_create_resized(MPI_INT, 4, -8, &t), EXPECT(t, 1, -2, 0);

    /* Bounds that were set outrank the data around them. */
    MPI_Type_create_resized(MPI_INT, -4, 12, &wide);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 40}, (MPI_Datatype[]){wide, MPI_INT}, &t);
    MPI_Type_free(&wide);
    EXPECT(t, -1, 3, 0, 10);

    int sizes[] = {3, 4}, lengths[] = {2, 2}, starts[] = {1, 2};
    MPI_Type_create_subarray(2, sizes, lengths, starts, MPI_ORDER_C, MPI_INT, &t), EXPECT(t, 0, 12, 6, 7, 10, 11);
    MPI_Type_create_subarray(2, sizes, lengths, starts, MPI_ORDER_FORTRAN, MPI_INT, &t), EXPECT(t, 0, 12, 7, 8, 10, 11);
    MPI_Type_create_darray(4, 3, 2, (int[]){3, 7}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
                           (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &t);
    EXPECT(t, 0, 21, 16, 17, 20);
}

static void records(void) {
    struct record { char tag; long double weight; short id; } from = {'x', 2.5L, 7}, to = {0};
    MPI_Datatype fields[] = {MPI_CHAR, MPI_LONG_DOUBLE, MPI_SHORT}, type;
    MPI_Aint places[3], base, lb, extent;
    MPI_Get_address(&from, &base);
    MPI_Get_address(&from.tag, places), MPI_Get_address(&from.weight, places + 1);
    places[2] = MPI_Aint_add(base, offsetof(struct record, id));
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, fields, &type);
    MPI_Type_commit(&type);
    char packed[64];
    int written = 0, read = 0;
    MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &written, MPI_COMM_WORLD);
    MPI_Type_free(&type);

    for (int i = 0; i < 3; i++) places[i] = MPI_Aint_diff(places[i], base);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, fields, &type);
    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK_EQ(extent, sizeof from);
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK_EQ(extent, offsetof(struct record, id) + sizeof(short));
    MPI_Unpack(packed, written, &read, &to, 1, type, MPI_COMM_WORLD);
    CHECK(read == written && to.tag == 'x' && to.weight == 2.5L && to.id == 7);

    MPI_Aint position = 0, external_size;
    MPI_Pack_external_size("external32", 1, type, &external_size);
    MPI_Pack_external("external32", &from, 1, type, packed, external_size, &position);
    CHECK(position == 19 && !memcmp(packed, "x\x40\0\x40\0\0\0\0\0\0\0\0\0\0\0\0\0\0\7", 19));
    memset(&to, 0, sizeof to), position = 0;
    MPI_Unpack_external("external32", packed, external_size, &position, &to, 1, type);
    CHECK(position == 19 && to.tag == 'x' && to.weight == 2.5L && to.id == 7);
    MPI_Type_free(&type);
}

static void many(void) {
    enum { LIVE = 100000 };
    static MPI_Datatype types[LIVE];
    for (int i = 0; i < LIVE; i++) MPI_Type_vector(i, 1, 2, MPI_INT, types + i);
    for (int i = 0, bytes; i < LIVE; i++) {
        MPI_Type_size(types[i], &bytes);
        CHECK_EQ(bytes, 4 * i);
        MPI_Type_free(types + i);
    }
}

int main(void) {
    start();
    constructors();
    records();
    many();
    return MPI_Finalize();
}
