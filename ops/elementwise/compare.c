/* The comparisons. Each is the set of outcomes (enum mf_order) for which it holds. */
#include "ops/engines/binary.h"
#include "ops/registry.h"

#define OUTCOME(a, b) (((a) < (b)) * MF_LESS | ((a) == (b)) * MF_EQUAL | ((a) > (b)) * MF_GREATER)

/* Up to MF_BLOCK numbers of a type that has no kernel. */
static void compare_widened(const mf_step *step, const void *left, const void *right, uint8_t *out,
                            size_t count, unsigned orders) {
    const minfer_dtype dtype = step->in[0]->dtype;
    const bool real = mf_dtype_in(dtype, MF_FLOATS), huge = dtype == MINFER_UINT64;
    const minfer_dtype widest = real ? MINFER_FLOAT64 : MINFER_INT64;
    const minfer_dtype working = step->kernels->typed && !huge ? mf_typed_wider(dtype) : widest;
    mf_block a, b;
    mf_cast(step->kernels, dtype, left, working, &a, count);
    mf_cast(step->kernels, dtype, right, working, &b, count);
    /* Flipping the top bit puts unsigned numbers in signed order. */
    for (size_t i = 0; huge && i < count; i++) {
        a.integers[i] ^= INT64_MIN;
        b.integers[i] ^= INT64_MIN;
    }
    if (MF_TYPED(step->kernels, compare, orders, working, &a, &b, out, count))
        return;
    for (size_t i = 0; i < count; i++)
        out[i] = ((real ? OUTCOME(a.reals[i], b.reals[i]) : OUTCOME(a.integers[i], b.integers[i])) &
                  orders) != 0;
}

static void compare(const mf_step *step, const char *a, const char *b, uint8_t *out, size_t count) {
    const unsigned orders = *(const unsigned *)step->operation->op->variant;
    const minfer_dtype dtype = step->in[0]->dtype;
    if (MF_TYPED(step->kernels, compare, orders, dtype, a, b, out, count))
        return;
    if (dtype == MINFER_FLOAT32) {
        step->kernels->elementwise.compare((const void *)a, (const void *)b, out, count, orders);
    } else if (dtype == MINFER_STRING) { /* which only Equal takes */
        const mf_string *left = (const void *)a, *right = (const void *)b;
        for (size_t i = 0; i < count; i++)
            out[i] = mf_same_string(left[i], right[i]);
    } else {
        for (size_t at = 0, size = mf_dtype_size(dtype); at < count; at += MF_BLOCK)
            compare_widened(step, a + at * size, b + at * size, out + at,
                            mf_min(count - at, MF_BLOCK), orders);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    mf_broadcast_iterator iterator =
        mf_iterate_inputs(step, worker, mf_dtype_size(step->in[0]->dtype));
    mf_stretched a, b;
    a.source = b.source = NULL;
    for (mf_patch patch; mf_next_patch(&iterator, &patch);)
        compare(step, mf_patch_input(step, &patch, 0, &a), mf_patch_input(step, &patch, 1, &b),
                (uint8_t *)step->out[0]->data + patch.at, patch.rows * patch.width);
    return MINFER_OK;
}

#define COMPARISON(name_, since_, orders)                                                          \
    {                                                                                              \
        .name = (name_), .since = (since_), .flags = MF_BINARY_FLAGS,                              \
        .accepts = MF_NUMBERS | MF_TYPE(BOOL) | ((orders) == MF_EQUAL ? MF_TYPE(STRING) : 0),      \
        .variant = &(const unsigned){orders}, .parse = mf_parse_binary, .types = mf_types_bool,    \
        .run = run, MF_BINARY_SHAPE                                                                \
    }

const mf_op mf_op_equal = COMPARISON("Equal", 1, MF_EQUAL);
const mf_op mf_op_less = COMPARISON("Less", 1, MF_LESS);
const mf_op mf_op_greater = COMPARISON("Greater", 1, MF_GREATER);
const mf_op mf_op_less_or_equal = COMPARISON("LessOrEqual", 12, MF_LESS | MF_EQUAL);
const mf_op mf_op_greater_or_equal = COMPARISON("GreaterOrEqual", 12, MF_GREATER | MF_EQUAL);
