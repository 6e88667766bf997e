/* What libmpi.so.12 holds besides its jumps. */

/* Programs read these sentinels from variables, so they can be the standard ABI's. */
int *const MPI_UNWEIGHTED = (int *)10;
int *const MPI_WEIGHTS_EMPTY = (int *)11;
void *const MPI_T_PVAR_ALL_HANDLES = (void *)1;

/* The first two are set by the Fortran library, which has the common blocks. */
int *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5], MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
int *MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ;
int *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

int MPIR_Dup_fn(int object, int key, void *state, void *value, void **copy, int *flag) {
    *copy = value;
    *flag = 1;
    return 0;
}

void volley_mpich_load(void);

__attribute__((constructor)) static void load(void) { volley_mpich_load(); }
