/* com.microsoft's GatherBlockQuantized: slices of a table of a few bits, dequantised as they are
 * read. An index that is out of range gives zeros. */
#include "ops/engines/indices.h"
#include "ops/quantize/scales.h"
#include "ops/registry.h"

#include <string.h>

enum {
    TABLE,
    INDICES,
    SCALES,
    ZEROS,
    INPUTS
};

typedef struct gather_params {
    int64_t gather_axis, quantize_axis;
    size_t block_size, bits;
} gather_params;

/* In a uint8 table, weights and zero points of fewer bits share bytes. */
typedef struct gather_plan {
    size_t bits;       /* that each weight takes in this table */
    mf_tensor table;   /* its shape in weights */
    int along, across; /* the axes of the indices and of the blocks */
    size_t block_size;
    /* The output is copied in runs: rows of the table, or elements if the indices pick those. */
    size_t width, runs; /* the second for each index */
} gather_plan;

static minfer_status parse(mf_parser *parser, void *params) {
    const int64_t size = mf_attribute_int(parser, "block_size", 128);
    const int64_t bits = mf_attribute_int(parser, "bits", 4);
    MF_REQUIRE(size >= 0 && size <= INT32_MAX, "block_size is %" PRId64, size);
    MF_REQUIRE(bits == 2 || bits == 4 || bits == 8, "bits is %" PRId64, bits);
    *(gather_params *)params =
        (gather_params){mf_attribute_int(parser, "gather_axis", 0),
                        mf_attribute_int(parser, "quantize_axis", 1), (size_t)size, (size_t)bits};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    step->out[0]->dtype = step->in[SCALES]->dtype;
    MF_TRY(mf_check_type(step, INDICES, MF_INDICES));
    MF_TRY(mf_check_type(step, SCALES, MF_FLOATS));
    return mf_check_same_type(step, ZEROS, TABLE);
}

/* The scales have a size of 1 along any axis that shares them. */
static minfer_status check_scales(const mf_step *step) {
    const gather_plan *plan = step->plan;
    const mf_tensor *table = &plan->table, *scales = step->in[SCALES], *zeros = step->in[ZEROS];
    bool fits = scales->rank == table->rank;
    for (int axis = 0; fits && axis < table->rank; axis++)
        fits = axis == plan->across
                   ? (size_t)scales->dims[axis] ==
                         mf_divide_up((size_t)table->dims[axis], plan->block_size)
                   : scales->dims[axis] == table->dims[axis] || scales->dims[axis] == 1;
    const int last = table->rank - 1;
    MF_REQUIRE(fits && (!zeros || mf_count(zeros) ==
                                      mf_span(scales, 0, last) *
                                          mf_divide_up((size_t)scales->dims[last] * plan->bits, 8)),
               "the scales or the zero points do not fit a table of shape %s in blocks of %zu",
               mf_shape_text(step->in[TABLE]).text, plan->block_size);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const gather_params *params = step->params;
    gather_plan *plan = step->plan;
    const mf_tensor *indices = step->in[INDICES];
    mf_tensor *table = &plan->table, *out = step->out[0];
    *table = *step->in[TABLE];
    MF_TRY(mf_check_rank(step, TABLE, 1, MF_MAX_RANK));
    MF_TRY(mf_resolve_axis(step, params->gather_axis, table->rank, &plan->along));
    MF_TRY(mf_resolve_axis(step, params->quantize_axis, table->rank, &plan->across));
    const int last = table->rank - 1;
    plan->bits = table->dtype == MINFER_UINT8 ? params->bits : 8;
    table->dims[last] *= (int64_t)(8 / plan->bits);
    plan->block_size =
        params->block_size ? params->block_size : mf_max((size_t)table->dims[plan->across], 1);
    plan->width = plan->along == last ? 1 : (size_t)table->dims[last];
    plan->runs = mf_span(table, plan->along + 1, last);
    MF_TRY(check_scales(step));
    MF_TRY(mf_check_result_rank((size_t)indices->rank + (size_t)last));
    out->rank = 0;
    for (int axis = 0; axis <= last; axis++) {
        for (int i = 0; axis == plan->along && i < indices->rank; i++)
            out->dims[out->rank++] = indices->dims[i];
        if (axis != plan->along)
            out->dims[out->rank++] = table->dims[axis];
    }
    return MINFER_OK;
}

static int read_quant(const mf_tensor *tensor, size_t first_byte, size_t index, size_t bits) {
    const uint8_t byte = ((const uint8_t *)tensor->data)[first_byte + (uint64_t)index * bits / 8];
    return mf_dtype_in(tensor->dtype, MF_SIGNED_QUANTS)
               ? (byte ^ 0x80) - 0x80
               : byte >> index * bits % 8 & ((1 << bits) - 1);
}

