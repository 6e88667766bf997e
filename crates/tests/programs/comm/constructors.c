// Each constructor gives a communicator with the right members, whose messages arrive.
// ranks: 1 2 5
// fails color: color is -5, which is negative
#include "check.h"

/* Checks the place of this process, passes ranks round a ring, and frees the communicator. */
static void finish(MPI_Comm comm, int expected_rank, int expected_size) {
    int own, all, left;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &all);
    CHECK_EQ(own, expected_rank);
    CHECK_EQ(all, expected_size);
    MPI_Sendrecv(&own, 1, MPI_INT, (own + 1) % all, 0, &left, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(left, (own + all - 1) % all);
    MPI_Comm_disconnect(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static int compare(MPI_Comm comm) {
    int result;
    MPI_Comm_compare(MPI_COMM_WORLD, comm, &result);
    return result;
}

static int has_hint(MPI_Comm comm, const char *key, const char *expected) {
    char value[64];
    int flag;
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    MPI_Info_free(&info);
    return flag && !strcmp(value, expected);
}

static void by_hardware(void) {
    MPI_Comm comm;
    MPI_Info info, resources;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
    finish(comm, size - 1 - rank, size);

    int count, flag;
    MPI_Info_create(&info);
    MPI_Get_hw_resource_info(&resources);
    MPI_Info_get_nkeys(resources, &count);
    CHECK(count > 1);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY], confined[8];
        MPI_Info_get_nthkey(resources, i, key);
        MPI_Info_get_string(resources, key, &(int){sizeof confined}, confined, &flag);
        MPI_Info_set(info, "mpi_hw_resource_type", key);
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &comm);
        CHECK_EQ(comm != MPI_COMM_NULL, !strcmp(confined, "true"));
        if (comm == MPI_COMM_NULL) continue;
        CHECK(has_hint(comm, "mpi_hw_resource_type", key));
        MPI_Comm_free(&comm);
    }
    MPI_Info_set(info, "mpi_hw_resource_type", "teapot");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &comm);
    CHECK(comm == MPI_COMM_NULL || compare(comm) == MPI_UNEQUAL);
}

static void between_groups(MPI_Comm half, MPI_Group own) {
    MPI_Comm inter, again, comm;
    MPI_Group other;
    int odd = rank % 2, odds = size / 2, remote;
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !odd, 9, &inter);
    MPI_Comm_remote_size(inter, &remote);
    CHECK_EQ(remote, odd ? size - odds : odds);
    MPI_Comm_remote_group(inter, &other);
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &again);
    MPI_Comm_compare(inter, again, &remote);
    CHECK_EQ(remote, MPI_CONGRUENT);
    MPI_Intercomm_merge(again, !odd, &comm);
    finish(comm, rank / 2 + (odd ? 0 : odds), size);

    MPI_Comm_create(inter, odd ? MPI_GROUP_EMPTY : own, &comm);
    CHECK(comm == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Comm_create_group(again, own, 0, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_create(half, other, &comm), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, odd, 9, &comm), MPI_ERR_GROUP);
    // Only the leader's bridge counts, and its whole group hears what is wrong with it.
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_NULL, !odd, 9, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, size, 9, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !odd, -9, &comm), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Intercomm_create_from_groups(own, 0, other, size, "bad", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create_from_groups(own, 0, own, 0, "bad", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_GROUP);
}

int main(int argc, char **argv) {
    MPI_Comm comm, half;
    start();
    if (argc > 1) MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &comm);
    return_errors();

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", " true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    CHECK(has_hint(comm, "mpi_assert_no_any_tag", "true"));
    MPI_Comm_dup(comm, &half);
    CHECK(has_hint(half, "mpi_assert_no_any_tag", "false"));
    CHECK_EQ(compare(comm), MPI_CONGRUENT);
    finish(comm, rank, size);
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);

    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    CHECK_EQ(compare(comm), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    finish(comm, size - 1 - rank, size);

    CHECK_ERROR(MPI_Comm_split(MPI_COMM_WORLD, rank ? 0 : -5, 0, &comm), rank ? MPI_SUCCESS : MPI_ERR_ARG);
    if (rank) finish(comm, rank - 1, size - 1);

    MPI_Group own;
    int members = (size + 1 - rank % 2) / 2;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    MPI_Comm_group(half, &own);
    MPI_Comm_create(MPI_COMM_WORLD, own, &comm);
    finish(comm, rank / 2, members);
    MPI_Comm_create_group(MPI_COMM_WORLD, own, 4, &comm);
    finish(comm, rank / 2, members);

    by_hardware();
    if (size > 1) between_groups(half, own);
    CHECK_ERROR(MPI_Comm_free(&(MPI_Comm){MPI_COMM_WORLD}), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_merge(half, 0, &comm), MPI_ERR_COMM);
    MPI_Finalize();
}
