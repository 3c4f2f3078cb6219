/* BlockedMatMul and com.microsoft's MatMulNBits: floats times weights of a few bits. The two differ
 * in how the weights are stored. */
#include "ops/quantize/blocked_matmul.h"
#include "backends/gemm/gemm.h"

#include "ops/engines/epilogue.h"
#include "ops/engines/vectors.h"
#include "ops/quantize/integer.h"
#include "ops/quantize/scales.h"
#include "ops/registry.h"

#include <string.h>

enum {
    /* Up to this many rows, each worker stages all of A for itself, which saves a barrier. */
    FEW_ROWS = 2,
    /* From this many rows in f32, it pays to dequantise each panel once, for the f32 microkernel.
     */
    MANY_ROWS = 24,
    /* That is done for blocks of this many rows of A, and slices of about this depth. */
    DEQUANTIZED_ROWS = 288,
    DEQUANTIZED_DEPTH = 512,
};

typedef struct blocked_plan {
    mf_blocked_weights weights;
    mf_fusion fusion;
    mf_gemm gemm;
    size_t rows, row_bytes; /* of A, as it is staged */
    size_t staged, packed;  /* in the shared scratch */
    bool dequantizes;
    size_t slice_blocks; /* that are dequantised at once */
    size_t own;          /* in a worker's scratch, after a row of floats: its A or its slice */
} blocked_plan;

static minfer_status read_size(mf_parser *parser, const char *name, int64_t absent, size_t *size) {
    const int64_t value = mf_attribute_int(parser, name, absent);
    MF_REQUIRE(value >= 0 && value <= INT32_MAX, "%s is %s", name,
               mf_has_attribute(parser, name) ? "out of range" : "missing");
    *size = (size_t)value;
    return MINFER_OK;
}

minfer_status mf_parse_block_sizes(mf_parser *parser, mf_blocked_params *params) {
    MF_TRY(read_size(parser, "block_size", 0, &params->block_size));
    MF_TRY(read_size(parser, "K", -1, &params->k));
    MF_TRY(read_size(parser, "N", -1, &params->n));
    MF_REQUIRE(params->block_size > 0 && params->block_size % 16 == 0,
               "block_size is %zu, and should be a multiple of 16", params->block_size);
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *data) {
    mf_blocked_params *params = data;
    mf_need_default(parser, "weight_prepacked", 0);
    MF_TRY(mf_parse_block_sizes(parser, params));
    MF_TRY(read_size(parser, "bits", 4, &params->bits));
    if (params->bits != 2 && params->bits != 4 && params->bits != 8)
        return MF_UNSUPPORTED("weights of %zu bits are not supported", params->bits);
    /* Levels 2 to 4 allow float16, bfloat16 and int8. */
    const int64_t level = mf_attribute_int(parser, "accuracy_level", 0);
    params->rounds = level >= 2;
    params->to_bytes = level >= 4;
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const bool nbits = ((const mf_blocked_params *)step->params)->bits > 0;
    MF_TRY(mf_check_type(step, MF_BLOCKED_QUANTS, nbits ? MF_TYPE(UINT8) : MF_SMALL_QUANTS));
    MF_TRY(mf_check_type(step, MF_BLOCKED_SCALES, MF_FLOATS));
    MF_TRY(mf_check_type(step, MF_BLOCKED_BIAS, MF_FLOATS));
    return nbits ? mf_check_type(step, MF_BLOCKED_ZEROS, MF_TYPE(UINT8) | MF_FLOATS)
                 : mf_check_same_type(step, MF_BLOCKED_ZEROS, MF_BLOCKED_QUANTS);
}

static minfer_status check_count(const mf_tensor *tensor, const char *name, size_t count) {
    MF_REQUIRE(!tensor || mf_count(tensor) == count, "the %s have the shape %s, and should be %zu",
               name, mf_shape_text(tensor).text, count);
    return MINFER_OK;
}

