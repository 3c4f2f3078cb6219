/* Winograd's F(2x2, 3x3) on 8-bit tensors, for one group, and no stride or dilation. It takes 16
 * multiplications for four outputs, in place of 36.
 *
 * It is exact. The transforms only add and subtract, once the filter's is doubled along each axis,
 * and their results fit in int16. The sums wrap around, and end as four times the true ones.
 *
 * A task is a patch (integer.h) of up to MF_SUM_ROWS tiles, by one panel. At each transform point,
 * the tiles are the rows of a product whose depth is the input channels. The packed form has a
 * panel's micro-panels for one point, then for the next. */
#include "ops/conv/integer.h"

#include <string.h>

enum {
    TAPS = 9,
    /* The filters that are transformed at a time: those of two input channels, which share a word,
     * for this many output channels. */
    PACKED_COLUMNS = 4,
};

typedef int16_t packed_words __attribute__((vector_size(PACKED_COLUMNS * MF_WORD)));

static size_t depth_of(const mf_filter *filter) {
    return mf_divide_up(filter->inputs, 2);
}

static size_t micro_panel_bytes(const mf_filter *filter) {
    return depth_of(filter) * mf_micro_panel(filter) * MF_WORD;
}

/* What this many columns take at one point. */
static size_t point_bytes(const mf_filter *filter, size_t columns) {
    return mf_times(mf_divide_up(columns, mf_micro_panel(filter)), micro_panel_bytes(filter));
}

static size_t packed_bytes(const mf_filter *filter) {
    return mf_times(MF_INT16_POINTS, point_bytes(filter, filter->outputs)) +
           mf_weight_sums_bytes(filter);
}

/* ---- Packing ---- */

/* Three values become four, in place. */
static inline void transform_taps(packed_words *values, size_t step) {
    const packed_words a = values[0], b = values[step], c = values[2 * step];
    values[0] = a + a;
    values[step] = a + c + b;
    values[2 * step] = a + c - b;
    values[3 * step] = c + c;
}

/* Packs the output channels from `first` on. `to` is their first word at the first point. */
static void pack_columns(const mf_filter_packing *packing, size_t first, char *to,
                         size_t point_stride) {
    const mf_filter *filter = packing->filter;
    const size_t columns = mf_min(filter->outputs - mf_min(first, filter->outputs), PACKED_COLUMNS);
    mf_channel_weights weights[PACKED_COLUMNS];
    for (size_t i = 0; i < columns; i++)
        weights[i] = mf_begin_channel(packing, first + i);
    for (size_t input = 0; input < filter->inputs;
         input += 2, to += mf_micro_panel(filter) * MF_WORD) {
        int16_t taps[TAPS][2 * PACKED_COLUMNS] = {0};
        for (size_t lane = 0; lane < 2 * columns; lane++) {
            const mf_channel_weights own = weights[lane / 2];
            if (input + lane % 2 < filter->inputs)
                _Pragma("GCC unroll 9") for (size_t tap = 0; tap < TAPS; tap++) taps[tap][lane] =
                    mf_centered_weight(&own, (input + lane % 2) * TAPS + tap);
        }
        packed_words points[MF_INT16_POINTS];
        for (size_t row = 0; row < 3; row++) {
            memcpy(&points[4 * row], taps[3 * row], 3 * sizeof *points);
            transform_taps(&points[4 * row], 1);
        }
        for (size_t column = 0; column < 4; column++)
            transform_taps(&points[column], 4);
        for (size_t point = 0; point < MF_INT16_POINTS; point++)
            memcpy(to + point * point_stride, &points[point], sizeof *points);
    }
}

static void pack(mf_worker *worker, void *context) {
    const mf_filter_packing *packing = context;
    const mf_filter *filter = packing->filter;
    const size_t micro = mf_micro_panel(filter), width = filter->ukernel->width;
    const mf_range own = mf_share_by(worker, mf_round_up(filter->outputs, micro), micro);
    for (size_t channel = own.begin; channel < own.end; channel += PACKED_COLUMNS) {
        const size_t column = channel % width, first = channel - column;
        char *to = (char *)packing->packed + MF_INT16_POINTS * point_bytes(filter, first) +
                   column / micro * micro_panel_bytes(filter) + column % micro * MF_WORD;
        pack_columns(packing, channel, to,
                     point_bytes(filter, mf_min(filter->outputs - first, width)));
    }
}

/* ---- Running ---- */

/* The start of a worker's scratch. The patch's input follows, and then its transformed tiles. */
typedef struct scratch {
    mf_sums points[MF_INT16_POINTS];
    size_t tiles[MF_SUM_ROWS]; /* where each lies at a point */
} scratch;

static size_t tile_bytes(const mf_filter *filter) {
    return mf_round_up(filter->inputs * sizeof(int16_t), filter->ukernel->lanes * MF_WORD);
}

static size_t point_stride(const mf_conv *conv) {
    return mf_odd_cache_lines(conv->patch_height * conv->patch_width / 4 *
                              tile_bytes(&conv->filter));
}

