/* Each predefined operation gives the same bits on a GPU as on the host. */
#include "gpu.h"

int main(void) {
    start_gpu();
    return_errors();
    MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR,
        MPI_MINLOC, MPI_MAXLOC};
    MPI_Datatype types[] = {
        MPI_INT8_T, MPI_UINT8_T, MPI_INT16_T, MPI_UINT16_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T, MPI_UINT64_T,
        MPI_REAL2, MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_2INT, MPI_FLOAT_INT, MPI_2REAL,
        MPI_2DOUBLE_PRECISION, MPI_DOUBLE_INT, MPI_REAL16, MPI_INTEGER16};
    enum { COUNT = 1000, WITHOUT_KERNEL = 3 };
    struct twins in = twins(DEVICE, 16 * COUNT + 1), out = twins(DEVICE, in.len);
    for (int type = 0; type < LENGTH(types); type++) {
        for (int op = 0; op < LENGTH(ops); op++) {
            refill(in), refill(out);
            /* Zeros, and pairs of equal values with different indices. */
            memset(in.at[0], 0, 128), memset(out.at[0] + 64, 0, 128);
            for (int at = 256; at < 512; at += 16) memcpy(out.at[0] + at, in.at[0] + at, at % 32 ? 4 : 8);
            upload(in), upload(out);
            if (MPI_Reduce_local(in.at[0], out.at[0], COUNT, types[type], ops[op]) != MPI_SUCCESS) continue;
            struct counts before = counts();
            CHECK_EQ(MPI_Reduce_local(in.at[1], out.at[1], COUNT, types[type], ops[op]), MPI_SUCCESS);
            SAME(out);
            if (is_counted() && type < LENGTH(types) - WITHOUT_KERNEL) {
                CHECK_EQ(counts().launches, before.launches + 1);
                CHECK_EQ(counts().bytes_to_host, before.bytes_to_host);
            }
        }
    }
    struct twins host = twins(HOST, in.len);
    BOTH(MPI_Reduce_local(T(in) + 1, T(out), COUNT, MPI_INT, MPI_SUM));
    BOTH(MPI_Reduce_local(T(host), T(out), 1, gapped(100, 3, MPI_INT), MPI_SUM));
    BOTH(MPI_Reduce_local(T(out), T(host), COUNT, MPI_LONG, MPI_MAX));
    SAME(out), SAME(host);
    MPI_Finalize();
}
