// Info objects keep their keys in order, cut what does not fit, and work before MPI_Init and after MPI_Finalize.
// ranks: 2
#include "check.h"

static const char *get(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL];
    int flag;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    return flag ? value : "unset";
}

int main(int argc, char **argv) {
    MPI_Info info, copy, environment;
    char text[MPI_MAX_INFO_VAL + 2] = "";
    int length = 4, flag;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "path", "caf\xe9 noir");
    MPI_Info_set(info, "last", "");
    MPI_Info_get_string(info, "path", &length, text, &flag);
    CHECK(flag && length == 10 && !strcmp(text, "caf"));
    MPI_Info_create_env(3, (char *[]){"solver", "-n", "4"}, &environment);
    CHECK(!strcmp(get(environment, "argv"), "-n 4"));

    start();
    return_errors();
    CHECK(!strcmp(get(MPI_INFO_ENV, "command"), argv[0]));
    CHECK_EQ(atoi(get(MPI_INFO_ENV, "maxprocs")), size);
    CHECK_ERROR(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    CHECK_ERROR(MPI_Info_get_nthkey(info, 3, text), MPI_ERR_ARG);
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}), MPI_ERR_INFO);
    MPI_Finalize();

    MPI_Info_dup(info, &copy);
    MPI_Info_free(&info);
    MPI_Info_delete(copy, "first");
    MPI_Info_get_nthkey(copy, 0, text);
    CHECK(!strcmp(get(copy, text), "caf\xe9 noir"));
    CHECK(!strcmp(get(copy, "last"), ""));
}
