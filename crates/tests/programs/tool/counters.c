// Performance variables: queues, Open MPI's counters and their switch, phases, and files.
// ranks: 3
#include "tool.h"

static MPI_Comm world;
static char bytes[100];

/* Rank 0 has three messages waiting from rank 2, and receives posted for rank 1 and for anybody. */
static void queues(void) {
    MPI_T_pvar_handle posted = variable("pml_ob1_posted_recvq_length", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_T_pvar_handle waiting = variable("pml_ob1_unexpected_msgq_length", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_T_pvar_handle all_posted = variable("posted_recvq_length", MPI_T_PVAR_CLASS_LEVEL, NULL, 1);
    MPI_T_pvar_handle held = variable("unexpected_recvq_buffer_size", MPI_T_PVAR_CLASS_LEVEL, NULL, 1);
    CHECK_EQ(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
    for (int tag = 0; tag < 3 && rank == 2; tag++) MPI_Send(bytes, 100, MPI_CHAR, 0, tag, world);
    if (rank == 0) {
        MPI_Request requests[2];
        MPI_Irecv(NULL, 0, MPI_CHAR, 1, 9, world, &requests[0]);
        MPI_Irecv(NULL, 0, MPI_CHAR, MPI_ANY_SOURCE, 9, world, &requests[1]);
        MPI_Probe(2, 2, world, MPI_STATUS_IGNORE);
        for (int peer = 0; peer < size; peer++) {
            CHECK_EQ(narrow_element(posted, peer), peer == 1);
            CHECK_EQ(narrow_element(waiting, peer), peer == 2 ? 3 : 0);
        }
        CHECK(narrow_element(all_posted, 0) == 2 && element(held, 0) >= 300);
        for (int tag = 0; tag < 3; tag++) MPI_Recv(bytes, 100, MPI_CHAR, 2, tag, world, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2; i++) MPI_Cancel(&requests[i]), MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(narrow_element(waiting, 2) == 0 && narrow_element(all_posted, 0) == 0);
    }
}

static void pass_on(int count) {
    MPI_Sendrecv_replace(bytes, count, MPI_CHAR, (rank + 1) % size, 0, (rank + size - 1) % size, 0, world, MPI_STATUS_IGNORE);
}

static void traffic(void) {
    int next = (rank + 1) % size, mode;
    MPI_Comm reversed;
    MPI_Comm_split(world, 0, -rank, &reversed);
    MPI_T_pvar_handle count = variable("pml_monitoring_messages_count", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_T_pvar_handle sizes = variable("pml_monitoring_messages_size", MPI_T_PVAR_CLASS_SIZE, &reversed, size);
    MPI_T_pvar_handle roots = variable("coll_monitoring_o2a_size", MPI_T_PVAR_CLASS_AGGREGATE, &world, 1);
    MPI_T_pvar_handle blocks = variable("coll_monitoring_messages_size", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_T_pvar_handle put = variable("osc_monitoring_messages_sent_size", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_T_pvar_handle got = variable("osc_monitoring_messages_recv_size", MPI_T_PVAR_CLASS_SIZE, &world, size);
    MPI_Win window;
    char exposed[32];
    MPI_Win_create(exposed, 32, 1, MPI_INFO_NULL, world, &window);
    pass_on(7);
    OK(MPI_T_pvar_start(session, count));
    pass_on(10);
    CHECK(element(count, next) == 1 && element(count, rank) == 0 && element(sizes, size - 1 - next) == 0);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    pass_on(0);
    MPI_Bcast(bytes, 50, MPI_CHAR, 0, world);
    MPI_Win_fence(0, window);
    MPI_Put(bytes, 16, MPI_CHAR, next, 0, 16, MPI_CHAR, window);
    MPI_Get(bytes + 16, 4, MPI_CHAR, next, 16, 4, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    OK(MPI_T_pvar_stop(session, count));
    OK(MPI_T_cvar_read(control("pml_monitoring_enable"), &mode));
    pass_on(20);
    CHECK(mode == 0 && element(count, next) == 2 && element(sizes, size - 1 - next) == 10);
    CHECK(element(roots, 0) == (rank ? 0 : 100) && element(blocks, next) == (rank ? 0 : 50));
    CHECK(element(put, next) == 16 && element(got, next) == 4);
    CHECK_EQ(MPI_T_pvar_write(session, count, bytes), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQ(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, bytes), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    MPI_Win_free(&window);
}

static void expect_file(const char *prefix, const char *figures) {
    char name[64], text[4096] = "", line[64];
    sprintf(name, "%s.%d.prof", prefix, rank);
    sprintf(line, "# POINT TO POINT\nE\t%d\t%d\t%s msgs sent\t", rank, (rank + 1) % size, figures);
    FILE *file = fopen(name, "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file));
    if (strncmp(text, line, strlen(line))) FAIL("%s holds\n%s", name, text);
    fclose(file);
}

static void phases(void) {
    char message[MPI_MAX_ERROR_STRING];
    int length;
    MPI_T_pvar_handle barriers = variable("coll_monitoring_a2a_count", MPI_T_PVAR_CLASS_COUNTER, &world, 1);
    MPI_T_pvar_handle flush = variable("pml_monitoring_flush", MPI_T_PVAR_CLASS_GENERIC, NULL, 0);
    OK(MPI_T_pvar_start(session, barriers));
    OK(MPI_T_pvar_start(session, flush));
    pass_on(30);
    MPI_Barrier(world);
    CHECK_EQ(MPI_T_pvar_stop(session, flush), MPI_T_ERR_PVAR_NO_STARTSTOP);
    OK(MPI_T_pvar_write(session, flush, "missing/phase_1"));
    CHECK_EQ(MPI_T_pvar_stop(session, flush), MPI_T_ERR_PVAR_NO_STARTSTOP);
    MPI_Error_string(MPI_T_ERR_PVAR_NO_STARTSTOP, message, &length);
    CHECK(strstr(message, "cannot write 'missing/phase_1.") && strstr(message, "the counts are kept"));
    OK(MPI_T_pvar_write(session, flush, "phase_1"));
    OK(MPI_T_pvar_stop(session, flush));
    expect_file("phase_1", "30 bytes\t1");

    OK(MPI_T_pvar_start(session, flush));
    pass_on(99);
    OK(MPI_T_pvar_reset(session, flush));
    pass_on(1), pass_on(2);
    MPI_Barrier(world);
    OK(MPI_T_pvar_write(session, flush, "phase_2"));
    OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    expect_file("phase_2", "3 bytes\t2");
    CHECK_EQ(element(barriers, 0), 2);
}

static MPI_T_pvar_handle files(void) {
    MPI_File file;
    Wide value = 0;
    MPI_T_pvar_handle written = variable("io_monitoring_write_size", MPI_T_PVAR_CLASS_AGGREGATE, NULL, 1);
    OK(MPI_T_pvar_start(session, written));
    MPI_File_open(world, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 100 * rank, bytes, 40, MPI_CHAR, MPI_STATUS_IGNORE);
    OK(MPI_T_pvar_readreset(session, written, &value));
    CHECK(value == 40 && element(written, 0) == 0);
    OK(MPI_T_pvar_write(session, written, &value));
    MPI_File_write_at(file, 100 * rank, bytes, 2, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return written;
}

int main(void) {
    int index, count;
    start_tools();
    CHECK_EQ(narrow_element(variable("unexpected_recvq_length", MPI_T_PVAR_CLASS_LEVEL, NULL, 1), 0), 0);
    CHECK_EQ(MPI_T_pvar_get_index("pml_monitoring_flush", MPI_T_PVAR_CLASS_SIZE, &index), MPI_T_ERR_INVALID_NAME);
    start();
    world = MPI_COMM_WORLD;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index("pml_monitoring_messages_size", MPI_T_PVAR_CLASS_SIZE, &index));
    CHECK_EQ(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_T_ERR_INVALID);
#ifndef MPICH
    /* As programs for Open MPI 4 do. */
    variable("pml_monitoring_messages_size", MPI_T_PVAR_CLASS_SIZE, MPI_COMM_WORLD, size);
#endif
    queues();
    MPI_Barrier(world);
    traffic();
    phases();
    handle = files();
    MPI_Finalize();
    CHECK_EQ(element(handle, 0), 42);
    OK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK_EQ(element(handle, 0), 0);
    MPI_T_pvar_session copy = session;
    OK(MPI_T_pvar_session_free(&session));
    CHECK(session == MPI_T_PVAR_SESSION_NULL);
    CHECK_EQ(MPI_T_pvar_handle_free(copy, &handle), MPI_T_ERR_INVALID_SESSION);
    OK(MPI_T_finalize());
}
