/* Seeded random datatypes, packed and sent from and to a GPU. */
#include "gpu.h"

static int below(int bound) { return rand() % bound; }

static MPI_Aint extent_of(MPI_Datatype type) {
    MPI_Aint lb, extent;
    return MPI_Type_get_extent(type, &lb, &extent), extent;
}

/* No byte occurs twice, and all lie between 0 and the extent. */
static MPI_Datatype random_type(int depth) {
    MPI_Datatype named[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_C_DOUBLE_COMPLEX, MPI_SHORT_INT}, type;
    if (!depth) return named[below(LENGTH(named))];
    MPI_Datatype inner = random_type(depth - 1), types[20];
    int count = 2 + below(depth == 1 ? 18 : 3), shape = below(4), lens[20], len = 1 + below(2);
    MPI_Aint places[20], end = 0;
    for (int i = count; i--;) {
        types[i] = shape == 3 && below(2) ? random_type(depth > 2 ? 1 : 0) : inner;
        lens[i] = shape == 3 ? 1 + below(2) : len;
        places[i] = end + below(3) * 16;
        end = places[i] + lens[i] * extent_of(types[i]);
    }
    if (shape < 2) MPI_Type_vector(count, len, len + 1, inner, &type);
    else MPI_Type_create_struct(count, lens, places, types, &type);
    MPI_Type_create_resized(type, 0, shape < 2 ? extent_of(type) + 16 : end, &type);
    return type;
}

static void check(MPI_Datatype type, int count, enum kind other) {
    int item, position, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Type_size(type, &item);
    int len = item * count, shift = below(4) ? 0 : 1;
    struct twins items = twins(DEVICE, count * extent_of(type) + 1), copy = twins(other, items.len),
        packed = twins(other, len + 1);
    struct counts before = counts();
    BOTH(position = shift; MPI_Pack(T(items), count, type, T(packed), len + 1, &position, WORLD));
    SAME(packed);
    CHECK(!is_counted() || counts().launches > before.launches);
    refill(packed);
    BOTH(position = 0; MPI_Unpack(T(packed), len, &position, T(items) + shift, count, type, WORLD));
    SAME(items);
    BOTH(MPI_Sendrecv(T(items), count, type, next, 0, T(copy), count, type, previous, 0, WORLD, MPI_STATUS_IGNORE));
    SAME(copy);
    refill(copy);
    BOTH(MPI_Gather(T(copy), count, type, T(items), count, type, 0, MPI_COMM_SELF));
    SAME(items);
    MPI_Aint at;
    BOTH(at = 0; MPI_Pack_external("external32", T(items), count, type, T(packed), len, &at));
    SAME(packed);
    refill(items);
    BOTH(at = 0; MPI_Unpack_external("external32", T(packed), len, &at, T(items), count, type));
    SAME(items);
    drop(items), drop(copy), drop(packed);
}

/* A datatype of absolute addresses may join separate allocations, of any kinds. */
static void from_bottom(enum kind middle, enum kind ends, int len) {
    struct twins parts[] = {twins(ends, len), twins(middle, len), twins(ends, len)};
    MPI_Datatype type;
    BOTH(MPI_Aint places[3]; for (int i = 0; i < 3; i++) MPI_Get_address(T(parts[i]), &places[i]);
         MPI_Type_create_hindexed_block(3, len, places, MPI_BYTE, &type);
         MPI_Sendrecv_replace(MPI_BOTTOM, 1, committed(type), (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, WORLD,
             MPI_STATUS_IGNORE));
    for (int i = 0; i < 3; i++) SAME(parts[i]), drop(parts[i]);
}

int main(void) {
    start_gpu();
    for (int seed = 1; seed <= 40; seed++) {
        srand(seed);
        MPI_Datatype type = committed(random_type(1 + seed % 5));
        check(type, 1 + below(3), seed % 3 ? DEVICE : HOST);
    }
    MPI_Datatype deep = MPI_INT, backwards;
    for (int depth = 0; depth < 7; depth++)
        deep = gapped(2, 1, deep), MPI_Type_create_resized(deep, 0, extent_of(deep) + 4, &deep);
    check(committed(deep), 2, DEVICE);
    MPI_Type_vector(50, 2, -3, MPI_DOUBLE, &backwards);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){49 * 24}, backwards, &backwards);
    check(committed(backwards), 3, DEVICE);
    MPI_Type_vector(900, 16, -19, MPI_DOUBLE, &backwards);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){899 * 19 * 8}, backwards, &backwards);
    check(committed(backwards), 2, DEVICE);
    check(gapped(9000, 4, MPI_C_DOUBLE_COMPLEX), 1, HOST), check(gapped(3000, 4, MPI_C_DOUBLE_COMPLEX), 1, MANAGED);
    for (int len = 1024; len < 100000; len *= 64)
        from_bottom(DEVICE, DEVICE, len), from_bottom(DEVICE, HOST, len), from_bottom(HOST, POOL, len);
    MPI_Finalize();
}
