/* Plans a reduction as passes, and runs them. */
#include "ops/engines/reduce.h"

#include "ops/engines/blocks.h"
#include "ops/engines/vectors.h"

enum {
    /* A long run is cut into chunks of about this many elements, and at least this many rows.
     * Smaller chunks share out more evenly, and leave more for the next pass. Wide rows are often
     * a multiple of 4 KB apart, and then L1 holds a cache line of only eight of them. */
    CHUNK_ELEMENTS = 8192,
    CHUNK_ROWS = 8,
    /* A column is summed by one accumulator, which loses digits as the count grows. A row is spread
     * over many lanes, and needs no such limit. */
    MOST_CHUNK_ROWS = 256,
    /* From this many rows on, narrow columns are spread over many lanes too. */
    TALL_ROWS = 96,
    /* Matrices with fewer rows, of no more bytes each, are reduced several side by side. */
    NARROW_BYTES = 16,
    /* Workers divide their results at multiples of this, to keep whole cache lines. */
    GRAIN = 16,
    /* Each run of reduced axes takes a pass. Each further pass leaves under 1/4 of the elements, of
     * which a tensor has at most 2^46. */
    MAX_PASSES = (MF_MAX_RANK + 1) / 2 + 46 / 2,
};

/* Reduces outer x count x inner into outer x chunks x inner. */
typedef struct mf_reduce_pass {
    mf_lines lines;
    size_t chunk, chunks;
    size_t offset; /* of the result, in the shared scratch */
} reduce_pass;

void mf_set_reduced_shape(mf_tensor *out, const mf_tensor *in, uint32_t axes, bool keep_dims) {
    out->rank = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        const bool reduced = axes >> axis & 1;
        if (keep_dims || !reduced)
            out->dims[out->rank++] = reduced ? 1 : in->dims[axis];
    }
}

static size_t add_passes(reduce_pass *passes, size_t count, mf_lines lines) {
    const size_t fit = CHUNK_ELEMENTS / lines.inner;
    const size_t chunk =
        lines.inner < MF_NARROW_COLUMNS ? fit : mf_min(mf_max(fit, CHUNK_ROWS), MOST_CHUNK_ROWS);
    while (lines.count > 2 * chunk) {
        const size_t chunks = mf_divide_up(lines.count, chunk);
        passes[count++] = (reduce_pass){lines, chunk, chunks};
        lines.count = chunks;
    }
    passes[count++] = (reduce_pass){lines, lines.count, 1};
    return count;
}

/* From the last axis to the first, so that the largest pass reads the longest runs. */
static size_t list_passes(const mf_tensor *in, uint32_t axes, reduce_pass *passes) {
    size_t count = 0, inner = 1, run = 1;
    for (int axis = in->rank - 1; axis >= 0; axis--) {
        const size_t size = (size_t)in->dims[axis];
        if (axes >> axis & 1 || size == 1) {
            run *= size;
            continue;
        }
        if (run > 1)
            count = add_passes(passes, count, (mf_lines){mf_span(in, 0, axis + 1), run, inner});
        run = 1;
        inner *= size;
    }
    return run > 1 || count == 0 ? add_passes(passes, count, (mf_lines){1, run, inner}) : count;
}

static mf_reducer choose_reducer(const mf_step *step, mf_reduction reduction, size_t count) {
    const minfer_dtype dtype = step->in[0]->dtype;
    const bool norm = reduction.finish == MF_FINISH_NORM;
    mf_reducer reducer = norm ? mf_power_reducer(step->kernels, dtype, reduction.p)
                              : (mf_reducer){step->kernels, reduction.kind, dtype, dtype};
    if (mf_dtype_in(dtype, MF_FLOATS))
        return reducer;
    /* Doubles hold the sum of a few int32 exactly, and divide sooner than 64-bit integers do. */
    const bool few =
        reduction.finish == MF_FINISH_MEAN && dtype == MINFER_INT32 && count < TALL_ROWS;
    if (few || norm || reduction.finish == MF_FINISH_LOG || reduction.kind == MF_REDUCE_LOG_SUM_EXP)
        reducer.to = MINFER_FLOAT64;
    else if (reduction.finish == MF_FINISH_MEAN)
        reducer.to = mf_dtype_in(dtype, MF_SIGNED) ? MINFER_INT64 : MINFER_UINT64;
    return reducer;
}

