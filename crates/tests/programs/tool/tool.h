/* What the programs on MPI_T share. They also build against the headers of MPICH and Open MPI. */
#include "check.h"

#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

typedef unsigned long long Wide;

static MPI_T_pvar_session session;

static inline void start_tools(void) {
    int provided;
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    OK(MPI_T_pvar_session_create(&session));
}

static inline MPI_T_cvar_handle control(const char *name) {
    int index, count;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

/* A handle that must have `expected` elements. */
static inline MPI_T_pvar_handle variable(const char *name, int class, void *object, int expected) {
    int index, count;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, object, &handle, &count));
    CHECK_EQ(count, expected);
    return handle;
}

static inline Wide element(MPI_T_pvar_handle handle, int index) {
    Wide values[16];
    OK(MPI_T_pvar_read(session, handle, values));
    return values[index];
}

static inline unsigned narrow_element(MPI_T_pvar_handle handle, int index) {
    unsigned values[16];
    OK(MPI_T_pvar_read(session, handle, values));
    return values[index];
}
