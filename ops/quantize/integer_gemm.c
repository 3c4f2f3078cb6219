/* The checks and the epilogue of a product of 8-bit tensors. */
#include "ops/quantize/integer_gemm.h"

#include "ops/engines/strided.h"

#include <string.h>

/* The arrays in a rescaler's scratch. Each has a word for each column, but the last for each row.
 */
enum {
    OFFSETS,
    SCALES,
    BIASES,
    WEIGHT_ZEROS,
    ROW_SUMS
};

enum {
    /* The limit on the room for staged rows, beyond which they would no longer stay in L2. The room
     * allows for every run to be split, so as a rule under half of it is used. */
    MOST_STAGED_BYTES = 1 << 20
};

minfer_status mf_types_integer(const mf_step *step) {
    MF_TRY(mf_check_quantized_input(step, MF_INTEGER_X));
    MF_TRY(mf_check_quantized_input(step, MF_INTEGER_W));
    const bool scaled = step->in[MF_INTEGER_X_SCALE] != NULL;
    MF_TRY(mf_check_type(step, MF_INTEGER_BIAS, MF_TYPE(INT32) | (scaled ? MF_FLOATS : 0)));
    if (step->in[MF_INTEGER_Y_SCALE])
        return mf_type_quantized_output(step, MF_INTEGER_Y_SCALE, MINFER_UINT8);
    step->out[0]->dtype = scaled ? MINFER_FLOAT32 : MINFER_INT32;
    return MINFER_OK;
}

/* A batch of matrices may have values for each of its matrices. */
static minfer_status check_count(const mf_tensor *values, const char *name, size_t each) {
    const size_t count = values ? mf_count(values) : 1;
    MF_REQUIRE(count == 1 || count == each ||
                   (values->rank > 2 && count > 0 && each > 0 && count % each == 0),
               "the %s has the shape %s, and should have one value or %zu", name,
               mf_shape_text(values).text, each);
    return MINFER_OK;
}

minfer_status mf_check_integer_inputs(const mf_step *step, size_t rows, size_t columns) {
    MF_TRY(check_count(step->in[MF_INTEGER_X_SCALE], "input's scale", rows));
    MF_TRY(check_count(step->in[MF_INTEGER_X_ZERO], "input's zero point", rows));
    MF_TRY(check_count(step->in[MF_INTEGER_W_SCALE], "weights' scale", columns));
    MF_TRY(check_count(step->in[MF_INTEGER_W_ZERO], "weights' zero point", columns));
    MF_TRY(check_count(step->in[MF_INTEGER_BIAS], "bias", columns));
    return mf_check_per_tensor(step, MF_INTEGER_Y_SCALE);
}

size_t mf_staged_bytes(const mf_gemm *gemm) {
    const mf_ukernel *ukernel = gemm->ukernel;
    if (!ukernel->staged_bytes || gemm->panels < 2 || gemm->row_blocks == 0)
        return 0;
    const size_t bytes =
        ukernel->staged_bytes(mf_min(gemm->block_rows, gemm->m), gemm->blocks * gemm->depth);
    return bytes <= MOST_STAGED_BYTES ? mf_round_up(bytes, MF_CACHE_LINE) : 0;
}

void mf_finish_panel(const mf_kernels *kernels, const mf_ukernel *ukernel, minfer_dtype dtype,
                     void *panel, size_t depth, size_t columns, int32_t *sums) {
    int32_t all[MF_WIDEST_PANEL];
    kernels->quantized.sum_columns(panel, depth, mf_round_up(columns, ukernel->lanes),
                                   mf_flip(dtype) ^ 0x80, all);
    memcpy(sums, all, columns * sizeof *sums);
}

size_t mf_integer_matrix_bytes(const mf_integer_weights *w) {
    return mf_panel_bytes(w->ukernel, mf_depth(w->ukernel, w->k), w->n);
}

size_t mf_integer_weights_bytes(const mf_integer_weights *w) {
    return mf_times(w->count, mf_integer_matrix_bytes(w) + w->n * sizeof(int32_t));
}

int32_t *mf_weight_sums(const mf_integer_weights *w, size_t matrix) {
    return (int32_t *)(w->packed + w->count * mf_integer_matrix_bytes(w)) + matrix * w->n;
}

