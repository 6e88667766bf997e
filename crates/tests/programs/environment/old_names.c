/* The procedures that MPI 3.0 removed, and the conversions to and from Fortran. */
// ranks: 1
#include "check.h"

int main(void) {
    MPI_Datatype vector, indexed, both;
    MPI_Errhandler handler;
    MPI_Aint places[2] = {8, 40}, lb, ub, extent;
    int lengths[2] = {1, 1};
    start();

    MPI_Type_hvector(2, 1, 16, MPI_INT, &vector);
    MPI_Type_hindexed(2, lengths, places, MPI_INT, &indexed);
    MPI_Type_struct(2, lengths, places, (MPI_Datatype[]){vector, indexed}, &both);
    MPI_Type_lb(both, &lb), MPI_Type_ub(both, &ub), MPI_Type_extent(both, &extent);
    CHECK(lb == 8 && ub == 84 && extent == 76);
    MPI_Address(lengths, &lb);
    CHECK(lb == (MPI_Aint)lengths);
    MPI_Errhandler_set(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Errhandler_get(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);

    CHECK(MPI_Type_f2c(MPI_Type_c2f(both)) == both && MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_SELF)) == MPI_COMM_SELF);
    MPI_Status status, again;
    MPI_F08_status modern;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    int count;
    MPI_Sendrecv_replace(lengths, 2, MPI_INT, 0, 6, 0, 6, MPI_COMM_SELF, &status);
    MPI_Status_c2f(&status, fortran);
    CHECK_EQ(fortran[MPI_F_TAG], 6);
    MPI_Status_f2f08(fortran, &modern);
    MPI_Status_f082c(&modern, &again);
    MPI_Get_count(&again, MPI_INT, &count);
    CHECK(count == 2 && again.MPI_TAG == 6);
    MPI_Finalize();
}
