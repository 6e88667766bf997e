// Control variables, enumerations and categories: before MPI_Init, from several threads, and after MPI_Finalize.
// ranks: 2
#include <pthread.h>

#include "tool.h"

static int scope_of(const char *name) {
    int index, scope;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope));
    return scope;
}

/* Each variable is in one category, is found by its name, and can be read. */
static void *walk(void *unused) {
    int categories, controls, counters, provided, seen[2][256] = {{0}};
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    OK(MPI_T_category_get_num(&categories));
    for (int category = 0; category < categories; category++) {
        char name[64];
        int length = sizeof name, found, counts[2], indices[256];
        OK(MPI_T_category_get_info(category, name, &length, NULL, NULL, &counts[0], &counts[1], NULL));
        OK(MPI_T_category_get_index(name, &found));
        CHECK_EQ(found, category);
        for (int kind = 0; kind < 2; kind++) {
            OK((kind ? MPI_T_category_get_pvars : MPI_T_category_get_cvars)(category, 256, indices));
            for (int i = 0; i < counts[kind]; i++) seen[kind][indices[i]]++;
        }
    }
    OK(MPI_T_pvar_get_num(&counters));
    for (int index = 0; index < counters; index++) CHECK_EQ(seen[1][index], 1);
    OK(MPI_T_cvar_get_num(&controls));
    for (int index = 0; index < controls; index++) {
        char name[64], value[4096];
        int length = sizeof name, bind;
        CHECK_EQ(seen[0][index], 1);
        OK(MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, &bind, NULL));
        CHECK(bind == MPI_T_BIND_NO_OBJECT && length == strlen(name) + 1);
        MPI_T_cvar_handle handle = control(name), copy = handle;
        OK(MPI_T_cvar_read(handle, value));
        OK(MPI_T_cvar_handle_free(&handle));
        CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
        CHECK_EQ(MPI_T_cvar_read(copy, value), MPI_T_ERR_INVALID_HANDLE);
    }
    OK(MPI_T_finalize());
    return NULL;
}

static void enumerations_and_strings(void) {
    char name[8] = "-------";
    int index, length = 4, items, value, verbosity;
    MPI_Datatype type;
    MPI_T_enum choices;
    OK(MPI_T_cvar_get_index("mpi_yield_when_idle", &index));
    OK(MPI_T_cvar_get_info(index, name, &length, &verbosity, &type, &choices, NULL, NULL, NULL, NULL));
    CHECK(!memcmp(name, "yie\0---", 8) && length == sizeof "yield_when_idle");
    CHECK(type == MPI_INT && verbosity == MPI_T_VERBOSITY_TUNER_BASIC);
    OK(MPI_T_enum_get_info(choices, &items, NULL, NULL));
    length = sizeof name;
    OK(MPI_T_enum_get_item(choices, items - 1, &value, name, &length));
    CHECK(items == 3 && value == -1 && !strcmp(name, "auto"));
    OK(MPI_T_cvar_read(control("yield_when_idle"), &items));
    CHECK_EQ(items, value);
    CHECK_EQ(MPI_T_enum_get_item(choices, 3, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_cvar_get_index("eager", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_cvar_get_info(-1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
}

/* With the limit that was written, a short send cannot end before its receive. */
static void the_limit_is_in_force(void) {
    char bytes[101] = {0};
    int done;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Isend(bytes, 101, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK_EQ(done, rank != 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(bytes, 101, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    int number, port = 70000;
    unsigned long limit;
    char text[4096];
    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    start_tools();
    enumerations_and_strings();
    MPI_T_cvar_handle eager = control("btl_sm_eager_limit");
    OK(MPI_T_cvar_read(eager, &limit));
    CHECK_EQ(limit, 65536);
    limit = 100;
    OK(MPI_T_cvar_write(eager, &limit));
    CHECK_EQ(MPI_T_cvar_write(control("tcp_port_min"), &port), MPI_T_ERR_INVALID);
    MPI_Error_string(MPI_T_ERR_INVALID, text, &number);
    CHECK(strstr(text, "from 0 to 65535"));
    CHECK_EQ(MPI_T_cvar_write(control("bind_to"), "core"), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK(scope_of("bind_to") == MPI_T_SCOPE_CONSTANT && scope_of("eager_limit") == MPI_T_SCOPE_ALL_EQ);

    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, walk, NULL);
    start_threads(MPI_THREAD_MULTIPLE);
    the_limit_is_in_force();
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    CHECK_EQ(MPI_T_cvar_write(eager, &limit), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK(scope_of("eager_limit") == MPI_T_SCOPE_ALL_EQ && scope_of("pml_monitoring_filename") == MPI_T_SCOPE_LOCAL);
    OK(MPI_T_cvar_write(control("pml_monitoring_filename"), "a b"));
    MPI_Finalize();

    OK(MPI_T_cvar_read(control("pml_monitoring_filename"), text));
    OK(MPI_T_cvar_read(eager, &limit));
    CHECK(!strcmp(text, "a b") && limit == 100);
    OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    start_tools();
    CHECK_EQ(MPI_T_cvar_read(eager, &limit), MPI_T_ERR_INVALID_HANDLE);
    walk(NULL);
}