/* Each tensor has a row for each column. Weights share bytes, and so do integer zero points. */
minfer_status mf_describe_nbits(const mf_blocked_params *params, mf_tensor *const *in,
                                mf_blocked_weights *w) {
    const size_t n = params->n, bits = params->bits, per_byte = 8 / bits;
    const size_t blocks = mf_divide_up(params->k, params->block_size);
    const bool shared = in[MF_BLOCKED_ZEROS] && in[MF_BLOCKED_ZEROS]->dtype == MINFER_UINT8;
    *w = (mf_blocked_weights){
        params->k,
        n,
        bits,
        params->block_size,
        .quants = {blocks * params->block_size, 1, bits},
        .scales = {blocks, 1},
        .zeros = {shared ? mf_round_up(blocks, per_byte) : blocks, 1, shared ? bits : 0},
        .default_zero = (float)(1U << (bits - 1))};
    MF_TRY(check_count(in[MF_BLOCKED_QUANTS], "weights", n * w->quants.column_stride / per_byte));
    MF_TRY(check_count(in[MF_BLOCKED_SCALES], "scales", n * blocks));
    return check_count(in[MF_BLOCKED_ZEROS], "zero points",
                       n * w->zeros.column_stride / (shared ? per_byte : 1));
}

static minfer_status describe_matrix(const mf_blocked_params *params, mf_tensor *const *in,
                                     mf_blocked_weights *w) {
    const mf_tensor *quants = in[MF_BLOCKED_QUANTS];
    MF_REQUIRE(quants->rank == 2, "the weights have the shape %s", mf_shape_text(quants).text);
    const bool transposed = params->transposed, single = mf_count(in[MF_BLOCKED_SCALES]) == 1;
    const size_t k = (size_t)quants->dims[transposed], n = (size_t)quants->dims[!transposed];
    const size_t size = params->block_size && !single ? params->block_size : mf_max(k, 1);
    const size_t blocks = params->block_size ? mf_divide_up(k, size) : 1;
    const size_t bits = minfer_dtype_bits(quants->dtype);
    *w = (mf_blocked_weights){k,
                              n,
                              bits,
                              size,
                              .quants = {transposed ? k : 1, transposed ? 1 : n},
                              .default_zero = mf_dtype_in(quants->dtype, MF_SIGNED_QUANTS)
                                                  ? (float)(1U << (bits - 1))
                                                  : 0};
    if (!single)
        w->scales = w->zeros = (mf_element_layout){transposed ? blocks : 1, transposed ? 1 : n};
    MF_TRY(check_count(in[MF_BLOCKED_SCALES], "scales", single ? 1 : n * blocks));
    return check_count(in[MF_BLOCKED_ZEROS], "zero points", single ? 1 : n * blocks);
}

static minfer_status describe(const mf_kernels *kernels, const mf_operation *operation,
                              mf_tensor *const *in, bool constant, mf_blocked_weights *w) {
    const mf_blocked_params *params = operation->params;
    /* MatMulNBits with no weights at all, as an adapter that is off has, sums over nothing. */
    if (params->bits && mf_count(in[MF_BLOCKED_QUANTS]) == 0)
        *w = (mf_blocked_weights){0, params->n, params->bits, params->block_size};
    else
        MF_TRY((params->bits ? mf_describe_nbits : describe_matrix)(params, in, w));
    mf_plan_blocked_weights(w, kernels, in[MF_BLOCKED_ZEROS] != NULL, params->rounds);
    if (MF_HAS_DECODING && params->to_bytes && !operation->exact)
        mf_prefer_bytes(w, kernels, constant ? in[MF_BLOCKED_SCALES] : NULL);
    return MINFER_OK;
}

static mf_blocked_packing packing_of(const mf_kernels *kernels, const mf_blocked_weights *weights,
                                     mf_tensor *const *in, void *packed) {
    return (mf_blocked_packing){
        kernels, weights, in[MF_BLOCKED_QUANTS], in[MF_BLOCKED_SCALES], in[MF_BLOCKED_ZEROS],
        packed};
}

