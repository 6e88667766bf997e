/* What a program may ask before, during and after its use of MPI. */
// ranks: 1 3
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static void expect_state(int initialized, int finalized) {
    int flag, version, subversion, length;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
    MPI_Get_version(&version, &subversion);
    CHECK(version == 5 && subversion == 0);
    MPI_Abi_get_version(&version, &subversion);
    CHECK(version == 1 && subversion == 0);
    MPI_Get_library_version(text, &length);
    CHECK(strncmp(text, "Volley ", 7) == 0 && length == (int)strlen(text));
}

static void *ask_if_main(void *flag) {
    MPI_Is_thread_main(flag);
    return NULL;
}

int main(void) {
    int level, flag, length;
    expect_state(0, 0);
    start_threads(MPI_THREAD_MULTIPLE);
    expect_state(1, 0);

    MPI_Query_thread(&level);
    CHECK_EQ(level, MPI_THREAD_MULTIPLE);
    MPI_Is_thread_main(&flag);
    CHECK(flag);
    pthread_t thread;
    pthread_create(&thread, NULL, ask_if_main, &flag);
    pthread_join(thread, NULL);
    CHECK(!flag);

    char name[MPI_MAX_PROCESSOR_NAME], host[256];
    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    CHECK(strcmp(name, host) == 0 && length == (int)strlen(host));

    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() > before && MPI_Wtick() > 0);
    CHECK_EQ(MPI_Pcontrol(1, "extra", 2.0), MPI_SUCCESS);

    CHECK_EQ(MPI_Comm_toint(MPI_COMM_WORLD), 0x101);
    CHECK(MPI_Type_fromint(MPI_Type_toint(MPI_INT)) == MPI_INT);

    int truth = -1, falsity = 0, got_truth = 7, got_falsity = 7;
    MPI_Abi_get_fortran_booleans(sizeof truth, &got_truth, &got_falsity, &flag);
    CHECK(!flag);
    MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsity);
    MPI_Abi_get_fortran_booleans(sizeof truth, &got_truth, &got_falsity, &flag);
    CHECK(flag && got_truth == -1 && got_falsity == 0);
    return_errors();
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsity), MPI_ERR_ABI);
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER);

    MPI_Finalize();
    expect_state(1, 1);
}
