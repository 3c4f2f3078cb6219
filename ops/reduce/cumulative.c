/* CumSum and CumProd: the running total along an axis. */
#include "core/convert.h"
#include "ops/engines/combine.h"
#include "ops/engines/indices.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

#include <string.h>

enum {
    /* The lines that advance side by side, so that the last row's totals are still in L1. */
    BUNDLE = 1024,
    /* Fewer lines side by side than this are walked one by one. */
    FEW = 8,
};

typedef struct cumulative_params {
    mf_reduce_kind kind;
    bool exclusive, reverse;
} cumulative_params;

static minfer_status parse(mf_parser *parser, void *params) {
    *(cumulative_params *)params = (cumulative_params){
        parser->operation->op == &mf_op_cum_sum ? MF_REDUCE_SUM : MF_REDUCE_PRODUCT,
        mf_attribute_flag(parser, "exclusive", false), mf_attribute_flag(parser, "reverse", false)};
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    MF_REQUIRE(mf_count(step->in[1]) == 1, "the axis should be one number");
    step->flops = 16 * (double)mf_count(step->in[0]);
    return MINFER_OK;
}

static void accumulate(const mf_step *step, mf_lines lines, const mf_bundle *bundle) {
    const cumulative_params *params = step->params;
    const minfer_dtype dtype = step->in[0]->dtype;
    const size_t size = mf_dtype_size(dtype);
    const size_t first = mf_bundle_start(bundle, lines.count, lines.inner) +
                         (params->reverse ? lines.count - 1 : 0) * lines.inner;
    const ptrdiff_t stride = params->reverse ? -(ptrdiff_t)lines.inner : (ptrdiff_t)lines.inner;
    const ptrdiff_t pitch = stride * (ptrdiff_t)size;
    const char *in = (const char *)step->in[0]->data + first * size;
    char *out = (char *)step->out[0]->data + first * size;
    if (params->exclusive) {
        uint64_t identity;
        mf_convert(MINFER_FLOAT32, &(float){mf_reduce_identity(params->kind)}, dtype, &identity, 1);
        mf_fill(step->kernels, &identity, size, out, bundle->width, MF_SOLO(NULL));
    } else {
        memcpy(out, in, bundle->width * size);
    }

    /* A lone line is one call along it; a bundle is a call across it for each row. */
    const bool along = bundle->width == 1;
    mf_combination job = {dtype, params->kind, .count = along ? lines.count - 1 : bundle->width,
                          .stride = along ? stride : 1, .value_stride = along ? stride : 1};
    for (size_t row = 1; row < lines.count; row += along ? job.count : 1) {
        job.totals = out + (ptrdiff_t)(row - 1) * pitch;
        job.values = in + (ptrdiff_t)(row - params->exclusive) * pitch;
        job.out = out + (ptrdiff_t)row * pitch;
        if (along)
            mf_combine(&job);
        else
            mf_combine_apart(step->kernels, &job);
    }
}

/* Walks the columns from `column` on, `width` at a time, which a `lanes` holds. */
#define WALK(type, lanes, width)                                                                   \
    for (; column + (width) <= lines.inner; column += (width)) {                                   \
        size_t at = (outer * lines.count + first) * lines.inner + column;                          \
        lanes total = *(const lanes *)((const type *)in + at);                                     \
        if (exclusive)                                                                             \
            total = (type)product + (lanes){0};                                                    \
        *(lanes *)((type *)out + at) = total;                                                      \
        const size_t last = at + (lines.count - 1) * stride;                                       \
        for (; product && at != last; at += stride)                                                \
            *(lanes *)((type *)out + (at + stride)) = total *=                                     \
                *(const lanes *)((const type *)in + (at + ahead));                                 \
        for (; at != last; at += stride)                                                           \
            *(lanes *)((type *)out + (at + stride)) = total +=                                     \
                *(const lanes *)((const type *)in + (at + ahead));                                 \
    }

#define WALK_ALL(type)                                                                             \
    for (size_t outer = mine.begin; outer < mine.end; outer++) {                                   \
        typedef type vector __attribute__((vector_size(16), aligned(sizeof(type)), may_alias));    \
        size_t column = 0;                                                                         \
        WALK(type, vector, 16 / sizeof(type))                                                      \
        WALK(type, type, 1)                                                                        \
    }

/* Each line in turn, with its total in a register. For elements of four or eight bytes. */
static void walk_lines(const mf_step *step, mf_lines lines, mf_range mine) {
    const cumulative_params *params = step->params;
    const bool exclusive = params->exclusive, product = params->kind == MF_REDUCE_PRODUCT;
    const size_t first = params->reverse ? lines.count - 1 : 0;
    const size_t stride = params->reverse ? 0 - lines.inner : lines.inner,
                 ahead = exclusive ? 0 : stride;
    const void *in = step->in[0]->data;
    void *out = step->out[0]->data;
    switch (step->in[0]->dtype) {
    case MINFER_FLOAT32: WALK_ALL(float) break;
    case MINFER_FLOAT64: WALK_ALL(double) break;
    case MINFER_INT32:
    case MINFER_UINT32: WALK_ALL(uint32_t) break;
    default: WALK_ALL(uint64_t)
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    int axis;
    MF_TRY(mf_resolve_axis(step, mf_index_at(step->in[1], 0), step->in[0]->rank, &axis));
    const mf_lines lines = mf_lines_along(step->in[0], axis);
    if (lines.inner < FEW && mf_dtype_size(step->in[0]->dtype) >= sizeof(float)) {
        walk_lines(step, lines, mf_share(worker, lines.outer));
        return MINFER_OK;
    }
    mf_range rest = mf_share(worker, lines.outer * lines.inner);
    for (mf_bundle bundle; mf_next_bundle(&rest, lines.inner, BUNDLE, &bundle);)
        accumulate(step, lines, &bundle);
    return MINFER_OK;
}

#define CUMULATIVE                                                                                 \
    .inputs = {2, 2}, .outputs = {1, 1}, .flags = MF_OP_KEEPS_SHAPE, .layout = MF_LAYOUT_FOLLOWS,  \
    .accepts = MF_NUMBERS, .computes = MF_REALS, .params_size = sizeof(cumulative_params),         \
    .parse = parse, .types = mf_types_indexed, .infer = infer, .run = run

const mf_op mf_op_cum_sum = {.name = "CumSum", .since = 11, CUMULATIVE};
const mf_op mf_op_cum_prod = {.name = "CumProd", .since = 26, CUMULATIVE};
