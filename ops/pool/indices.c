/* MaxPool with its second output: where each maximum lies. It takes a block of an output row
 * through one tap after another. The first largest value wins, or a NaN, as without indices. */
#include "ops/pool/pool.h"

#include "ops/engines/blocks.h"
#include "ops/engines/indices.h"
#include "ops/search/order.h"

/* For each position x of a block, the best key so far. Its pixel of the plane is x times the stride
 * beyond its offset. */
typedef struct winners {
    mf_range block;
    uint64_t keys[MF_KEY_BLOCK];
    int64_t offsets[MF_KEY_BLOCK];
} winners;

static const int64_t NONE_YET = INT64_MIN;

/* Takes the block through the taps in the input row that starts at pixel `row` of the plane. */
static void search_row(const mf_step *step, const mf_window_axis *x, size_t plane, size_t row,
                       winners *best) {
    const bool unpadded =
        x->pad_begin == 0 && (best->block.end - 1) * x->stride + mf_window_extent(x) <= x->input;
    for (size_t tap = 0; tap < x->kernel; tap++) {
        const mf_range inside = unpadded ? best->block : mf_window_positions(x, tap);
        const size_t begin = mf_max(inside.begin, best->block.begin);
        const size_t end = mf_min(inside.end, best->block.end), at = begin - best->block.begin;
        if (begin >= end)
            continue;
        uint64_t keys[MF_KEY_BLOCK];
        mf_order_keys(step->kernels, step->in[0], plane + row + mf_window_source(x, begin, tap),
                      x->stride, end - begin, true, keys);
        mf_keep_smaller(step->kernels, keys,
                        (int64_t)(row + tap * x->dilation) - (int64_t)x->pad_begin, best->keys + at,
                        best->offsets + at, end - begin);
    }
}

/* The first pixel under a window, or -1. It stands where all values are the lowest of their type.
 */
static int64_t first_pixel(const mf_window_axis *axes, const size_t at[MF_WINDOW_AXES]) {
    size_t pixel = 0;
    for (size_t i = 0; i < MF_WINDOW_AXES; i++) {
        const mf_range taps = mf_window_taps(&axes[i], at[i]);
        if (taps.begin >= taps.end)
            return -1;
        pixel = pixel * axes[i].input + mf_window_source(&axes[i], at[i], taps.begin);
    }
    return (int64_t)pixel;
}

static size_t to_column_major(const mf_window_axis *axes, size_t position) {
    const size_t x = position % axes[2].input, row = position / axes[2].input;
    return (x * axes[1].input + row % axes[1].input) * axes[0].input + row / axes[1].input;
}

static void pool_block(const mf_step *step, size_t row, mf_range block) {
    const mf_window *window = &((const mf_pooling_plan *)step->plan)->window;
    const mf_window_axis *axes = window->axes;
    const size_t slice = row / axes[1].output, z = slice % axes[0].output, y = row % axes[1].output;
    const size_t plane = slice / axes[0].output * mf_window_inputs(window);
    winners best;
    best.block = block;
    for (size_t x = block.begin; x < block.end; x++) {
        best.keys[x - block.begin] = UINT64_MAX;
        best.offsets[x - block.begin] = NONE_YET;
    }
    const mf_range deep = mf_window_taps(&axes[0], z), high = mf_window_taps(&axes[1], y);
    for (size_t i = deep.begin; i < deep.end; i++) {
        const size_t top = mf_window_source(&axes[0], z, i) * axes[1].input;
        for (size_t j = high.begin; j < high.end; j++)
            search_row(step, &axes[2], plane,
                       (top + mf_window_source(&axes[1], y, j)) * axes[2].input, &best);
    }

    const minfer_dtype dtype = step->in[0]->dtype;
    const size_t size = mf_dtype_size(dtype), stride = axes[2].stride;
    const bool column_major = ((const mf_pooling_params *)step->params)->column_major;
    const char *in = mf_element(step->in[0], plane);
    char *out = mf_element(step->out[0], row * axes[2].output);
    int64_t *indices = mf_element(step->out[1], row * axes[2].output);
    for (size_t x = block.begin; x < block.end; x++) {
        const int64_t offset = best.offsets[x - block.begin];
        const int64_t found = offset == NONE_YET ? first_pixel(axes, (const size_t[]){z, y, x})
                                                 : offset + (int64_t)(x * stride);
        if (found < 0) {
            const double lowest = dtype == MINFER_INT8    ? INT8_MIN
                                  : dtype == MINFER_UINT8 ? 0
                                                          : -INFINITY;
            mf_convert(MINFER_FLOAT64, &lowest, dtype, out + x * size, 1);
            indices[x] = -1;
            continue;
        }
        const size_t pixel = (size_t)found;
        mf_copy_element(out + x * size, in + pixel * size, size);
        indices[x] = (int64_t)(plane + (column_major ? to_column_major(axes, pixel) : pixel));
    }
}

minfer_status mf_run_max_pool_with_indices(const mf_step *step, mf_worker *worker) {
    const size_t width = ((const mf_pooling_plan *)step->plan)->window.axes[2].output;
    mf_range rest = mf_share(worker, mf_count(step->out[0]));
    for (mf_bundle part; mf_next_bundle(&rest, width, MF_KEY_BLOCK, &part);)
        pool_block(step, part.outer, (mf_range){part.column, part.column + part.width});
    return MINFER_OK;
}
