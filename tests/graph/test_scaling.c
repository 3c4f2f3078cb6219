/* Memory grows no faster than the graph. tools/bench/scaling.py measures the time. */
#include "tests/support/model.h"

static size_t allocated;

static bool count_bytes(size_t bytes) {
    allocated += bytes;
    return true;
}

/* Listed backwards, so that the sort has to go all the way down. */
static void add_chain(test_model *m, int count) {
    node(m, "y = Neg(v%d)", count);
    for (int i = count; i > 0; i--)
        node(m, "v%d = Neg(v%d)", i, i - 1);
}

static void add_fan(test_model *m, int count) {
    message names = {0};
    for (int i = 1; i <= count; i++) {
        const char *name = text(", v%d", i);
        put_raw(&names, name, strlen(name));
        node(m, "v%d = LeakyRelu(v0) alpha=%d.0", i, i);
    }
    node(m, "all = Concat(v0%.*s) axis=1", (int)names.size, (const char *)names.bytes);
    node(m, "least = ReduceMin(all)");
    node(m, "y = Neg(least)");
}

static size_t bytes_for(void (*add_nodes)(test_model *, int), int count) {
    test_model *m = new_model(17);
    input(m, "v0", MINFER_FLOAT32, "2x1");
    add_nodes(m, count);
    output(m, "y");
    feed(m, "v0", "2x1", ALL(3));
    allocated = 0;
    mf_allocation_hook = count_bytes;
    ck_assert(result_numbers(m, "y")[0] == -3);
    return allocated;
}

/* Pools and tables grow by doubling, which can hide or add a factor of two. */
TEST_EACH(sixteen_times_the_nodes_take_about_as_much_more_memory, 2) {
    void (*add_nodes)(test_model *, int) = _i == 0 ? add_chain : add_fan;
    ck_assert_uint_le(bytes_for(add_nodes, 16000), 32 * bytes_for(add_nodes, 1000));
}