static minfer_status pack(mf_packer *packer, void *data) {
    mf_blocked_params *params = data;
    const mf_tensor *zeros = packer->in[MF_BLOCKED_ZEROS];
    if (!packer->in[MF_BLOCKED_QUANTS]->data || !packer->in[MF_BLOCKED_SCALES]->data ||
        (zeros && !zeros->data))
        return MINFER_OK;
    MF_TRY(describe(packer->kernels, packer->operation, packer->in, true, &params->weights));
    params->packed = mf_pool_block(packer->weights, params->weights.bytes);
    MF_ALLOCATED(params->packed);
    mf_blocked_packing job =
        packing_of(packer->kernels, &params->weights, packer->in, params->packed);
    mf_team_run(packer->team, mf_pack_blocked_weights, &job);
    params->packed = packer->share(packer, params->packed, params->weights.bytes);
    packer->consumed =
        MF_INPUT(MF_BLOCKED_QUANTS) | MF_INPUT(MF_BLOCKED_SCALES) | MF_INPUT(MF_BLOCKED_ZEROS);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_blocked_params *params = step->params;
    blocked_plan *plan = step->plan;
    const mf_tensor *a = step->in[MF_BLOCKED_A];
    plan->weights = params->weights;
    if (!params->packed && !mf_shape_is_known(step->in[MF_BLOCKED_QUANTS]))
        return MF_NOT_KNOWN_YET;
    if (!params->packed)
        MF_TRY(describe(step->kernels, step->operation, step->in, false, &plan->weights));
    MF_TRY(mf_check_rank(step, MF_BLOCKED_A, 1, MF_MAX_RANK));
    const size_t k = params->bits ? params->k : plan->weights.k;
    MF_REQUIRE(mf_dims_may_match(a->dims[a->rank - 1], (int64_t)k),
               "inner sizes %" PRId64 " and %zu differ", a->dims[a->rank - 1], k);
    MF_TRY(check_count(step->in[MF_BLOCKED_BIAS], "biases", plan->weights.n));
    mf_copy_shape(step->out[0], a);
    step->out[0]->dims[a->rank - 1] = (int64_t)plan->weights.n;
    plan->rows = mf_span(a, 0, a->rank - 1);
    return mf_infer_fusion(step, true, &plan->fusion);
}

static minfer_status plan(mf_step *step) {
    blocked_plan *plan = step->plan;
    const mf_blocked_weights *w = &plan->weights;
    const mf_block_format *format = &w->ukernel.format;
    const size_t width = w->ukernel.base.width;
    plan->dequantizes = MF_HAS_DECODING && !format->rounds && plan->rows >= MANY_ROWS && w->k > 0;
    plan->row_bytes = plan->dequantizes
                          ? mf_odd_cache_lines(mf_narrow((uint64_t)w->k * sizeof(float)))
                          : mf_times(w->ukernel.blocks, mf_staged_block_bytes(format));
    /* To the driver, B is a packed matrix whose depth is all rows of all blocks. */
    plan->gemm =
        (mf_gemm){.kernels = step->kernels,
                  .ukernel = &w->ukernel.base,
                  .batch = 1,
                  .m = plan->rows,
                  .n = w->n,
                  .k = w->panel_bytes / (width * MF_WORD),
                  .packed = true,
                  .unsliced = true,
                  .wanted_rows = plan->dequantizes ? DEQUANTIZED_ROWS
                                                   : step->kernels->tuning[MF_TUNE_BLOCKED_ROWS]};
    mf_gemm_plan(&plan->gemm, step->threads);
    mf_plan_fusion(step, &plan->fusion);
    const size_t staged_bytes = mf_times(plan->rows, plan->row_bytes);
    plan->own = step->worker_bytes =
        mf_round_up(mf_narrow((uint64_t)w->k * sizeof(float)), MF_CACHE_LINE);
    if (plan->rows <= FEW_ROWS)
        step->worker_bytes += staged_bytes;
    else
        plan->staged = mf_take_shared(step, staged_bytes);
    if (plan->dequantizes) {
        plan->slice_blocks = mf_divide_up(w->ukernel.blocks, mf_max(w->k / DEQUANTIZED_DEPTH, 1));
        step->worker_bytes +=
            (plan->slice_blocks * w->sub_block_size + MF_LONGEST_BLOCK) * width * sizeof(float);
    }
    if (step->in[MF_BLOCKED_QUANTS])
        plan->packed = mf_take_shared(step, w->bytes);
    step->flops = 2 * (double)mf_count(&plan->fusion.result) * (double)w->k;
    step->kernel = format->bytes ? "int8" : format->rounds ? "int16" : "float32";
    return MINFER_OK;
}

