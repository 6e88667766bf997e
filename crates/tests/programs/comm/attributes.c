// Attributes: the order of deletion, copies, failing callbacks, callbacks that call MPI, and the life of a key.
// ranks: 2
#include <stdint.h>

#include "check.h"

static intptr_t deleted[8];
static int deletions, refusal = MPI_SUCCESS, at_exit;

static int note(MPI_Comm comm, int key, void *value, void *extra) {
    void *again;
    int flag;
    MPI_Comm_get_attr(comm, key, &again, &flag);
    CHECK(flag && again == value);
    if (refusal == MPI_SUCCESS) deleted[deletions++] = (intptr_t)value;
    return refusal;
}

static int add_ten(MPI_Comm comm, int key, void *extra, void *in, void *out, int *flag) {
    *(intptr_t *)out = (intptr_t)in + 10;
    *flag = 1;
    return MPI_SUCCESS;
}

static int fail_to_copy(MPI_Comm comm, int key, void *extra, void *in, void *out, int *flag) { return MPI_ERR_NO_MEM; }

static int count_type(MPI_Datatype type, int key, void *value, void *extra) { return ++*(int *)extra, MPI_SUCCESS; }

static int use_mpi(MPI_Comm comm, int key, void *value, void *extra) {
    int finalized;
    MPI_Comm half;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    CHECK_EQ((intptr_t)value, at_exit++);
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &half);
    MPI_Comm_free_keyval(&key);
    return MPI_Comm_free(&half);
}

static void expect_deleted(int count, const intptr_t *values) {
    CHECK_EQ(deletions, count);
    for (int i = 0; i < count; i++) CHECK_EQ(deleted[i], values[i]);
    deletions = 0;
}

static void on_communicators(void) {
    MPI_Comm comm, copy;
    int same, none, changed, failing;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note, &same, NULL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, note, &none, NULL);
    MPI_Comm_create_keyval(add_ten, note, &changed, NULL);
    MPI_Comm_create_keyval(fail_to_copy, MPI_COMM_NULL_DELETE_FN, &failing, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_attr(comm, same, (void *)9);
    MPI_Comm_set_attr(comm, changed, (void *)1);
    MPI_Attr_put(comm, none, (void *)2);
    MPI_Comm_set_attr(comm, same, (void *)3);
    expect_deleted(1, (intptr_t[]){9});

    MPI_Request request;
    MPI_Comm_idup(comm, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    expect_deleted(2, (intptr_t[]){3, 11});

    MPI_Comm_set_attr(comm, failing, NULL);
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), MPI_ERR_NO_MEM);
    CHECK(copy == MPI_COMM_NULL);
    expect_deleted(2, (intptr_t[]){3, 11});

    refusal = MPI_ERR_OTHER;
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    refusal = MPI_SUCCESS;

    int freed = none;
    MPI_Keyval_free(&none);
    CHECK_EQ(none, MPI_KEYVAL_INVALID);
    CHECK_ERROR(MPI_Attr_delete(comm, freed), MPI_SUCCESS);
    CHECK_ERROR(MPI_Comm_set_attr(comm, freed, NULL), MPI_ERR_KEYVAL);
    MPI_Comm_free(&comm);
    expect_deleted(3, (intptr_t[]){2, 3, 1});
}

static void on_datatypes(void) {
    int key, calls = 0, flag;
    void *value;
    MPI_Datatype copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_type, &key, &calls);
    MPI_Type_set_attr(MPI_INT, key, &calls);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == &calls);
    MPI_Type_free(&copy);
    MPI_Type_delete_attr(MPI_INT, key);
    CHECK_EQ(calls, 2);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &flag), MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&key);
}

static int predefined(int key) {
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &flag);
    CHECK(flag);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    return *value;
}

int main(void) {
    start();
    return_errors();
    on_communicators();
    on_datatypes();

    int class;
    MPI_Add_error_class(&class);
    CHECK(predefined(MPI_LASTUSEDCODE) >= class);
    CHECK(predefined(MPI_TAG_UB) >= 32767);
    CHECK(predefined(MPI_UNIVERSE_SIZE) >= size);
    CHECK_EQ(predefined(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(predefined(MPI_APPNUM), 0);

    for (intptr_t turn = 2; turn >= 0; turn--) {
        int key;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, use_mpi, &key, NULL);
        MPI_Comm_set_attr(turn == 2 ? MPI_COMM_WORLD : MPI_COMM_SELF, key, (void *)turn);
    }
    MPI_Finalize();
    CHECK_EQ(at_exit, 3);
}