void mf_pack_integer_weights(mf_worker *worker, void *context) {
    const mf_integer_weights *w = context;
    const size_t panels = mf_panel_count(w->ukernel, w->n), depth = mf_depth(w->ukernel, w->k);
    const mf_panels layout = mf_packed_panels(w->ukernel, depth, w->n);
    for (size_t task; mf_claim(worker, w->count * panels, &task);) {
        const size_t matrix = task / panels;
        const mf_packing panel = mf_panel_packing(
            &(mf_packing){.kernels = w->kernels,
                          .ukernel = w->ukernel,
                          .b = mf_matrix_at(w->first, w->first.data, matrix * w->k * w->n),
                          .k = w->k,
                          .n = w->n,
                          .packed = w->packed + matrix * mf_integer_matrix_bytes(w)},
            task % panels);
        int32_t *sums = mf_weight_sums(w, matrix) + mf_panel_columns(&layout, task % panels).begin;
        mf_pack_panel(&panel);
        mf_finish_panel(w->kernels, w->ukernel, w->first.dtype, panel.packed, depth, panel.n, sums);
        /* Making W signed has turned the zeros that fill its last word into -128. */
        const size_t filled = w->first.dtype == MINFER_UINT8 ? depth * MF_WORD - w->k : 0;
        for (size_t i = 0; filled > 0 && i < panel.n; i++) {
            char *last_row = (char *)panel.packed + mf_panel_bytes(w->ukernel, depth - 1, panel.n);
            memset(last_row + (i + 1) * MF_WORD - filled, 0, filled);
            sums[i] += 0x80 * (int32_t)filled;
        }
    }
}

size_t mf_rescaler_bytes(size_t rows, size_t columns) {
    return mf_round_up(mf_narrow((ROW_SUMS * (uint64_t)columns + rows) * MF_WORD), MF_CACHE_LINE);
}

static void *array(const mf_rescaler *rescaler, size_t which) {
    return (char *)rescaler->scratch + which * rescaler->columns * MF_WORD;
}

/* A tensor's values from column `first` on: `step` is zero if one stands for all. */
typedef struct per_column {
    const void *data;
    size_t step;
} per_column;

static per_column columns_of(const mf_tensor *tensor, size_t first, const void *otherwise) {
    if (!tensor)
        return (per_column){otherwise};
    return (per_column){mf_element(tensor, mf_repeated(tensor, first)), mf_count(tensor) > 1};
}

/* Gives null if they are all zero once the weights are signed. */
static const int32_t *weight_zeros(const mf_rescaler *rescaler, size_t first) {
    const per_column given =
        columns_of(rescaler->step->in[MF_INTEGER_W_ZERO], first, &(uint8_t){0});
    const uint8_t *quants = given.data, flip = mf_flip(rescaler->weight_dtype);
    const size_t columns = rescaler->columns;
    if (columns == 0 || ((quants[0] ^ flip) == 0x80 &&
                         (given.step == 0 || memcmp(quants, quants + 1, columns - 1) == 0)))
        return NULL;
    int32_t *zeros = array(rescaler, WEIGHT_ZEROS);
    for (size_t i = 0; i < columns; i++)
        zeros[i] = (quants[i * given.step] ^ flip) - 0x80;
    return zeros;
}

typedef uint32_t four_words __attribute__((vector_size(16), aligned(1), may_alias));

static const int32_t *offsets_of(const mf_rescaler *rescaler, const mf_tensor *bias, size_t first) {
    const per_column given = columns_of(bias, first, &(uint32_t){0});
    const uint32_t *biases = given.data, *sums = (const uint32_t *)rescaler->weight_sums;
    const uint32_t zero = (uint32_t)rescaler->x_zero;
    uint32_t *offsets = array(rescaler, OFFSETS);
    size_t i = 0;
    for (; i + 4 <= rescaler->columns; i += 4) {
        four_words four = (four_words){0} + *biases;
        if (given.step)
            memcpy(&four, biases + i, sizeof four);
        *(four_words *)(offsets + i) = four - zero * *(const four_words *)(sums + i);
    }
    for (; i < rescaler->columns; i++)
        offsets[i] = biases[i * given.step] - zero * sums[i];
    return (const int32_t *)offsets;
}

/* factor x tensor / the result's scale */
static const float *rescaled(const mf_rescaler *rescaler, size_t which, float factor,
                             const mf_tensor *tensor, size_t first) {
    const per_column given = columns_of(tensor, first, &(float){1});
    const float divisor = mf_scale_at(rescaler->step->in[MF_INTEGER_Y_SCALE], 0);
    const mf_elementwise_kernels *kernels = &rescaler->step->kernels->elementwise;
    float *out = array(rescaler, which);
    if (given.step == 0) {
        const float all = factor * *(const float *)given.data / divisor;
        mf_fill(rescaler->step->kernels, &all, sizeof all, out, rescaler->columns, MF_SOLO(NULL));
        return out;
    }
    kernels->binary[MF_BINARY_MULTIPLY](
        &(mf_binary_job){{given.data}, {&factor, .repeats = true}, out, 1, rescaler->columns});
    if (divisor != 1)
        kernels->binary[MF_BINARY_DIVIDE](
            &(mf_binary_job){{out}, {&divisor, .repeats = true}, out, 1, rescaler->columns});
    return out;
}

