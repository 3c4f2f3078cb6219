/* Pack and Unpack: between codes of a byte each and a stream of bits, along an axis.
 *
 * Each group of codes is the digits of one number, the lowest first, and the stream has `width`
 * bits for each such number. The attribute `bits` means groups of one. */
#include "ops/engines/lines.h"
#include "ops/registry.h"

typedef struct pack_params {
    int64_t axis;
    uint64_t radix;
    size_t group_size, width;
    minfer_dtype words; /* Pack's result */
} pack_params;

typedef struct pack_plan {
    mf_lines codes;
    size_t words, word_bytes; /* of a line */
} pack_plan;

static minfer_status parse(mf_parser *parser, void *data) {
    pack_params *params = data;
    const bool by_bits = mf_has_attribute(parser, "bits");
    MF_REQUIRE(mf_has_attribute(parser, "radix") != by_bits &&
                   mf_has_attribute(parser, "group_size") != by_bits,
               "it needs either bits, or radix and group_size");
    const int64_t bits = mf_attribute_int(parser, "bits", 1);
    MF_REQUIRE(bits >= 1 && bits <= 8, "bits is %" PRId64 ", and should be from 1 to 8", bits);
    const int64_t radix = mf_attribute_int(parser, "radix", 1 << bits);
    const int64_t group_size = mf_attribute_int(parser, "group_size", 1);
    MF_REQUIRE(radix >= 2 && radix <= 256 && group_size >= 1,
               "there cannot be groups of %" PRId64 " in radix %" PRId64, group_size, radix);
    int64_t numbers = 1;
    for (int64_t i = 0; i < group_size; i++) {
        MF_REQUIRE(numbers <= INT64_MAX / radix,
                   "a group of %" PRId64 " in radix %" PRId64 " does not fit in int64", group_size,
                   radix);
        numbers *= radix;
    }
    *params =
        (pack_params){mf_attribute_int(parser, "axis", -1), (uint64_t)radix, (size_t)group_size};
    while ((numbers - 1) >> params->width)
        params->width++;
    return MINFER_OK;
}

static minfer_status parse_pack(mf_parser *parser, void *data) {
    pack_params *params = data;
    MF_TRY(parse(parser, params));
    params->words = mf_attribute_dtype(parser, "output_type", MINFER_UINT8);
    MF_REQUIRE(params->words == MINFER_UINT8 || params->words == MINFER_UINT32,
               "output_type cannot be %s", minfer_dtype_name(params->words));
    return MINFER_OK;
}

static minfer_status types_pack(const mf_step *step) {
    step->out[0]->dtype = ((const pack_params *)step->params)->words;
    return MINFER_OK;
}

static minfer_status types_unpack(const mf_step *step) {
    step->out[0]->dtype = MINFER_UINT8;
    return mf_check_type(step, 1, MF_TYPE(INT64));
}

static const pack_plan *plan_lines(mf_step *step, const mf_tensor *codes, int axis,
                                   minfer_dtype words) {
    const pack_params *params = step->params;
    pack_plan *plan = step->plan;
    plan->codes = mf_lines_along(codes, axis);
    plan->word_bytes = mf_dtype_size(words);
    const uint64_t bits =
        (uint64_t)mf_divide_up(plan->codes.count, params->group_size) * params->width;
    plan->words = mf_divide_up(mf_narrow((bits + 7) / 8), plan->word_bytes);
    step->flops = 64 * (double)mf_count(codes);
    return plan;
}

static minfer_status infer_pack(mf_step *step) {
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    int axis;
    MF_TRY(mf_resolve_axis(step, ((const pack_params *)step->params)->axis, in->rank, &axis));
    mf_copy_shape(out, in);
    out->dims[axis] = (int64_t)plan_lines(step, in, axis, out->dtype)->words;
    return MINFER_OK;
}

static minfer_status infer_unpack(mf_step *step) {
    const mf_tensor *in = step->in[0];
    mf_tensor *out = step->out[0];
    int axis;
    MF_TRY(mf_resolve_axis(step, ((const pack_params *)step->params)->axis, in->rank, &axis));
    MF_REQUIRE(mf_count(step->in[1]) == 1, "the count should be one number");
    mf_copy_shape(out, in);
    out->dims[axis] = mf_read_int(step->in[1], 0);
    MF_TRY(mf_check_shape(out));
    const size_t words = plan_lines(step, out, axis, in->dtype)->words;
    MF_REQUIRE((int64_t)words == in->dims[axis],
               "%" PRId64 " codes take %zu words, but there are %" PRId64, out->dims[axis], words,
               in->dims[axis]);
    return MINFER_OK;
}

/* The words of one line, and the bits that are on their way to or from them. */
typedef struct bit_stream {
    void *words;
    size_t at, stride, word_bits;
    uint64_t held;
    size_t held_bits; /* fewer than a word's, between calls */
} bit_stream;

