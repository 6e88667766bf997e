/* Ranks may describe one signature by different datatypes, and a user's operation sees its own layout. */
// ranks: 2 3
#include <stddef.h>

#include "check.h"

enum { COUNT = 30011, GAP = -7 };
static int data[2 * COUNT * 4], more[2 * COUNT * 4];

static void mixed_types(int count) {
    int stride = 1 + rank % 2;
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    for (int root = 0; root < size; root++) {
        for (int i = 0; i < 2 * count; i++) data[i] = rank == root && i % stride == 0 ? i / stride + root : GAP;
        MPI_Bcast(data, count, type, root, MPI_COMM_WORLD);
        for (int i = 0; i < stride * count; i++) CHECK_EQ(data[i], i % stride ? GAP : i / stride + root);
    }
    for (int i = 0; i < size * count; i++) more[i] = rank * size * count + i;
    for (int i = 0; i < stride * size * count; i++) data[i] = GAP;
    MPI_Alltoall(more, count, MPI_INT, data, count, type, MPI_COMM_WORLD);
    for (int i = 0, item; item = i / stride, i < stride * size * count; i++)
        CHECK_EQ(data[i], i % stride ? GAP : (item / count * size + rank) * count + item % count);
    MPI_Type_free(&type);
}

/* A number and how many digits it has. Joining digits does not commute. */
typedef struct {
    char before;
    long long digits;
    short between;
    int scale;
} Numeral;

static void join(void *left, void *right, int *count, MPI_Datatype *type) {
    MPI_Aint lb, extent;
    MPI_Type_get_extent(*type, &lb, &extent);
    CHECK_EQ(extent, sizeof(Numeral));
    for (Numeral *l = left, *r = right, *end = l + *count; l < end; l++, r++)
        *r = (Numeral){.digits = l->digits * r->scale + r->digits, .scale = l->scale * r->scale};
}

static void user_operation(int count) {
    static Numeral numerals[COUNT];
    MPI_Datatype fields, type;
    MPI_Aint places[] = {offsetof(Numeral, digits), offsetof(Numeral, scale)};
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_LONG_LONG, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(Numeral), &type);
    MPI_Type_commit(&type);
    MPI_Op op;
    MPI_Op_create(join, 0, &op);
    int commutes;
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);

    for (int i = 0; i < count; i++) numerals[i] = (Numeral){'b', (rank + i) % 10, GAP, 10};
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, numerals, count, type, op, MPI_COMM_WORLD, &request);
    MPI_Op_free(&op), MPI_Type_free(&type), MPI_Type_free(&fields);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        long long expected = 0;
        for (int r = 0; r < size; r++) expected = expected * 10 + (r + i) % 10;
        CHECK_EQ(numerals[i].digits, expected);
        CHECK(numerals[i].before == 'b' && numerals[i].between == GAP);
    }
}

static void pairs(void) {
    struct {
        double value;
        int index;
    } own[3], best[3];
    for (int i = 0; i < 3; i++) own[i].value = rank == i % size ? -1 : 0, own[i].index = rank;
    MPI_Allreduce(own, best, 3, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
    for (int i = 0; i < 3; i++) CHECK(best[i].value == -1 && best[i].index == i % size);
    MPI_Reduce_local(own, best, 3, MPI_DOUBLE_INT, MPI_MAXLOC);
    for (int i = 0; i < 3; i++) CHECK(best[i].value == own[i].value && best[i].index == rank);
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < *count * (bytes / sizeof(int)); i++) ((int *)inout)[i] += ((int *)in)[i];
}

/* One rank's items hold `odd` ints, and the others' hold `usual`. No rank's item may be cut. */
static void mixed_items(int odd, int usual, int ints) {
    int per_item = rank == size - 1 ? odd : usual;
    MPI_Datatype item;
    MPI_Op op;
    MPI_Type_contiguous(per_item, MPI_INT, &item), MPI_Type_commit(&item);
    for (int commutes = 0; commutes < 2; commutes++) {
        MPI_Op_create(add_ints, commutes, &op);
        for (int root = -1; root < size; root++) {
            for (int i = 0; i < ints; i++) data[i] = i + rank, more[i] = GAP;
            if (root < 0) MPI_Allreduce(data, more, ints / per_item, item, op, MPI_COMM_WORLD);
            else MPI_Reduce(data, more, ints / per_item, item, op, root, MPI_COMM_WORLD);
            if (root < 0 || root == rank)
                for (int i = 0; i < ints; i++) CHECK_EQ(more[i], size * i + size * (size - 1) / 2);
        }
        MPI_Op_free(&op);
    }
    MPI_Type_free(&item);
}

int main(void) {
    start();
    mixed_types(5);
    mixed_types(COUNT);
    user_operation(1);
    user_operation(COUNT);
    pairs();
    int groupings[][3] = {{3, 1, 30},    {40000, 1, 0},     {3, 2, 2046},      {3, 7, 2100},
                          {3, 1, 60000}, {1000, 7, 49000}, {20000, 1, 40000}, {20000, 3, 60000}};
    for (int i = 0; i < 8; i++) mixed_items(groupings[i][0], groupings[i][1], groupings[i][2]);
    return MPI_Finalize();
}
