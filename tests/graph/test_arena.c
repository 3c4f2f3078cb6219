/* The arena's layout, from sizes and lifetimes alone. */
#include "tests/support/test.h"

#include "graph/arena.h"

static mf_tenant **list_of(mf_tenant *tenants, size_t count) {
    mf_tenant **list = test_alloc(count, sizeof(mf_tenant *));
    for (size_t i = 0; i < count; i++)
        list[i] = &tenants[i];
    return list;
}

static mf_arena_size lay_out(mf_tenant *tenants, size_t count) {
    mf_tenant **list = list_of(tenants, count);
    mf_pool pool = {0};
    mf_arena_size size;
    assert_ok(mf_lay_out(list, count, &pool, &size));
    mf_pool_release(&pool);
    ck_assert(mf_layout_is_sound(list, count, size.bytes));
    return size;
}

static size_t most_alive(const mf_tenant *tenants, size_t count, size_t steps) {
    size_t most = 0;
    for (size_t time = 0; time < steps; time++) {
        size_t alive = 0;
        for (size_t i = 0; i < count; i++)
            if (tenants[i].first <= time && time <= tenants[i].last)
                alive += mf_round_up(tenants[i].bytes, MF_CACHE_LINE);
        most = mf_max(most, alive);
    }
    return most;
}

static const struct {
    mf_tenant second;
    bool sound;
} beside_128_bytes_from_2_to_4[] = {{{64, 2, 4, 128}, true}, {{64, 5, 6, 0}, true},
                                    {{64, 0, 1, 64}, true},  {{64, 4, 6, 64}, false},
                                    {{1, 0, 2, 0}, false},   {{64, 3, 3, 64}, false},
                                    {{8, 2, 4, 136}, false}, {{129, 5, 6, 128}, false}};

TEST_EACH(the_checker_sees_overlap_misalignment_and_overflow,
          MF_COUNT_OF(beside_128_bytes_from_2_to_4)) {
    mf_tenant pair[] = {{128, 2, 4, 0}, beside_128_bytes_from_2_to_4[_i].second};
    ck_assert(mf_layout_is_sound(list_of(pair, 2), 2, 256) ==
              beside_128_bytes_from_2_to_4[_i].sound);
}

/* The last row has too many blocks alive together for best fit. */
static const struct {
    size_t count, steps, longest, rounds;
} crowds[] = {{1, 1, 0, 1},     {6, 4, 3, 200},    {60, 40, 5, 50},
              {60, 60, 60, 50}, {500, 100, 20, 3}, {2500, 40, 30, 1}};

TEST_EACH(random_blocks_never_overlap, MF_COUNT_OF(crowds)) {
    const size_t count = crowds[_i].count, steps = crowds[_i].steps;
    mf_tenant *tenants = test_alloc(count, sizeof *tenants);
    for (size_t round = 0; round < crowds[_i].rounds; round++) {
        for (size_t i = 0; i < count; i++) {
            const size_t first = (size_t)random_int(0, (int64_t)steps - 1);
            tenants[i] = (mf_tenant){(size_t)random_int(1, 1 << random_int(0, 20)), first,
                                     first + (size_t)random_int(0, (int64_t)crowds[_i].longest)};
        }
        const mf_arena_size size = lay_out(tenants, count);
        ck_assert_uint_eq(size.live, most_alive(tenants, count, steps));
        ck_assert_uint_le(size.bytes, 2 * size.live);
    }
}

/* Residual blocks that widen fourfold, with scratch at each step. */
TEST_EACH(a_network_of_any_depth_comes_within_a_tenth_of_the_bound, 2) {
    const size_t blocks = _i == 0 ? 12 : 500, width = 197 * 384 * sizeof(float);
    mf_tenant *tenants = test_alloc(blocks, 6 * sizeof *tenants), *end = tenants;
    for (size_t time = 0; time < 3 * blocks; time += 3) {
        *end++ = (mf_tenant){width, time, time + 1};
        *end++ = (mf_tenant){4 * width, time + 1, time + 2};
        *end++ = (mf_tenant){width, time + 2, time + 5};
        for (size_t step = time; step < time + 3; step++)
            *end++ = (mf_tenant){(size_t)random_int(1, 40000), step, step};
    }
    const mf_arena_size size = lay_out(tenants, 6 * blocks);
    ck_assert_uint_le(size.bytes, size.live + size.live / 10);
}

TEST(blocks_that_together_are_too_large_are_refused) {
    mf_tenant pair[] = {{MF_MAX_BYTES, 0, 1}, {MF_MAX_BYTES, 1, 2}};
    mf_pool pool = {0};
    assert_error(mf_lay_out(list_of(pair, 2), 2, &pool, &(mf_arena_size){0}), "too large");
    mf_pool_release(&pool);
}
