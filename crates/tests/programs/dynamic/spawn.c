/* Two jobs are spawned, and meet each other through their parents. Then all three work as one. */
// ranks: 1 3
// env: VOLLEY_TRANSPORTS=tcp,self
#include "check.h"

enum { FIRST = 2, SECOND = 3 };

static void work_together(MPI_Comm all) {
    int me, count, sum, *values;
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &count);
    MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK_EQ(sum, count * (count - 1) / 2);

    MPI_Win window;
    MPI_Win_allocate(count * sizeof(int), sizeof(int), MPI_INFO_NULL, all, &values, &window);
    MPI_Win_fence(0, window);
    for (int target = 0; target < count; target++) MPI_Put(&me, 1, MPI_INT, target, me, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    for (int origin = 0; origin < count; origin++) CHECK_EQ(values[origin], origin);
    MPI_Win_free(&window);

    MPI_Comm sharing;
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharing);
    MPI_Comm_size(sharing, &count);
    CHECK_EQ(count, getenv("VOLLEY_TRANSPORTS") ? 1 : size);
    MPI_Comm_free(&sharing);
}

/* The parents and the first job form one side, and the second job the other. */
static void join_sides(MPI_Comm side, MPI_Comm bridge, int high) {
    MPI_Comm inter, all;
    MPI_Intercomm_create(side, 0, bridge, 0, 7, &inter);
    MPI_Intercomm_merge(inter, high, &all);
    work_together(all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
}

static void be_parent(char *program) {
    MPI_Comm first, second, side;
    int codes[SECOND] = {-1, -1, -1}, count;
    return_errors();
    CHECK_ERROR(MPI_Comm_spawn("./no-such-program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &first, codes),
                MPI_ERR_SPAWN);
    CHECK(rank > 0 || codes[0] == MPI_ERR_SPAWN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

    char *arguments[] = {"first", "two words $HOME", NULL};
    MPI_Comm_spawn(program, arguments, FIRST, MPI_INFO_NULL, size - 1, MPI_COMM_WORLD, &first, MPI_ERRCODES_IGNORE);
    char *programs[] = {program, program}, **lists[] = {(char *[]){"second", "0", NULL}, (char *[]){"second", "1", NULL}};
    MPI_Comm_spawn_multiple(2, programs, lists, (int[]){1, SECOND - 1}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0,
                            MPI_COMM_WORLD, &second, codes);
    MPI_Comm_remote_size(second, &count);
    CHECK(count == SECOND && codes[0] == MPI_SUCCESS && codes[SECOND - 1] == MPI_SUCCESS);
    MPI_Intercomm_merge(first, 0, &side);
    join_sides(side, second, 0);
    MPI_Comm_disconnect(&second);
}

int main(int argc, char **argv) {
    MPI_Comm parent, side;
    int *appnum, found;
    start();
    MPI_Comm_get_parent(&parent);
    CHECK_EQ(parent == MPI_COMM_NULL, argc == 1);
    if (argc == 1) be_parent(argv[0]);
    else if (!strcmp(argv[1], "first")) {
        CHECK(size == FIRST && argc == 3 && !strcmp(argv[2], "two words $HOME"));
        MPI_Intercomm_merge(parent, 1, &side);
        join_sides(side, MPI_COMM_NULL, 0);
    } else {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
        CHECK(size == SECOND && found && *appnum == (rank > 0) && *appnum == atoi(argv[2]));
        join_sides(MPI_COMM_WORLD, parent, 1);
        MPI_Comm_disconnect(&parent);
        MPI_Comm_get_parent(&parent);
        CHECK(parent == MPI_COMM_NULL);
    }
    MPI_Finalize();
}