minfer_status mf_plan_reduce(mf_step *step, mf_reduction reduction, uint32_t axes, bool keep_dims) {
    const mf_tensor *in = step->in[0];
    mf_set_reduced_shape(step->out[0], in, axes, keep_dims);
    if (step->symbolic)
        return MINFER_OK;
    const size_t results = mf_count(step->out[0]);
    mf_reduce_plan *plan = step->plan;
    const size_t count = results > 0 ? mf_count(in) / results : 0;
    *plan =
        (mf_reduce_plan){reduction, choose_reducer(step, reduction, count), count, .pass_count = 1};

    reduce_pass passes[MAX_PASSES];
    if (plan->count > 0)
        plan->pass_count = list_passes(in, axes, passes);
    else
        passes[0] = (reduce_pass){{1, 0, mf_max(results, 1)}, .chunks = 1};

    /* The last pass writes the output itself, unless its results need converting. */
    const size_t buffers = plan->pass_count - (plan->reducer.to == in->dtype);
    size_t bytes = 0;
    for (size_t i = 0; i < buffers; i++) {
        const size_t elements = passes[i].lines.outer * passes[i].chunks * passes[i].lines.inner;
        passes[i].offset = bytes;
        bytes += mf_round_up(elements * mf_dtype_size(plan->reducer.to), MF_CACHE_LINE);
    }
    step->shared_bytes = bytes;
    plan->passes = mf_pool_copy(step->pool, passes, plan->pass_count, sizeof *passes);
    MF_ALLOCATED(plan->passes);
    return MINFER_OK;
}

/* Gives the results that this worker wrote. */
static mf_range run_pass(const reduce_pass *pass, const mf_reducer *reducer, const char *in,
                         char *out, const mf_worker *worker) {
    const size_t in_size = mf_dtype_size(reducer->from), out_size = mf_dtype_size(reducer->to);
    const size_t count = pass->lines.count, inner = pass->lines.inner;
    const size_t results = pass->lines.outer * pass->chunks * inner;
    const mf_range mine = mf_share_by(worker, results, inner == 1 ? 1 : GRAIN);
    if (inner == 1 && pass->chunks == 1) {
        mf_reduce_rows(reducer, in + mine.begin * count * in_size, out + mine.begin * out_size,
                       mine.end - mine.begin, count);
        return mine;
    }
    if (inner * in_size <= NARROW_BYTES && count > 0 && count < TALL_ROWS) {
        mf_reduce_short_lines(reducer, in, out, pass->lines, mine);
        return mine;
    }
    mf_range rest = mine;
    for (mf_bundle bundle; mf_next_bundle(&rest, inner, inner, &bundle);) {
        const size_t first = bundle.outer % pass->chunks * pass->chunk;
        const size_t row = bundle.outer / pass->chunks * count + first;
        mf_columns columns = {.in = in + (row * inner + bundle.column) * in_size,
                              .out = out + bundle.line * out_size,
                              .width = bundle.width,
                              .rows = mf_min(count - first, pass->chunk),
                              .row_stride = inner,
                              .repeats = 1};
        if (inner > 1 && inner < MF_NARROW_COLUMNS && pass->chunk >= TALL_ROWS) {
            double all[MF_NARROW_COLUMNS];
            mf_reduce_narrow_columns(reducer, in + row * inner * in_size, all, columns.rows, inner);
            memcpy(columns.out, (char *)all + bundle.column * out_size, bundle.width * out_size);
            continue;
        }
        if (pass->chunks == 1 && bundle.width == inner) { /* so whole slabs follow */
            columns.repeats += (rest.end - rest.begin) / inner;
            columns.repeat_stride = count * inner;
            rest.begin += (columns.repeats - 1) * inner;
        }
        if (inner == 1)
            mf_reduce_rows(reducer, columns.in, columns.out, 1, columns.rows);
        else
            mf_reduce_columns(reducer, &columns, 1);
    }
    return mine;
}

