/* Bad arguments give their error class, and change nothing. */
// ranks: 1
// fails subarray: dimension 1 has size 4, which does not hold 3 elements that start at 2
// fails pack: the data takes 12 bytes, but only 8 of the packed buffer's 8 follow the position
#include "check.h"

static int data[3], packed[3], position;
static MPI_Datatype type = MPI_DATATYPE_NULL;

static int bad_subarray(void) {
    return MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){1, 3}, (int[]){0, 2}, MPI_ORDER_C, MPI_INT, &type);
}

static int darray(int processes, int place, int deal, int block) {
    return MPI_Type_create_darray(processes, place, 1, (int[]){10}, &deal, &block, (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
}

static int pack(int room) { return MPI_Pack(data, 3, MPI_INT, packed, room, &position, MPI_COMM_WORLD); }

int main(int argc, char **argv) {
    start();
    if (argc > 1) {
        strcmp(argv[1], "pack") ? bad_subarray() : pack(8);
        return MPI_Finalize();
    }
    return_errors();
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(-1, data, data, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_indexed(1, (int[]){-1}, data, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(1, NULL, data, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_vector_c(4, 1, (MPI_Count)1 << 61, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(bad_subarray(), MPI_ERR_ARG);
    CHECK_ERROR(darray(2, 2, MPI_DISTRIBUTE_BLOCK, 5), MPI_ERR_RANK);
    CHECK_ERROR(darray(3, 0, MPI_DISTRIBUTE_BLOCK, 5), MPI_ERR_ARG);
    CHECK_ERROR(darray(2, 0, MPI_DISTRIBUTE_BLOCK, 4), MPI_ERR_ARG);
    CHECK_ERROR(darray(2, 0, MPI_DISTRIBUTE_CYCLIC, 0), MPI_ERR_ARG);
    CHECK_ERROR(darray(2, 0, 12345, 5), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_real(99, 1, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
    CHECK(type == MPI_DATATYPE_NULL);

    MPI_Aint external = 0;
    packed[0] = 7;
    CHECK_ERROR(pack(11), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Unpack(packed, 11, &position, data, 3, MPI_INT, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Pack(data, 1, MPI_INT, NULL, 4, &position, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Pack(NULL, 0, MPI_INT, NULL, 0, &position, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_ERROR(MPI_Pack_external("native", data, 1, MPI_INT, packed, 4, &external), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_ERROR(MPI_Pack_external("external32", data, 2, MPI_INT, packed, 7, &external), MPI_ERR_TRUNCATE);
    CHECK(position == 0 && external == 0 && packed[0] == 7 && data[0] == 0);
    position = 13;
    CHECK_ERROR(pack(12), MPI_ERR_ARG);

    MPI_Datatype stale, deeper;
    MPI_Type_contiguous(1, MPI_INT, &type);
    position = 0;
    CHECK_ERROR(MPI_Pack(data, 1, type, packed, 12, &position, MPI_COMM_WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &stale), MPI_ERR_ARG);
    for (int depth = 1; depth < 256; depth++) {
        CHECK_ERROR(MPI_Type_contiguous(1, type, &deeper), MPI_SUCCESS);
        MPI_Type_free(&type);
        type = deeper;
    }
    CHECK_ERROR(MPI_Type_contiguous(1, type, &deeper), MPI_ERR_TYPE);
    stale = type;
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_commit(&stale), MPI_ERR_TYPE);
    type = MPI_INT;
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    return MPI_Finalize();
}