/* Takes a row of A through its norm or gate, and into the form that the microkernel reads. */
static void stage_row(const mf_step *step, size_t row, float *scratch, void *staged) {
    const mf_blocked_params *params = step->params;
    const blocked_plan *plan = step->plan;
    const mf_blocked_weights *w = &plan->weights;
    const mf_kernels *kernels = step->kernels;
    const mf_tensor *factors = step->in[MF_BLOCKED_FACTORS];
    const float *in = mf_element(step->in[MF_BLOCKED_A], row * w->k);
    float *floats = plan->dequantizes ? staged : scratch;
    if (w->k == 0)
        return;
    if (params->normalizes)
        kernels->rows.rms_norm(in, floats, w->k, factors->data, NULL, params->epsilon);
    else if (factors)
        mf_binary_floats(kernels, MF_BINARY_MULTIPLY, in, mf_element(factors, row * w->k), floats,
                         w->k);
    else if (plan->dequantizes)
        memcpy(floats, in, w->k * sizeof(float));
    if (!plan->dequantizes)
        (w->ukernel.format.bytes ? kernels->decoding.stage_bytes : kernels->quantized.stage)(
            &w->ukernel.format, factors ? floats : in, w->k, w->sub_block_size, staged);
}

/* The first slice applies the bias and the residual, later ones add to C, and the last activates.
 */
static void multiply_dequantized(const mf_step *step, const mf_gemm_task *task,
                                 const mf_gemm_operands *operands, float *slice) {
    const blocked_plan *plan = step->plan;
    const mf_blocked_weights *w = &plan->weights;
    const mf_range columns = mf_panel_columns(&plan->gemm.b, task->panel);
    const char *panel = (const char *)operands->b + task->panel * w->panel_bytes;
    float *c = (float *)operands->c + columns.begin;
    for (size_t block = 0; block < w->ukernel.blocks; block += plan->slice_blocks) {
        const mf_range blocks = {block, mf_min(block + plan->slice_blocks, w->ukernel.blocks)};
        const size_t first = block * w->sub_block_size;
        step->kernels->decoding.dequantize_panel(&w->ukernel, panel, blocks, w->sub_block_size,
                                                 slice);
        mf_strip strip = {.rows = task->rows.end - task->rows.begin,
                          .columns = columns.end - columns.begin,
                          .depth = mf_min(blocks.end * w->sub_block_size, w->k) - first,
                          .a = {(const float *)operands->a.data + first, operands->a.stride},
                          .b = slice,
                          .b_stride = w->ukernel.base.width * sizeof(float),
                          .c = c,
                          .c_stride = operands->c_stride,
                          .epilogue = block == 0
                                          ? mf_epilogue_at(operands->epilogue, 0, columns.begin)
                                          : mf_accumulate_into(c, operands->c_stride, 1),
                          .prefetch = panel + w->panel_bytes,
                          .prefetch_bytes = w->panel_bytes};
        strip.epilogue.activation =
            blocks.end == w->ukernel.blocks ? operands->epilogue.activation : (mf_activation){0};
        mf_multiply_plain(step->kernels, &strip);
    }
}