static void divide(const mf_reducer *reducer, void *values, size_t count, size_t by) {
    const minfer_dtype dtype = reducer->to;
    if (dtype == MINFER_FLOAT32) {
        mf_binary_scalar(reducer->kernels, MF_BINARY_DIVIDE, values, (float)by, values, count);
        return;
    }
    mf_block divisors;
    for (size_t i = 0; i < mf_min(count, MF_BLOCK); i++) {
        if (dtype == MINFER_FLOAT64)
            divisors.reals[i] = (double)by;
        else
            divisors.integers[i] = (int64_t)by;
    }
    size_t at = 0;
    for (int64_t *part = values; at < count; at += MF_BLOCK)
        if (!MF_TYPED(reducer->kernels, binary, MF_BINARY_DIVIDE, dtype, part + at, &divisors,
                      part + at, mf_min(count - at, MF_BLOCK)))
            break;
    for (; at < count; at++) {
        if (dtype == MINFER_FLOAT64)
            ((double *)values)[at] /= (double)by;
        else if (dtype == MINFER_INT64)
            ((int64_t *)values)[at] /= (int64_t)by;
        else
            ((uint64_t *)values)[at] /= by;
    }
}

static void take_logs(const mf_reducer *reducer, void *values, size_t count) {
    if (reducer->to == MINFER_FLOAT32)
        reducer->kernels->elementwise.unary[MF_UNARY_LOG](values, values, count, 0, 0);
    else
        mf_map_doubles(reducer->kernels, MF_UNARY_LOG, log, values, count);
}

static void finish(const mf_reduce_plan *plan, char *results, mf_range mine, const mf_tensor *out) {
    const minfer_dtype dtype = plan->reducer.to;
    const size_t count = mine.end - mine.begin;
    char *values = results + mine.begin * mf_dtype_size(dtype);
    switch (plan->reduction.finish) {
    case MF_FINISH_NONE: break;
    /* The mean of nothing is 0, as in ONNX Runtime and PyTorch's EmbeddingBag. */
    case MF_FINISH_MEAN: divide(&plan->reducer, values, count, mf_max(plan->count, 1)); break;
    case MF_FINISH_LOG: take_logs(&plan->reducer, values, count); break;
    case MF_FINISH_NORM: mf_take_roots(&plan->reducer, values, count, plan->reduction.p); break;
    }
    if (dtype != out->dtype)
        mf_cast(plan->reducer.kernels, dtype, values, out->dtype,
                (char *)out->data + mine.begin * mf_dtype_size(out->dtype), count);
}

minfer_status mf_run_reduce(const mf_step *step, mf_worker *worker) {
    const mf_reduce_plan *plan = step->plan;
    const mf_tensor *out = step->out[0];
    const reduce_pass *last = &plan->passes[plan->pass_count - 1];
    /* Nothing is read from an empty input, but its null data takes no offset. */
    const char *in = plan->count > 0 ? step->in[0]->data : out->data;
    mf_reducer reducer = plan->reducer;
    for (const reduce_pass *pass = plan->passes; pass < last; pass++) {
        char *partial = (char *)step->shared + pass->offset;
        run_pass(pass, &reducer, in, partial, worker);
        mf_barrier(worker);
        reducer = mf_joining_reducer(&reducer);
        in = partial;
    }
    char *results = reducer.to == out->dtype ? out->data : (char *)step->shared + last->offset;
    finish(plan, results, run_pass(last, &reducer, in, results, worker), out);
    return MINFER_OK;
}
