/* Trilu: the upper or lower triangle of each matrix, with zeros in the rest. */
#include "ops/engines/indices.h"
#include "ops/registry.h"

#include <string.h>

enum {
    SHORT_ROW_BYTES = 256,
    /* Matrices up to this size go through a mask, which needs no call for each row. */
    SMALL_MATRIX_BYTES = 1024,
};

static minfer_status parse(mf_parser *parser, void *params) {
    *(bool *)params = mf_attribute_flag(parser, "upper", true);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    MF_TRY(mf_check_rank(step, 0, 2, MF_MAX_RANK));
    MF_REQUIRE(!step->in[1] || mf_count(step->in[1]) == 1, "k should be one number");
    return MINFER_OK;
}

/* Writes some rows, which are numbered through all matrices, from the start of `from` and `to`. */
static void keep_triangle(const mf_step *step, mf_range rows, const char *from, char *to) {
    const mf_tensor *in = step->in[0];
    const bool upper = *(const bool *)step->params;
    const int64_t height = in->dims[in->rank - 2], width = in->dims[in->rank - 1];
    const int64_t k = mf_clamp(step->in[1] ? mf_index_at(step->in[1], 0) : 0, -height, width);
    const size_t size = mf_dtype_size(in->dtype), bytes = (size_t)width * size;
    /* Short rows are copied all at once, which leaves one call for each. */
    const bool copied = bytes <= SHORT_ROW_BYTES;
    if (copied)
        memcpy(to, from, (rows.end - rows.begin) * bytes);
    int64_t y = (int64_t)rows.begin % height;
    for (size_t row = rows.begin; row < rows.end; row++, from += bytes, to += bytes) {
        const size_t boundary = (size_t)mf_clamp(y + k + !upper, 0, width) * size;
        const mf_range left = {0, boundary}, right = {boundary, bytes};
        const mf_range kept = upper ? right : left, cleared = upper ? left : right;
        if (!copied)
            memcpy(to + kept.begin, from + kept.begin, kept.end - kept.begin);
        if (cleared.begin < cleared.end)
            memset(to + cleared.begin, 0, cleared.end - cleared.begin);
        y = y + 1 < height ? y + 1 : 0;
    }
}

static void apply_mask(const char *in, const char *mask, char *out, size_t bytes) {
    typedef char bits __attribute__((vector_size(16), aligned(1), may_alias));
    size_t i = 0;
    for (; i + sizeof(bits) <= bytes; i += sizeof(bits))
        *(bits *)(out + i) = *(const bits *)(in + i) & *(const bits *)(mask + i);
    for (; i < bytes; i++)
        out[i] = (char)(in[i] & mask[i]);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *in = step->in[0];
    const size_t height = (size_t)in->dims[in->rank - 2], all = mf_span(in, 0, in->rank - 1);
    const size_t bytes = mf_bytes(in) / all;
    const bool small = height * bytes <= SMALL_MATRIX_BYTES;
    const size_t masked = small ? SMALL_MATRIX_BYTES / (height * bytes) * height : 1;
    const mf_range rows = mf_share_by(worker, all, masked);
    const char *from = in->data;
    char *to = step->out[0]->data;
    if (!small) {
        keep_triangle(step, rows, from + rows.begin * bytes, to + rows.begin * bytes);
        return MINFER_OK;
    }
    char ones[SMALL_MATRIX_BYTES], mask[SMALL_MATRIX_BYTES];
    memset(ones, -1, sizeof ones);
    keep_triangle(step, (mf_range){0, mf_min(masked, all)}, ones, mask);
    for (size_t row = rows.begin; row < rows.end; row += masked)
        apply_mask(from + row * bytes, mask, to + row * bytes,
                   mf_min(rows.end - row, masked) * bytes);
    return MINFER_OK;
}

const mf_op mf_op_trilu = {
    .name = "Trilu",
    .since = 14,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .params_size = sizeof(bool),
    .parse = parse,
    .types = mf_types_indexed,
    .infer = infer,
    .run = run,
};