void mf_prepare_rescaler(mf_rescaler *rescaler, const mf_fusion *fusion, size_t row,
                         size_t first_column) {
    const mf_step *step = rescaler->step;
    mf_tensor *const *in = step->in;
    const mf_tensor *bias = in[MF_INTEGER_BIAS];
    const bool real_bias = bias && bias->dtype == MINFER_FLOAT32;
    rescaler->x_zero = mf_zero_at(in[MF_INTEGER_X_ZERO], row) +
                       (rescaler->centered ? mf_flip(in[MF_INTEGER_X]->dtype) : 0);
    mf_rescale *rescale = &rescaler->rescale;
    *rescale = (mf_rescale){
        .dtype = step->out[0]->dtype,
        .offsets = offsets_of(rescaler, real_bias ? NULL : bias, first_column),
        .b_zeros = rescaler->centered ? NULL : weight_zeros(rescaler, first_column),
        .scales =
            rescaled(rescaler, SCALES, rescaler->alpha * mf_scale_at(in[MF_INTEGER_X_SCALE], row),
                     in[MF_INTEGER_W_SCALE], first_column),
    };
    rescale->row_sums = rescale->b_zeros ? array(rescaler, ROW_SUMS) : NULL;
    rescaler->epilogue = fusion ? mf_fusion_epilogue(step, fusion) : MF_PLAIN_SUM;
    rescaler->epilogue.rescale = rescale;
    if (real_bias)
        rescaler->epilogue.bias = rescaled(rescaler, BIASES, 1, bias, first_column);
    if (in[MF_INTEGER_Y_SCALE]) {
        const mf_output_quantization encoding =
            mf_read_output_quantization(step, MF_INTEGER_Y_SCALE);
        rescale->zero = encoding.zero;
        rescaler->epilogue.activation = encoding.clamp;
    }
}

enum {
    /* A block of fewer bytes than this takes less time to sum than a call does. */
    SHORT_BLOCK = 128
};

/* Sums the rows by multiplying them by a column of ones. */
static void sum_short_blocks(const mf_rescaler *rescaler, const mf_gemm *gemm, size_t rows,
                             mf_rows a) {
    uint32_t ones[MF_WIDEST_PANEL];
    memset(ones, 1, sizeof ones);
    const uint32_t start = 0 - (uint32_t)(gemm->blocks * gemm->k) * (uint32_t)rescaler->x_zero;
    const mf_rescale rescale = {MINFER_INT32, .offsets = (const int32_t *)&start};
    gemm->ukernel->multiply(&(mf_strip){.kernels = gemm->kernels,
                                        .ukernel = gemm->ukernel,
                                        .rows = rows,
                                        .columns = 1,
                                        .blocks = gemm->blocks,
                                        .depth = gemm->k / MF_WORD,
                                        .k_tail_bytes = gemm->k % MF_WORD,
                                        .a = a,
                                        .b = ones,
                                        .c = array(rescaler, ROW_SUMS),
                                        .c_stride = MF_WORD,
                                        .epilogue = {.scale = 1, .rescale = &rescale}});
}

void mf_sum_rows(const mf_rescaler *rescaler, const mf_gemm *gemm, size_t rows,
                 mf_gemm_operands *operands) {
    operands->epilogue.first_row = 0;
    if (!rescaler->rescale.row_sums)
        return;
    if (gemm->k < SHORT_BLOCK) {
        sum_short_blocks(rescaler, gemm, rows, operands->a);
        return;
    }
    const uint8_t flip = mf_flip(rescaler->step->in[MF_INTEGER_X]->dtype);
    const uint32_t zeros = (uint32_t)(gemm->blocks * gemm->k) * (uint32_t)(rescaler->x_zero + flip);
    const mf_strip strip = {.a = operands->a};
    uint32_t *sums = array(rescaler, ROW_SUMS);
    for (size_t row = 0; row < rows; row++) {
        sums[row] = 0 - zeros;
        for (size_t block = 0; block < gemm->blocks; block++)
            sums[row] +=
                gemm->kernels->quantized.sum_bytes(mf_a_row(&strip, block, row), gemm->k, flip);
    }
}