static void plan(mf_conv *conv, size_t threads) {
    (void)threads;
    if (conv->window.batch == 0 || mf_window_outputs(&conv->window) == 0)
        return;
    const size_t most = MF_SUM_ROWS / conv->filter.ukernel->height * conv->filter.ukernel->height;
    const size_t across = mf_even_part(mf_divide_up(conv->window.axes[2].output, 2), most);
    conv->patch_width = 2 * across;
    conv->patch_height =
        2 * mf_even_part(mf_divide_up(conv->window.axes[1].output, 2), most / across);
    conv->worker_bytes =
        sizeof(scratch) + mf_patch_bytes(conv) + MF_INT16_POINTS * point_stride(conv);
    mf_reserve_rescaler(conv);
}

/* A patch, and its transformed input. */
typedef struct tiles {
    mf_conv_patch patch;
    size_t down, across;
    char *transformed;
} tiles;

static tiles transform_patch(const mf_conv *conv, const mf_conv_data *data, size_t index,
                             uint8_t *input) {
    const mf_filter *filter = &conv->filter;
    const mf_conv_patch patch = mf_patch_at(conv, index);
    const tiles all = {patch, mf_divide_up(patch.height, 2), mf_divide_up(patch.width, 2),
                       (char *)input + mf_patch_bytes(conv)};
    mf_conv_patch whole = patch;
    whole.height = 2 * all.down;
    mf_copy_patch(conv, data, &whole, input);
    const size_t row = mf_patch_row_bytes(conv), stride = point_stride(conv),
                 bytes = tile_bytes(filter);
    char *to = all.transformed;
    for (size_t i = 0; i < all.down; i++)
        for (size_t j = 0; j < all.across; j++, to += bytes)
            mf_int16_kernels_of(filter->kernels)
                ->transform_input(input + 2 * (i * row + j * filter->inputs), row, filter->inputs,
                                  to, stride);
    return all;
}

/* Each point's product prefetches the weights of the next. */
static void multiply_points(const mf_conv *conv, const mf_conv_data *data, const tiles *all,
                            size_t channel, scratch *own) {
    const mf_filter *filter = &conv->filter;
    mf_strip strip = {
        .rows = all->down * all->across,
        .columns = mf_min(filter->outputs - channel, filter->ukernel->width),
        .blocks = 1,
        .depth = depth_of(filter),
        .a = {all->transformed, .offsets = own->tiles, .block_offsets = &(ptrdiff_t){0}},
        .b = (const char *)data->packed + MF_INT16_POINTS * point_bytes(filter, channel),
        .b_stride = micro_panel_bytes(filter),
        .prefetch = data->packed,
        .prefetch_bytes = micro_panel_bytes(filter)};
    const size_t step = mf_prefetch_step(&strip, filter->ukernel->height);
    const size_t a_bytes = point_stride(conv), b_bytes = point_bytes(filter, strip.columns);
    for (mf_sums *sums = own->points; sums < own->points + MF_INT16_POINTS; sums++) {
        sums->rows = (mf_range){0, strip.rows};
        sums->prefetch = (uintptr_t)strip.b + b_bytes;
        sums->prefetch_step = step;
        filter->ukernel->accumulate(&strip, sums);
        strip.a.data = (const char *)strip.a.data + a_bytes;
        strip.b = (const char *)strip.b + b_bytes;
    }
}

static void write_pixels(const mf_conv *conv, const mf_conv_data *data, const tiles *all,
                         size_t channel, const mf_sums *points) {
    const mf_kernels *kernels = conv->filter.kernels;
    const mf_ukernel *ukernel = &mf_int16_kernels_of(kernels)->transform_output;
    mf_tile_row job = {{kernels, ukernel, .rows = all->patch.width}, points};
    for (size_t row = 0; row < all->patch.height; row++) {
        job.first_tile = row / 2 * all->across;
        job.lower = row % 2;
        mf_aim_strip(conv, data, all->patch.pixel + row * conv->window.axes[2].output, channel,
                     &job.strip);
        ukernel->multiply(&job.strip);
    }
}

static void run(const mf_conv *conv, mf_conv_data *data, mf_worker *worker) {
    mf_rescaler rescaler;
    mf_prepare_integer_conv(conv, data, worker, &rescaler);
    const mf_filter *filter = &conv->filter;
    scratch *own = worker->scratch;
    for (size_t i = 0; i < MF_SUM_ROWS; i++)
        own->tiles[i] = i * tile_bytes(filter);
    const size_t panels = mf_panel_count(filter->ukernel, filter->outputs);
    const size_t count = mf_patch_count(conv) * panels;
    tiles all = {0};
    for (size_t task, transformed = SIZE_MAX; mf_claim(worker, count, &task);) {
        if (task / panels != transformed) {
            transformed = task / panels;
            all = transform_patch(conv, data, transformed, (uint8_t *)(own + 1));
        }
        const size_t channel = task % panels * filter->ukernel->width;
        multiply_points(conv, data, &all, channel, own);
        write_pixels(conv, data, &all, channel, own->points);
    }
}

const mf_conv_method mf_integer_winograd_method = {.name = "winograd 2x2 int16",
                                                   .packed_bytes = packed_bytes,
                                                   .pack = pack,
                                                   .plan = plan,
                                                   .run = run};
