// Events: their elements, order, communicator, dropping and freeing.
// ranks: 2
#include "tool.h"

typedef struct {
    int rank, tag;
    MPI_Count bytes;
} Message;

typedef struct {
    MPI_T_event_registration registration;
    MPI_Count seen, dropped, time;
    int freed;
    Message last;
} Log;

static MPI_T_event_instance stale;
static char bytes[1 << 20];

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) {
    Log *log = data;
    MPI_Count time, now, length;
    int source, tag;
    CHECK(registration == log->registration && safety == MPI_T_CB_REQUIRE_NONE && !log->freed);
    OK(MPI_T_event_copy(stale = event, &log->last));
    OK(MPI_T_event_read(event, 1, &tag));
    OK(MPI_T_event_read(event, 2, &length));
    CHECK_EQ(MPI_T_event_read(event, 3, &length), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_event_get_source(event, &source));
    OK(MPI_T_event_get_timestamp(event, &time));
    OK(MPI_T_source_get_timestamp(source, &now));
    CHECK(tag == log->last.tag && length == log->last.bytes && log->time <= time && time <= now);
    /* A callback may call MPI. */
    if (!log->seen++) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &tag, MPI_STATUS_IGNORE);
    log->time = time;
}

static void on_drops(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *data) {
    ((Log *)data)->dropped += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) { ((Log *)data)->freed++; }

static void watch(Log *log, const char *name, MPI_Comm comm) {
    int index;
    OK(MPI_T_event_get_index(name, &index));
    OK(MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, &log->registration));
    OK(MPI_T_event_register_callback(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, log, on_event));
    OK(MPI_T_event_set_dropped_handler(log->registration, on_drops));
}

static void expect(Log *log, int seen, int peer, int tag, int length) {
    OK(MPI_T_event_handle_free(log->registration, log, on_free));
    CHECK_EQ(MPI_T_event_handle_free(log->registration, log, on_free), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(log->seen + log->dropped, seen);
    CHECK(log->freed == 1 && (!seen || (log->last.rank == peer && log->last.tag == tag && log->last.bytes == length)));
}

static void descriptions(void) {
    int events, listed, category, count = 2, bind, sources;
    MPI_Datatype types[3] = {MPI_BYTE, MPI_BYTE, MPI_BYTE};
    MPI_Aint places[3];
    MPI_Info info;
    MPI_Count ticks;
    MPI_T_source_order order;
    OK(MPI_T_event_get_num(&events));
    OK(MPI_T_category_get_index("messages", &category));
    OK(MPI_T_category_get_num_events(category, &listed));
    OK(MPI_T_event_get_info(events - 1, NULL, NULL, NULL, types, places, &count, NULL, &info, NULL, NULL, &bind));
    CHECK(listed == events && count == 3 && types[1] == MPI_INT && types[2] == MPI_BYTE && bind == MPI_T_BIND_MPI_COMM);
    OK(MPI_Info_free(&info));
    OK(MPI_T_event_get_info(0, NULL, NULL, NULL, types, places, &count, NULL, NULL, NULL, NULL, NULL));
    CHECK(types[2] == MPI_COUNT && places[2] == 8);
    OK(MPI_T_source_get_num(&sources));
    OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &ticks, NULL, NULL));
    CHECK(order == MPI_T_SOURCE_ORDERED && ticks == 1000000000);
    CHECK_EQ(MPI_T_source_get_timestamp(sources, &ticks), MPI_T_ERR_INVALID_INDEX);
}

static void between_ranks(void) {
    Log queued = {0}, matched = {0}, waited = {0}, throttled = {0}, elsewhere = {0};
    MPI_Comm reversed;
    MPI_Info info;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    watch(&queued, "unexpected_message_queued", reversed);
    watch(&matched, "unexpected_message_matched", reversed);
    watch(&waited, "rendezvous_send_started", reversed);
    watch(&throttled, "sender_throttled", reversed);
    watch(&elsewhere, "unexpected_message_queued", MPI_COMM_WORLD);
    OK(MPI_T_event_callback_get_info(queued.registration, MPI_T_CB_REQUIRE_THREAD_SAFE, &info));
    OK(MPI_T_event_handle_set_info(queued.registration, info));
    OK(MPI_Info_free(&info));
    CHECK_EQ(MPI_T_event_callback_get_info(queued.registration, MPI_T_CB_REQUIRE_NONE, &info), MPI_T_ERR_INVALID);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Send(bytes, 5, MPI_CHAR, 0, 1, reversed);
        MPI_Send(bytes, sizeof bytes, MPI_CHAR, 0, 2, reversed);
    } else {
        MPI_Message message;
        MPI_Probe(1, 2, reversed, MPI_STATUS_IGNORE);
        MPI_Iprobe(1, 3, reversed, &(int){0}, MPI_STATUS_IGNORE);
        CHECK_EQ(queued.seen, 2);
        MPI_Recv(bytes, sizeof bytes, MPI_CHAR, 1, 2, reversed, MPI_STATUS_IGNORE);
        MPI_Mprobe(1, 1, reversed, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(bytes, 5, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    }
    expect(&queued, 2 * rank, 1, 2, sizeof bytes);
    expect(&matched, 2 * rank, 1, 1, 5);
    expect(&waited, 1 - rank, 0, 2, sizeof bytes);
    expect(&throttled, rank, 1, 2, sizeof bytes);
    expect(&elsewhere, 0, 0, 0, 0);
    CHECK_EQ(MPI_T_event_copy(stale, bytes), MPI_T_ERR_INVALID_HANDLE);
}

/* Receives that end at once make no progress, so their events pile up beyond what is kept. */
static void overflow(void) {
    enum { MESSAGES = 10000, LISTENERS = 8 };
    static MPI_Request requests[MESSAGES];
    Log logs[LISTENERS] = {{0}};
    MPI_Count dropped = 0;
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(NULL, 0, MPI_CHAR, 0, i == MESSAGES - 1, MPI_COMM_SELF, &requests[i]);
    MPI_Probe(0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int i = 0; i < LISTENERS; i++) watch(&logs[i], "unexpected_message_matched", MPI_COMM_SELF);
    for (int i = 0; i < MESSAGES; i++) MPI_Recv(NULL, 0, MPI_CHAR, 0, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int i = 0; i < LISTENERS; i++) expect(&logs[i], MESSAGES, 0, 0, 0), dropped += logs[i].dropped;
    CHECK_EQ(dropped, MESSAGES * LISTENERS - 65536);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

int main(void) {
    unsigned long limit = 10000;
    start_tools();
    descriptions();
    OK(MPI_T_cvar_write(control("unexpected_limit"), &limit));
    start();
    between_ranks();
    overflow();
    /* The end of MPI delivers what is left. */
    Log last = {0};
    watch(&last, "rendezvous_send_started", MPI_COMM_WORLD);
    if (rank == 0) MPI_Ssend(NULL, 0, MPI_CHAR, 1, 4, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_CHAR, 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    CHECK_EQ(last.seen, 1 - rank);
    expect(&last, 1 - rank, 1, 4, 0);
    OK(MPI_T_finalize());
}
