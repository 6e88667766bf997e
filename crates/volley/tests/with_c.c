/* One rank of a job whose other rank is `the_rust_rank` in with_c.rs. Either may be rank 0. */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECK(ok) do { if (!(ok)) MPI_Abort(MPI_COMM_WORLD, __LINE__); } while (0)
#define LONG 100000

struct sample { bool is_valid; double value; };
static double numbers[LONG];

static void check_sum(MPI_Comm comm) {
    int32_t sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT32_T, MPI_SUM, comm);
    CHECK(sum == 11);
    MPI_Comm_free(&comm);
}

int main(void) {
    MPI_Comm world = MPI_COMM_WORLD, child;
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(world, &rank);
    int other = 1 - rank;

    MPI_Datatype sample;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct sample, value)},
                           (MPI_Datatype[]){MPI_C_BOOL, MPI_DOUBLE}, &sample);
    MPI_Type_commit(&sample);
    struct sample samples[2];
    MPI_Recv(samples, 2, sample, other, 7, world, MPI_STATUS_IGNORE);
    CHECK(samples[1].is_valid && samples[1].value == 2.5);
    samples[0].value = -1;
    MPI_Send(samples, 2, sample, other, 8, world);

    for (int i = 0; i < LONG; i++) numbers[i] = i;
    MPI_Allreduce(MPI_IN_PLACE, numbers, LONG, MPI_DOUBLE, MPI_SUM, world);
    CHECK(numbers[LONG - 1] == LONG);
    MPI_Request request;
    MPI_Ibcast(numbers, LONG, MPI_DOUBLE, other, world, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(numbers[LONG - 1] == 3);
    char letters[2];
    MPI_Allgatherv("c", 1, MPI_CHAR, letters, (int[]){1, 1}, (int[]){0, 1}, MPI_CHAR, world);
    CHECK(letters[other] == 'r');
    MPI_Barrier(world);

    MPI_Comm_dup(world, &child);
    check_sum(child);
    MPI_Comm_split(world, 3, -rank, &child);
    check_sum(child);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &child);
    check_sum(child);
    MPI_Group group;
    MPI_Comm_group(world, &group);
    MPI_Comm_create(world, group, &child);
    check_sum(child);
    MPI_Cart_create(world, 1, (int[]){2}, (int[]){1}, 0, &child);
    MPI_Neighbor_allgather("c", 1, MPI_CHAR, letters, 1, MPI_CHAR, child);
    CHECK(letters[0] == 'r' && letters[1] == 'r');
    check_sum(child);
    return MPI_Finalize();
}
