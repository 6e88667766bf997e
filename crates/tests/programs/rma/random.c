// Random operations with random layouts on both sides, in every kind of epoch, agree with a serial model.
// ranks: 1 2 3
// env: VOLLEY_DIRECT_WINDOWS=false
// env: MIXED=1
// env: VOLLEY_SINGLE_COPY=false
// env: VOLLEY_YIELD_WHEN_IDLE=false VOLLEY_SPIN_MICROS=0
#include "window.h"

#include <stdint.h>

enum { ROUNDS = 40, MOST = 20000, SLICE = 3 * 8 * MOST + 64, CHAIN = 3 };
enum { FENCE, GROUPS, LOCK, LOCK_ALL, EPOCHS };
enum { PUT, GET, ACCUMULATE, GET_ACCUMULATE, VERBS };

/* Every rank draws the same numbers, and so knows what every other does. */
static uint64_t state = 1;
static uint64_t draw(uint64_t below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 20) % below;
}

/* `count` items of `type` at `shift` hold element i at the byte place[i] of a slice. */
typedef struct {
    MPI_Datatype type;
    int count, shift, place[MOST];
} Layout;

static void draw_layout(Layout *l, MPI_Datatype element, int width, int n) {
    static int lengths[MOST];
    static MPI_Aint starts[MOST];
    int shape = draw(3) ? draw(4) : 0, block = 1, blocks = 0;
    l->shift = draw(2) ? draw(32) : 8 * draw(4), l->count = 1;
    if (shape == 0) {
        l->type = element;
        l->count = n;
        for (int i = 0; i < n; i++) l->place[i] = l->shift + i * width;
    } else if (shape == 1) { /* backwards from the end */
        MPI_Type_create_resized(element, 0, -2 * width, &l->type);
        l->count = n, l->shift += 2 * width * n;
        for (int i = 0; i < n; i++) l->place[i] = l->shift - 2 * width * i;
    } else { /* blocks in any order */
        block <<= draw(13);
        for (int left = n, at = 0; left > 0; blocks++) {
            int length = shape == 2 ? block : 1 + draw(block);
            lengths[blocks] = length < left ? length : left, starts[blocks] = at;
            left -= lengths[blocks], at += lengths[blocks] * width + draw(2 * width);
        }
        for (int b = blocks - 1; b > 0; b--) {
            int other = draw(b + 1), length = lengths[b];
            MPI_Aint start = starts[b];
            lengths[b] = lengths[other], starts[b] = starts[other], lengths[other] = length, starts[other] = start;
        }
        for (int b = 0, i = 0; b < blocks; b++)
            for (int k = 0; k < lengths[b]; k++) l->place[i++] = l->shift + starts[b] + k * width;
        MPI_Type_create_hindexed(blocks, lengths, starts, element, &l->type);
    }
    MPI_Type_commit(&l->type);
}

static uint64_t combine(MPI_Op op, uint64_t old, uint64_t given) {
    if (op == MPI_SUM) return old + given;
    if (op == MPI_PROD) return old * given;
    if (op == MPI_MAX) return old > given ? old : given;
    if (op == MPI_BXOR) return old ^ given;
    if (op == MPI_LAND) return old && given;
    return op == MPI_REPLACE ? given : old;
}

static char noise[2 * SLICE];

/* One operation on the slice `at` of a target, whose model is `model`. Only the origin really calls it. */
static void operate(Window w, int origin, int target, int at, int verb, int kind, char *model, char *result, char *expected) {
    static Layout own, fetched, remote;
    MPI_Datatype element = (MPI_Datatype[]){MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}[kind];
    MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_BXOR, MPI_LAND, MPI_REPLACE, MPI_NO_OP};
    MPI_Op op = verb == PUT ? MPI_REPLACE : verb == GET ? MPI_NO_OP : ops[draw(verb == ACCUMULATE ? 6 : 7)];
    int width = 1 << kind, n = 1 + (draw(MOST) >> draw(18));
    const char *data = noise + draw(SLICE);
    draw_layout(&own, element, width, n), draw_layout(&fetched, element, width, n);
    draw_layout(&remote, element, width, n);
    for (int i = 0; i < n; i++) {
        uint64_t old = 0, given = 0;
        memcpy(&old, model + remote.place[i], width), memcpy(&given, data + own.place[i], width);
        if (origin == rank && (verb == GET || verb == GET_ACCUMULATE)) memcpy(expected + fetched.place[i], &old, width);
        old = combine(op, old, given);
        memcpy(model + remote.place[i], &old, width);
    }
#define OWN data + own.shift, own.count, own.type
#define FETCHED result + fetched.shift, fetched.count, fetched.type
#define REMOTE target, w.start[target] + at + remote.shift, remote.count, remote.type
    if (origin == rank && verb == PUT) MPI_Put(OWN, REMOTE, w.win);
    if (origin == rank && verb == GET) MPI_Get(FETCHED, REMOTE, w.win);
    if (origin == rank && verb == ACCUMULATE) MPI_Accumulate(OWN, REMOTE, op, w.win);
    if (origin == rank && verb == GET_ACCUMULATE) MPI_Get_accumulate(OWN, FETCHED, REMOTE, op, w.win);
    Layout *layouts[] = {&own, &fetched, &remote};
    for (int i = 0; i < 3; i++)
        if (layouts[i]->type != element) MPI_Type_free(&layouts[i]->type);
}

int main(void) {
    start();
    MPI_Group all;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    for (int i = 0; i < 2 * SLICE; i++) noise[i] = draw(256);
    for (int kind = 0; kind < KINDS; kind++) {
        Window w = open_window(kind, size * SLICE);
        char *models = calloc(size * size, SLICE);
        char *results = calloc(size * CHAIN, SLICE), *expected = calloc(size * CHAIN, SLICE);
        for (int round = 0; round < ROUNDS; round++) {
            int epoch = draw(EPOCHS);
            if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
            if (epoch == GROUPS) MPI_Win_post(all, 0, w.win), MPI_Win_start(all, 0, w.win);
            if (epoch == LOCK_ALL) MPI_Win_lock_all(0, w.win);
            for (int pair = 0; pair < size * size; pair++) {
                int origin = pair / size, target = pair % size, at = (origin + round) % size * SLICE;
                int verb = draw(VERBS), element = draw(4), lock = draw(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
                if (epoch == LOCK && origin == rank) MPI_Win_lock(lock, target, 0, w.win);
                /* Accumulates may overlap, and take effect in order. */
                for (int link = 0; link < (verb < ACCUMULATE ? 1 : CHAIN); link++) {
                    int own = (target * CHAIN + link) * SLICE;
                    operate(w, origin, target, at, link ? ACCUMULATE + draw(2) : verb, element,
                            models + target * size * SLICE + at, results + own, expected + own);
                }
                if (epoch == LOCK && origin == rank) MPI_Win_unlock(target, w.win);
            }
            if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
            if (epoch == GROUPS) MPI_Win_complete(w.win), MPI_Win_wait(w.win);
            if (epoch == LOCK_ALL) MPI_Win_unlock_all(w.win);
            if (memcmp(results, expected, size * CHAIN * SLICE)) FAIL("kind %d, round %d: results", kind, round);
            if (epoch >= LOCK) MPI_Barrier(MPI_COMM_WORLD);
            if (memcmp(w.memory, models + rank * size * SLICE, size * SLICE)) FAIL("kind %d, round %d", kind, round);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        close_window(w);
        free(models), free(results), free(expected);
    }
    MPI_Group_free(&all);
    return MPI_Finalize();
}
