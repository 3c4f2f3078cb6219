/* Blocks, buffers, pools and the table of names. */
#include "core/names.h"
#include "tests/support/test.h"

#include <unistd.h>

static size_t allocations;

static bool count_allocation(size_t bytes) {
    (void)bytes;
    allocations++;
    return true;
}

static bool refuse(size_t bytes) {
    (void)bytes;
    return false;
}

static const size_t block_sizes[] = {0, 1, 63, 4096, 300 << 10, 3 << 20};

TEST_EACH(blocks_are_aligned_and_can_be_zeroed, MF_COUNT_OF(block_sizes)) {
    const size_t bytes = block_sizes[_i];
    char *block = mf_alloc_zeroed(bytes, 1);
    ck_assert_ptr_nonnull(block);
    ck_assert_uint_eq((uintptr_t)block % MF_CACHE_LINE, 0);
    ck_assert(memcmp(block, test_alloc(bytes, 1), bytes) == 0);
    mf_free(block);
}

TEST(sizes_that_overflow_are_refused) {
    mf_pool pool = {0};
    ck_assert_ptr_null(mf_alloc(MF_MAX_BYTES + 1));
    ck_assert_ptr_null(
        mf_alloc_zeroed((size_t)1 << 4 * sizeof(size_t), (size_t)1 << 4 * sizeof(size_t)));
    ck_assert_ptr_null(mf_pool_alloc(&pool, SIZE_MAX / 2 + 1, 2));
    ck_assert_uint_gt(mf_times(mf_times(SIZE_MAX, 2), 1), MF_MAX_BYTES);
}

TEST(a_buffer_keeps_its_start_when_it_grows_or_fails_to) {
    mf_buffer buffer = {0};
    assert_ok(mf_buffer_reserve(&buffer, 4, 0));
    memcpy(buffer.data, "abc", 4);
    assert_ok(mf_buffer_reserve(&buffer, 1000, 4));
    ck_assert_uint_ge(buffer.capacity, 1000);
    mf_allocation_hook = refuse;
    assert_ok(mf_buffer_reserve(&buffer, 10, 4));
    assert_error(mf_buffer_reserve(&buffer, 5000, 4), "out of memory", "5000");
    ck_assert_str_eq(buffer.data, "abc");
    mf_buffer_release(&buffer);
}

TEST(objects_in_a_pool_do_not_overlap) {
    enum {
        COUNT = 300
    };
    mf_pool pool = {0};
    uint8_t *objects[COUNT];
    size_t sizes[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        sizes[i] = (size_t)random_int(1, 6000);
        objects[i] = i % 2 ? mf_pool_block(&pool, sizes[i]) : mf_pool_alloc(&pool, sizes[i], 1);
        ck_assert_uint_eq((uintptr_t)objects[i] % (i % 2 ? MF_CACHE_LINE : 16), 0);
        memset(objects[i], (uint8_t)i, sizes[i]);
    }
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(objects[i][0] == (uint8_t)i && objects[i][sizes[i] - 1] == (uint8_t)i);
    mf_pool_release(&pool);
}

TEST(a_pool_that_was_reset_serves_zeros_from_its_old_memory) {
    mf_pool pool = {0};
    for (size_t i = 0; i < 100; i++)
        memset(mf_pool_alloc(&pool, 1000, 1), 1, 1000);
    mf_pool_reset(&pool);
    allocations = 0;
    mf_allocation_hook = count_allocation;
    for (size_t i = 0; i < 100; i++)
        ck_assert_ptr_null(memchr(mf_pool_alloc(&pool, 1000, 1), 1, 1000));
    ck_assert_uint_eq(allocations, 0);
    ck_assert_ptr_nonnull(mf_pool_alloc(&pool, 0, 1));
    ck_assert_str_eq(mf_pool_print(&pool, "%s/%d", "layer", 12), "layer/12");
    mf_pool_release(&pool);
}

TEST(names_are_found_after_the_table_grows) {
    static int objects[1000];
    mf_pool pool = {0};
    mf_names names = {.pool = &pool};
    ck_assert_ptr_null(mf_names_get(&names, "value0"));
    for (size_t i = 0; i < MF_COUNT_OF(objects); i++)
        assert_ok(mf_names_put(&names, text("value%zu", i), &objects[i]));
    for (size_t i = 0; i < MF_COUNT_OF(objects); i++)
        ck_assert_ptr_eq(mf_names_get(&names, text("value%zu", i)), &objects[i]);
    ck_assert_ptr_null(mf_names_get(&names, "value"));
    assert_ok(mf_names_put(&names, "value7", &objects[0]));
    ck_assert_ptr_eq(mf_names_get(&names, "value7"), &objects[0]);
    ck_assert_uint_eq(names.count, MF_COUNT_OF(objects));
    mf_pool_release(&pool);
}

TEST(a_table_that_cannot_grow_says_so) {
    mf_pool pool = {0};
    mf_names names = {.pool = &pool};
    mf_allocation_hook = refuse;
    assert_error(mf_names_put(&names, "x", &names), "out of memory");
    ck_assert_ptr_null(mf_names_get(&names, "x"));
}

TEST(a_budget_counts_blocks_until_they_are_freed) {
    mf_budget budget = {.limit = 1000};
    mf_buffer buffer = {0};
    mf_budget_enter(&budget);
    void *first = mf_alloc(600);
    assert_error(mf_budget_leave(mf_buffer_reserve(&buffer, 600, 0)), "1200 bytes", "limit of 1000",
                 "'memory'");
    ck_assert_uint_eq(budget.used, 600);
    mf_free(first);
    mf_budget_enter(&budget);
    assert_ok(mf_budget_leave(mf_buffer_reserve(&buffer, 1000, 0)));
    mf_free(mf_alloc(5000));
    mf_buffer_release(&buffer);
    ck_assert_uint_eq(budget.used, 0);
}

TEST(the_default_budget_is_memory_that_exists) {
    ck_assert_uint_gt(mf_default_memory(), 0);
    ck_assert_uint_le(mf_default_memory(),
                      (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
}
