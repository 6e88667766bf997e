/* Sizes, counts and element counts, for partial items and beyond the range of an int. */
// ranks: 1
#include "check.h"

static void expect(MPI_Count bytes, MPI_Datatype type, MPI_Count items, MPI_Count elements) {
    MPI_Status status = {0};
    MPI_Count large;
    int plain;
    MPI_Status_set_elements_c(&status, MPI_BYTE, bytes);
    MPI_Get_count_c(&status, type, &large), MPI_Get_count(&status, type, &plain);
    CHECK_EQ(large, items);
    CHECK_EQ(plain, items == (int)items ? items : MPI_UNDEFINED);
    MPI_Get_elements_x(&status, type, &large), MPI_Get_elements(&status, type, &plain);
    CHECK_EQ(large, elements);
    CHECK_EQ(plain, elements == (int)elements ? elements : MPI_UNDEFINED);
    if (elements == MPI_UNDEFINED) return;

    status.MPI_TAG = 5;
    MPI_Status_set_elements(&status, MPI_BYTE, 1);
    MPI_Status_set_elements_x(&status, type, elements);
    MPI_Get_count_c(&status, MPI_BYTE, &large);
    CHECK(large == bytes && status.MPI_TAG == 5);
}

int main(void) {
    start();
    MPI_Datatype mixed, empty, huge;
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &mixed);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_vector_c(3000000000, 1, 2, MPI_SHORT, &huge);
    expect(24, mixed, 2, 6);
    expect(14, mixed, MPI_UNDEFINED, 4);
    expect(17, mixed, MPI_UNDEFINED, MPI_UNDEFINED);
    expect(20, MPI_DOUBLE_INT, MPI_UNDEFINED, 3);
    expect(0, empty, 0, 0);
    expect(4, empty, MPI_UNDEFINED, MPI_UNDEFINED);
    expect(6000000000, huge, 1, 3000000000);
    expect(6000000000, MPI_SHORT, 3000000000, 3000000000);

    MPI_Count large, lb;
    int plain;
    MPI_Type_size(huge, &plain), CHECK(plain == MPI_UNDEFINED);
    MPI_Type_size_x(huge, &large), CHECK(large == 6000000000);
    MPI_Type_get_extent_x(huge, &lb, &large), CHECK(lb == 0 && large == 11999999998);
    MPI_Type_get_true_extent_c(huge, &lb, &large), CHECK(lb == 0 && large == 11999999998);
    MPI_Pack_size(1, huge, MPI_COMM_WORLD, &plain), CHECK(plain == MPI_UNDEFINED);
    MPI_Pack_size_c(2, huge, MPI_COMM_WORLD, &large), CHECK(large == 12000000000);
    MPI_Type_free(&mixed), MPI_Type_free(&empty), MPI_Type_free(&huge);
    return MPI_Finalize();
}