static bit_stream stream_of(const pack_plan *plan, const mf_tensor *words, const mf_bundle *line) {
    return (bit_stream){words->data, mf_bundle_start(line, plan->words, plan->codes.inner),
                        plan->codes.inner, 8 * plan->word_bytes};
}

/* These two move at most 32 bits. */
static inline void put_bits(bit_stream *s, uint32_t value, size_t bits) {
    s->held |= (uint64_t)value << s->held_bits;
    for (s->held_bits += bits; s->held_bits >= s->word_bits; s->held_bits -= s->word_bits) {
        if (s->word_bits == 8)
            ((uint8_t *)s->words)[s->at] = (uint8_t)s->held;
        else
            ((uint32_t *)s->words)[s->at] = (uint32_t)s->held;
        s->held >>= s->word_bits;
        s->at += s->stride;
    }
}

static inline uint64_t take_bits(bit_stream *s, size_t bits) {
    for (; s->held_bits < bits; s->held_bits += s->word_bits, s->at += s->stride) {
        const uint64_t word = s->word_bits == 8 ? ((const uint8_t *)s->words)[s->at]
                                                : ((const uint32_t *)s->words)[s->at];
        s->held |= word << s->held_bits;
    }
    const uint64_t value = s->held & (((uint64_t)1 << bits) - 1);
    s->held >>= bits;
    s->held_bits -= bits;
    return value;
}

static minfer_status run_pack(const mf_step *step, mf_worker *worker) {
    const pack_params params = *(const pack_params *)step->params;
    const mf_lines lines = ((const pack_plan *)step->plan)->codes;
    const size_t low_bits = mf_min(params.width, 32);
    mf_range rest = mf_share(worker, lines.outer * lines.inner);
    for (mf_bundle line; mf_next_bundle(&rest, lines.inner, 1, &line);) {
        const uint8_t *codes =
            (const uint8_t *)step->in[0]->data + mf_bundle_start(&line, lines.count, lines.inner);
        bit_stream stream = stream_of(step->plan, step->out[0], &line);
        for (size_t first = 0; first < lines.count; first += params.group_size) {
            uint64_t number = 0;
            for (size_t i = mf_min(first + params.group_size, lines.count); i-- > first;) {
                const unsigned code = codes[i * lines.inner];
                MF_REQUIRE(code < params.radix, "the code %u is not below %" PRIu64, code,
                           params.radix);
                number = number * params.radix + code;
            }
            put_bits(&stream, (uint32_t)number, low_bits);
            put_bits(&stream, (uint32_t)(number >> 32), params.width - low_bits);
        }
        put_bits(&stream, 0,
                 stream.word_bits - 1); /* which completes a word only if one is begun */
    }
    return MINFER_OK;
}

static minfer_status run_unpack(const mf_step *step, mf_worker *worker) {
    const pack_params params = *(const pack_params *)step->params;
    const mf_lines lines = ((const pack_plan *)step->plan)->codes;
    const size_t low_bits = mf_min(params.width, 32);
    mf_range rest = mf_share(worker, lines.outer * lines.inner);
    for (mf_bundle line; mf_next_bundle(&rest, lines.inner, 1, &line);) {
        uint8_t *codes =
            (uint8_t *)step->out[0]->data + mf_bundle_start(&line, lines.count, lines.inner);
        bit_stream stream = stream_of(step->plan, step->in[0], &line);
        for (size_t first = 0; first < lines.count; first += params.group_size) {
            uint64_t number = take_bits(&stream, low_bits);
            number |= take_bits(&stream, params.width - low_bits) << 32;
            for (size_t i = first; i < mf_min(first + params.group_size, lines.count); i++) {
                /* A group of one never divides. */
                const uint64_t higher = number < params.radix ? 0 : number / params.radix;
                codes[i * lines.inner] = (uint8_t)(number - higher * params.radix);
                number = higher;
            }
        }
    }
    return MINFER_OK;
}

#define PACKING                                                                                    \
    .since = 29, .outputs = {1, 1}, .flags = MF_OP_KEEPS_RANK, .params_size = sizeof(pack_params), \
    .plan_size = sizeof(pack_plan)

const mf_op mf_op_pack = {
    .name = "Pack",
    PACKING,
    .inputs = {1, 1},
    .accepts = MF_TYPE(UINT8),
    .parse = parse_pack,
    .types = types_pack,
    .infer = infer_pack,
    .run = run_pack,
};

const mf_op mf_op_unpack = {
    .name = "Unpack",
    PACKING,
    .inputs = {2, 2},
    .shape_inputs = MF_INPUT(1),
    .accepts = MF_TYPE(UINT8) | MF_TYPE(UINT32),
    .parse = parse,
    .types = types_unpack,
    .infer = infer_unpack,
    .run = run_unpack,
};
