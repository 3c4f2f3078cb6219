/* Logic and bit operations. All but the shift see any type as bytes, and take a vector at a time.
 */
#include "ops/engines/binary.h"
#include "ops/engines/unary.h"
#include "ops/registry.h"

/* One formula gives And, Or, Xor and Not: (a & b & both) ^ ((a ^ b) & one) ^ flip. `both` has the
 * bits that are set where both inputs' are, and `one` those set where just one is. */
typedef struct gate {
    uint8_t both, one, flip;
} gate;

typedef uint8_t bits __attribute__((vector_size(16), aligned(1), may_alias));

#define THROUGH(by, a, b) (((a) & (b) & (by).both) ^ (((a) ^ (b)) & (by).one) ^ (by).flip)

static void combine(const mf_step *step, const uint8_t *a, const uint8_t *b, size_t at,
                    size_t count) {
    const gate by = *(const gate *)step->operation->op->variant;
    const size_t bytes = count * mf_dtype_size(step->out[0]->dtype);
    uint8_t *out = mf_element(step->out[0], at);
    size_t i = 0;
    for (; by.flip && i + sizeof(bits) <= bytes; i += sizeof(bits)) /* Not needs only this */
        *(bits *)(out + i) = *(const bits *)(a + i) ^ by.flip;
    for (; i + sizeof(bits) <= bytes; i += sizeof(bits)) {
        const bits x = *(const bits *)(a + i), y = *(const bits *)(b + i);
        *(bits *)(out + i) = THROUGH(by, x, y);
    }
    for (; i < bytes; i++)
        out[i] = (uint8_t)THROUGH(by, a[i], b[i]);
}

static minfer_status run_gate(const mf_step *step, mf_worker *worker) {
    mf_broadcast_iterator iterator =
        mf_iterate_inputs(step, worker, mf_dtype_size(step->out[0]->dtype));
    mf_stretched a, b;
    a.source = b.source = NULL;
    for (mf_patch patch; mf_next_patch(&iterator, &patch);)
        combine(step, mf_patch_input(step, &patch, 0, &a), mf_patch_input(step, &patch, 1, &b),
                patch.at, patch.rows * patch.width);
    return MINFER_OK;
}

#define GATE(name_, since_, types_, ...)                                                           \
    {                                                                                              \
        .name = (name_), .since = (since_), .flags = MF_BINARY_FLAGS, .accepts = (types_),         \
        .variant = &(const gate){__VA_ARGS__}, .parse = mf_parse_binary, .run = run_gate,          \
        MF_BINARY_SHAPE                                                                            \
    }

const mf_op mf_op_and = GATE("And", 1, MF_TYPE(BOOL), .both = 1);
const mf_op mf_op_or = GATE("Or", 1, MF_TYPE(BOOL), .both = 1, .one = 1);
const mf_op mf_op_xor = GATE("Xor", 1, MF_TYPE(BOOL), .one = 1);
const mf_op mf_op_bitwise_and = GATE("BitwiseAnd", 18, MF_INTEGERS, .both = 0xff);
const mf_op mf_op_bitwise_or = GATE("BitwiseOr", 18, MF_INTEGERS, .both = 0xff, .one = 0xff);
const mf_op mf_op_bitwise_xor = GATE("BitwiseXor", 18, MF_INTEGERS, .one = 0xff);

static minfer_status run_not(const mf_step *step, mf_worker *worker) {
    const mf_range share = mf_share_elements(worker, step->in[0]);
    const uint8_t *in = mf_element(step->in[0], share.begin);
    combine(step, in, in, share.begin, share.end - share.begin);
    return MINFER_OK;
}

#define INVERTER(name_, since_, types_, bits)                                                      \
    {                                                                                              \
        .name = (name_), .since = (since_), .inputs = {1, 1}, .flags = MF_UNARY_FLAGS,             \
        .accepts = (types_), .variant = &(const gate){.both = (bits), .flip = (bits)},             \
        .run = run_not, MF_UNARY_SHAPE                                                             \
    }

const mf_op mf_op_not = INVERTER("Not", 1, MF_TYPE(BOOL), 1);
const mf_op mf_op_bitwise_not = INVERTER("BitwiseNot", 18, MF_INTEGERS, 0xff);

/* ---- BitShift: a shift by the type's width or more leaves only the sign ---- */

static int64_t shift_left(int64_t x, int64_t by, bool is_unsigned) {
    (void)is_unsigned;
    return (uint64_t)by < 64 ? (int64_t)((uint64_t)x << by) : 0;
}

static int64_t shift_right(int64_t x, int64_t by, bool is_unsigned) {
    const uint64_t fill = x < 0 && !is_unsigned ? UINT64_MAX : 0;
    return (int64_t)((uint64_t)by < 64 ? (((uint64_t)x ^ fill) >> by) ^ fill : fill);
}

static minfer_status parse_shift(mf_parser *parser, void *params) {
    static const mf_binary_function shifts[] = {{MF_BINARY_SHIFT_LEFT, .integer = shift_left},
                                                {MF_BINARY_SHIFT_RIGHT, .integer = shift_right}};
    mf_binary_params *binary = params;
    mf_need_attribute(parser, "direction");
    binary->function =
        &shifts[mf_attribute_choice(parser, "direction", MF_CHOICES("LEFT", "RIGHT"))];
    return MINFER_OK;
}

const mf_op mf_op_bit_shift = {
    .name = "BitShift",
    .since = 11,
    .flags = MF_BINARY_FLAGS,
    .accepts = MF_INTEGERS,
    .parse = parse_shift,
    .run = mf_run_binary_function,
    MF_BINARY_SHAPE,
};