/* Where the scale of the table's element lies. */
static size_t scale_of(const mf_step *step, size_t element) {
    const gather_plan *plan = step->plan;
    const int64_t *dims = step->in[SCALES]->dims;
    size_t at = 0, stride = 1;
    for (int axis = plan->table.rank - 1; axis >= 0; axis--) {
        const size_t position = element % (size_t)plan->table.dims[axis];
        if (dims[axis] > 1)
            at += (axis == plan->across ? position / plan->block_size : position) * stride;
        stride *= (size_t)dims[axis];
        element /= (size_t)plan->table.dims[axis];
    }
    return at;
}

/* Gives each of `count` weights of the table a byte, from weight `first` on. */
static const uint8_t *unpack(const mf_step *step, size_t first, size_t count, uint8_t *bytes) {
    typedef uint8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));
    const size_t bits = ((const gather_plan *)step->plan)->bits;
    const uint8_t *from = (const uint8_t *)step->in[TABLE]->data + (uint64_t)first * bits / 8;
    if (bits == 8)
        return from;
    size_t i = 0;
    for (; bits == 4 && i + 2 * sizeof(sixteen) <= count; i += 2 * sizeof(sixteen)) {
        const sixteen both = *(const sixteen *)(from + i / 2), low = both & 15, high = both >> 4;
        sixteen *to = (sixteen *)(bytes + i);
        to[0] = __builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
                                        7, 23);
        to[1] = __builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
                                        30, 15, 31);
    }
    for (; i < count; i++)
        bytes[i] = (uint8_t)read_quant(step->in[TABLE], 0, first + i, bits);
    return bytes;
}

/* Converts a run of weights to floats. Where they share bytes, it starts a byte or is one weight.
 */
static void read_weights(const mf_step *step, size_t first, float *out) {
    const gather_plan *plan = step->plan;
    const mf_tensor *table = step->in[TABLE];
    if (!mf_dtype_in(table->dtype, MF_SMALL_QUANTS)) {
        mf_convert(table->dtype, mf_element(table, first), MINFER_FLOAT32, out, plan->width);
        return;
    }
    const minfer_dtype dtype =
        mf_dtype_in(table->dtype, MF_SIGNED_QUANTS) ? MINFER_INT8 : MINFER_UINT8;
    uint8_t bytes[MF_BLOCK];
    for (size_t at = 0; at < plan->width; at += MF_BLOCK) {
        const size_t count = mf_min(plan->width - at, MF_BLOCK);
        mf_cast(step->kernels, dtype, unpack(step, first + at, count, bytes), MINFER_FLOAT32,
                out + at, count);
    }
}

typedef float four_floats __attribute__((vector_size(16), aligned(1), may_alias));

static void dequantize_run(const mf_step *step, size_t first, float *out) {
    const gather_plan *plan = step->plan;
    const mf_tensor *table = step->in[TABLE], *scales = step->in[SCALES], *zeros = step->in[ZEROS];
    const size_t bits = plan->bits, columns = (size_t)scales->dims[scales->rank - 1];
    const size_t sharing = columns == 1                      ? plan->width
                           : plan->across == table->rank - 1 ? plan->block_size
                                                             : 1; /* elements with one scale */
    const bool integers = mf_dtype_in(table->dtype, MF_SMALL_QUANTS);
    read_weights(step, first, out);
    const int usual = table->dtype == MINFER_UINT8 ? 1 << (bits - 1) : 0;
    for (size_t begin = 0, at = scale_of(step, first); begin < plan->width;
         begin += sharing, at++) {
        const float scale = ((const float *)scales->data)[at];
        const int zero = zeros ? read_quant(zeros, at / columns * mf_divide_up(columns * bits, 8),
                                            at % columns, bits)
                               : usual;
        const float center = integers ? (float)zero : 0;
        const size_t end = mf_min(begin + sharing, plan->width);
        size_t i = begin;
        for (; i + 4 <= end; i += 4)
            *(four_floats *)(out + i) = (*(four_floats *)(out + i) - center) * scale;
        for (; i < end; i++)
            out[i] = (out[i] - center) * scale;
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const gather_plan *plan = step->plan;
    const int64_t entries = plan->table.dims[plan->along];
    const size_t count = mf_count(step->in[INDICES]);
    const mf_range own = mf_share(worker, mf_count(step->out[0]) / plan->width);
    for (size_t i = own.begin; i < own.end; i++) {
        const int64_t index = mf_index_at(step->in[INDICES], i / plan->runs % count);
        float *out = mf_element(step->out[0], i * plan->width);
        if (index < -entries || index >= entries) {
            memset(out, 0, plan->width * sizeof *out);
            continue;
        }
        const size_t entry = i / plan->runs / count * (size_t)entries +
                             (size_t)(index < 0 ? index + entries : index);
        dequantize_run(step, (entry * plan->runs + i % plan->runs) * plan->width, out);
    }
    return MINFER_OK;
}

const mf_op mf_op_gather_block_quantized = {
    .name = "GatherBlockQuantized",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {3, INPUTS},
    .outputs = {1, 1},
    .accepts = MF_SMALL_QUANTS | MF_FLOAT8S | MF_TYPE(FLOAT4E2M1),
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(gather_params),
    .plan_size = sizeof(gather_plan),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
