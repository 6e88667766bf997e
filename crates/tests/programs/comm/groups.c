// Group constructors keep the standard's order, and refuse bad ranks.
// ranks: 6
#include <limits.h>

#include "check.h"

static MPI_Group world;

/* `members` lists the ranks in MPI_COMM_WORLD as digits. */
static void expect(MPI_Group group, const char *members) {
    int count, own, ranks[6];
    MPI_Group_size(group, &count);
    CHECK_EQ(count, strlen(members));
    MPI_Group_translate_ranks(group, count, (int[]){0, 1, 2, 3, 4, 5}, world, ranks);
    for (int i = 0; i < count; i++) CHECK_EQ(ranks[i], members[i] - '0');
    MPI_Group_rank(group, &own);
    const char *place = strchr(members, '0' + rank);
    CHECK_EQ(own, place ? place - members : MPI_UNDEFINED);
}

int main(void) {
    MPI_Group some, odd, group;
    start();
    // As programs did before MPI 4.0 moved errors without an object to MPI_COMM_SELF.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 3, (int[]){4, 0, 3}, &some), expect(some, "403");
    MPI_Group_range_incl(world, 1, (int[][3]){{5, 0, -2}}, &odd), expect(odd, "531");
    MPI_Group_excl(some, 1, (int[]){1}, &group), expect(group, "43");
    MPI_Group_range_excl(world, 2, (int[][3]){{0, 1, 1}, {4, 6, INT_MAX}}, &group), expect(group, "235");
    MPI_Group_union(some, odd, &group), expect(group, "40351");
    MPI_Group_intersection(world, some, &group), expect(group, "034");
    MPI_Group_difference(odd, world, &group);
    CHECK(group == MPI_GROUP_EMPTY);
    CHECK_ERROR(MPI_Group_free(&group), MPI_SUCCESS);

    int out[2];
    MPI_Group_translate_ranks(world, 2, (int[]){MPI_PROC_NULL, 2}, odd, out);
    CHECK(out[0] == MPI_PROC_NULL && out[1] == MPI_UNDEFINED);
    CHECK_ERROR(MPI_Group_translate_ranks(odd, 1, (int[]){3}, world, out), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_incl(world, 2, (int[]){1, 1}, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_excl(world, 1, (int[]){-7}, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT_MAX, 1}}, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, 0}}, &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{INT_MAX, INT_MIN, INT_MAX}}, &group), MPI_ERR_ARG);
    MPI_Finalize();
}