static void multiply(const mf_step *step, const char *staged, const char *packed,
                     mf_worker *worker) {
    const blocked_plan *plan = step->plan;
    const size_t c_stride = plan->gemm.n * sizeof(float);
    mf_epilogue epilogue = mf_fusion_epilogue(step, &plan->fusion);
    epilogue.bias = step->in[MF_BLOCKED_BIAS] ? step->in[MF_BLOCKED_BIAS]->data : NULL;
    char *out = mf_fusion_target(step, &plan->fusion);
    mf_gemm_operands operands = {0};
    for (mf_gemm_task task = {0}; mf_gemm_next(&plan->gemm, worker, &task);) {
        const size_t row = task.rows.begin;
        if (task.new_rows)
            operands = (mf_gemm_operands){.a = {staged + row * plan->row_bytes, plan->row_bytes},
                                          .b = packed,
                                          .c = out + row * c_stride,
                                          .c_stride = c_stride,
                                          .epilogue = mf_epilogue_at(epilogue, row, 0)};
        if (MF_HAS_DECODING && plan->dequantizes)
            multiply_dequantized(step, &task, &operands,
                                 (float *)((char *)worker->scratch + plan->own));
        else
            mf_gemm_compute(&plan->gemm, &task, &operands, NULL);
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const blocked_plan *plan = step->plan;
    char *shared = step->shared, *packed = ((const mf_blocked_params *)step->params)->packed;
    const bool packs = !packed, shares = plan->rows > FEW_ROWS;
    if (packs) {
        packed = shared + plan->packed;
        mf_blocked_packing job = packing_of(step->kernels, &plan->weights, step->in, packed);
        mf_pack_blocked_weights(worker, &job);
    }
    char *staged = shares ? shared + plan->staged : (char *)worker->scratch + plan->own;
    const mf_range rows = shares ? mf_share(worker, plan->rows) : (mf_range){0, plan->rows};
    for (size_t row = rows.begin; row < rows.end; row++)
        stage_row(step, row, worker->scratch, staged + row * plan->row_bytes);
    if (packs || shares)
        mf_barrier(worker);
    multiply(step, staged, packed, worker);
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

const mf_op mf_op_blocked_matmul = {
    .name = "BlockedMatMul",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {3, MF_BLOCKED_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC,
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(mf_blocked_params),
    .plan_size = sizeof(blocked_plan),
    .types = types,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};

/* Whether g_idx is known to put each row in the block that it lies in. */
static bool keeps_blocks(const mf_blocked_params *params, const mf_tensor *groups) {
    if (!groups->data || groups->dtype != MINFER_INT32 || mf_count(groups) < params->k)
        return false;
    for (size_t i = 0; i < params->k; i++)
        if ((uint64_t)mf_read_int(groups, i) != i / params->block_size)
            return false;
    return true;
}

/* MatMulNBits's inputs are A, the weights, their scales and zero points, g_idx and the bias. */
static minfer_status expand_nbits(mf_expander *e, const void *params) {
    mf_value *const *in = e->in;
    const mf_tensor *quants = e->describe(in[1]);
    const bool empty = mf_shape_is_known(quants) && mf_count(quants) == 0;
    if (in[4] && !empty && !keeps_blocks(params, e->describe(in[4]))) {
        mf_value *y = mf_emit(e, &mf_op_regrouped_matmul, (mf_values){in, 5}, MF_PARSED(params));
        e->out[0] = in[5] ? mf_emit(e, &mf_op_add, MF_INPUTS(y, in[5]), MF_PLAIN) : y;
        return MINFER_OK;
    }
    e->out[0] = mf_emit(e, &mf_op_blocked_matmul, MF_INPUTS(in[0], in[1], in[2], in[3], in[5]),
                        MF_PARSED(params));
    return MINFER_OK;
}

const mf_op mf_op_matmul_nbits = {
    .name = "MatMulNBits",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {3, 6},
    .outputs = {1, 1},
    .params_size = sizeof(mf_blocked_params),
    .parse = parse,
    .expand = expand_nbits,
};
