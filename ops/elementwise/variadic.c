/* Sum, Mean, Min and Max, which become chains of operators with two inputs. */
#include "ops/engines/binary.h"
#include "ops/expand.h"
#include "ops/registry.h"

#include <math.h>

static double smaller_real(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static double larger_real(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static int64_t smaller_integer(int64_t a, int64_t b, bool is_unsigned) {
    return (is_unsigned ? (uint64_t)a < (uint64_t)b : a < b) ? a : b;
}

static int64_t larger_integer(int64_t a, int64_t b, bool is_unsigned) {
    return smaller_integer(a, b, is_unsigned) == a ? b : a;
}

#define PAIR(name_, ...)                                                                           \
    {                                                                                              \
        .name = (name_), .domain = MF_DOMAIN_INTERNAL, .flags = MF_BINARY_FLAGS,                   \
        .accepts = MF_NUMBERS, .variant = &(const mf_binary_function){__VA_ARGS__},                \
        .parse = mf_parse_binary, .run = mf_run_binary_function, MF_BINARY_SHAPE                   \
    }

const mf_op mf_op_min_of_two = PAIR("Min", MF_BINARY_MIN, smaller_real, smaller_integer);
const mf_op mf_op_max_of_two = PAIR("Max", MF_BINARY_MAX, larger_real, larger_integer);

static minfer_status expand_chain(mf_expander *e, const void *params) {
    (void)params;
    mf_value *result = e->in[0];
    for (size_t i = 1; i < e->in_count; i++) {
        MF_REQUIRE(e->in[i], "input %zu is missing", i);
        result = mf_emit(e, e->operation->op->variant, MF_INPUTS(result, e->in[i]), MF_PLAIN);
    }
    e->out[0] = e->in_count > 1 ? result : mf_emit(e, &mf_op_identity, MF_INPUTS(result), MF_PLAIN);
    return MINFER_OK;
}

static minfer_status expand_mean(mf_expander *e, const void *params) {
    MF_TRY(expand_chain(e, params));
    mf_value *count = mf_emit_scalar(e, e->describe(e->in[0])->dtype, (double)e->in_count);
    e->out[0] = mf_emit(e, &mf_op_div, MF_INPUTS(e->out[0], count), MF_PLAIN);
    return MINFER_OK;
}

#define VARIADIC(name_, types_, link, expand_)                                                     \
    {                                                                                              \
        .name = (name_), .since = 1, .inputs = {1, MF_VARIADIC}, .outputs = {1, 1},                \
        .flags = MF_OP_ONE_TYPE, .accepts = (types_), .computes = MF_REALS, .variant = (link),     \
        .expand = (expand_)                                                                        \
    }

const mf_op mf_op_sum = VARIADIC("Sum", MF_NUMBERS, &mf_op_add, expand_chain);
const mf_op mf_op_mean = VARIADIC("Mean", MF_FLOATS, &mf_op_add, expand_mean);
const mf_op mf_op_min = VARIADIC("Min", MF_NUMBERS, &mf_op_min_of_two, expand_chain);
const mf_op mf_op_max = VARIADIC("Max", MF_NUMBERS, &mf_op_max_of_two, expand_chain);
