/* Fills a frame's tensor: the resampled photo, a row at a time, and the bars around it. */
#include <math.h>
#include <string.h>

#include "frame.h"

/* A table has an element for each level, and after them one for bars of the mean. */
enum {
    ENTRIES = MFI_PAD_MEAN + 1
};

/* How levels become the elements of one channel. */
typedef struct channel_writer {
    double table[ENTRIES]; /* elements of the input's type, which may be this wide */
    char *first;           /* the channel's element at the canvas's corner */
    size_t colour;         /* which of a resampled pixel's levels it takes */
} channel_writer;

typedef struct painter {
    channel_writer channels[MFI_RGBA];
    size_t channel_count, planes, colours;
    size_t element_bytes, pixel_step, row_step; /* the steps are in bytes too */
    size_t left, top, width, height;            /* what the photo covers of the canvas */
    bool blue_first;
} painter;

/* Makes a lookup table from a channel's levels to normalised elements of the input's type. Alpha is
 * only scaled, and is opaque at every level. */
static minfer_status make_lookup_table(const minfer_recipe *recipe, size_t channel, void *table) {
    const minfer_dtype dtype = minfer_value_dtype(recipe->input.info);
    const bool alpha = channel == MFI_RGB;
    const double mean = alpha ? 0 : recipe->settings[MFI_KEY_MEAN].values[channel];
    const double std = alpha ? 1 : recipe->settings[MFI_KEY_STD].values[channel];
    double values[ENTRIES];
    for (int level = 0; level < ENTRIES; level++) {
        const double scaled = (alpha ? UINT8_MAX : level) * mfi_number(recipe, MFI_KEY_SCALE);
        values[level] = level == MFI_PAD_MEAN && !alpha ? 0 : (scaled - mean) / std;
        if (dtype == MINFER_UINT8)
            values[level] = fmin(fmax(round(values[level]), 0), UINT8_MAX);
        if (dtype == MINFER_INT8)
            values[level] = fmin(fmax(round(values[level]), INT8_MIN), INT8_MAX);
    }
    return mfi_relay(minfer_convert(MINFER_FLOAT64, values, dtype, table, ENTRIES));
}

/* It is inlined with constant sizes, so that the memcpy becomes one move. */
static inline void look_up(const uint8_t *levels, size_t level_step, size_t count,
                           const void *table, size_t bytes, char *to, size_t step) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * step, (const char *)table + levels[i * level_step] * bytes, bytes);
}

/* The usual case, with one store for four elements. */
static inline void look_up_floats(const uint8_t *levels, size_t level_step, size_t count,
                                  const void *table, char *to) {
    enum {
        GROUP = 4
    };
    const size_t whole = count - count % GROUP;
#pragma GCC unroll 2
    for (size_t i = 0; i < whole; i += GROUP) {
        float group[GROUP];
#pragma GCC unroll 4
        for (size_t j = 0; j < GROUP; j++)
            memcpy(&group[j], (const char *)table + levels[(i + j) * level_step] * sizeof(float),
                   sizeof(float));
        memcpy(to + i * sizeof(float), group, sizeof group);
    }
    look_up(levels + whole * level_step, level_step, count - whole, table, sizeof(float),
            to + whole * sizeof(float), sizeof(float));
}

/* Puts ITU-R 601 luma, as Pillow rounds it, in place of the first colour. */
static void turn_grey(uint8_t *pixels, size_t count, bool blue_first) {
    const size_t red = blue_first ? 2 : 0, blue = 2 - red;
    for (uint8_t *at = pixels; at < pixels + count * MFI_RGB; at += MFI_RGB)
        at[0] = (uint8_t)((at[red] * 19595 + at[1] * 38470 + at[blue] * 7471 + 32768) >> 16);
}

static void paint_row(void *context, size_t y, uint8_t *row) {
    const painter *self = context;
    const size_t count = self->width, step = self->pixel_step, bytes = self->element_bytes;
    if (self->channel_count == 1 && self->colours > 1)
        turn_grey(row, count, self->blue_first);
    for (const channel_writer *channel = self->channels;
         channel < self->channels + self->channel_count; channel++) {
        const uint8_t *levels = row + channel->colour;
        char *to = channel->first + (self->top + y) * self->row_step + self->left * step;
        if (bytes == sizeof(float) && step == bytes && self->colours == MFI_RGB)
            look_up_floats(levels, MFI_RGB, count, channel->table, to);
        else if (bytes == sizeof(float) && step == bytes)
            look_up_floats(levels, 1, count, channel->table, to);
        else if (bytes == sizeof(float))
            look_up(levels, self->colours, count, channel->table, sizeof(float), to, step);
        else if (bytes == sizeof(uint16_t))
            look_up(levels, self->colours, count, channel->table, sizeof(uint16_t), to, step);
        else if (bytes == 1)
            look_up(levels, self->colours, count, channel->table, 1, to, step);
        else
            look_up(levels, self->colours, count, channel->table, sizeof(double), to, step);
    }
}

/* Paints the whole first row as a bar, and copies from it to the other bars. The photo comes after.
 */
static void paint_bars(const painter *self, mfi_extent canvas, size_t entry) {
    const size_t step = self->pixel_step, right = (self->left + self->width) * step;
    for (size_t i = 0; i < self->channel_count; i++)
        for (size_t x = 0; x < canvas.width; x++)
            memcpy(self->channels[i].first + x * step,
                   (const char *)self->channels[i].table + entry * self->element_bytes,
                   self->element_bytes);
    for (size_t plane = 0; plane < self->planes; plane++) {
        char *bar = self->channels[plane].first;
        for (size_t y = 1; y < canvas.height; y++) {
            const bool covered = y >= self->top && y < self->top + self->height;
            char *row = bar + y * self->row_step;
            memcpy(row, bar, covered ? self->left * step : right);
            memcpy(row + right, bar + right, self->row_step - right);
        }
    }
}

/* The place that a mirror at each end of `count` places from `first` shows at `at`. */
static size_t mirrored(size_t at, size_t first, size_t count) {
    if (count <= 1)
        return first;
    const size_t phase = (at < first ? first - 1 - at : at - first) % (2 * count);
    return first + (phase < count ? phase : 2 * count - 1 - phase);
}

static void mirror_into_bars(const painter *self, mfi_extent canvas) {
    const size_t step = self->pixel_step, row_step = self->row_step;
    for (size_t plane = 0; plane < self->planes; plane++) {
        char *rows = self->channels[plane].first;
        for (size_t y = self->top; y < self->top + self->height; y++)
            for (size_t x = 0; x < canvas.width; x++)
                if (x < self->left || x >= self->left + self->width)
                    memcpy(rows + y * row_step + x * step,
                           rows + y * row_step + mirrored(x, self->left, self->width) * step, step);
        for (size_t y = 0; y < canvas.height; y++)
            if (y < self->top || y >= self->top + self->height)
                memcpy(rows + y * row_step, rows + mirrored(y, self->top, self->height) * row_step,
                       row_step);
    }
}

/* The part of the resized photo that falls on the canvas. Gives where on the canvas that starts. */
static size_t keep_visible(mfi_span *span, size_t resized, ptrdiff_t offset, size_t canvas) {
    span->resized = resized;
    span->first = offset < 0 ? (size_t)-offset : 0;
    span->count = resized < canvas ? resized : canvas;
    return offset > 0 ? (size_t)offset : 0;
}

minfer_status mfi_paint(minfer_frame *frame, mfi_resampling job) {
    const minfer_recipe *recipe = frame->recipe;
    const mfi_photo_input *input = &recipe->input;
    const mfi_placement *place = &frame->placement;
    const size_t bytes = minfer_dtype_bits(minfer_value_dtype(input->info)) / 8;
    const size_t plane_bytes = place->canvas.width * place->canvas.height * bytes;
    painter self = {.channel_count = input->channels,
                    .planes = input->channels_last ? 1 : input->channels,
                    .colours = mfi_colours(&job.from),
                    .element_bytes = bytes,
                    .pixel_step = input->channels_last ? input->channels * bytes : bytes,
                    .blue_first = mfi_is_blue_first(&job.from)};
    self.row_step = place->canvas.width * self.pixel_step;
    self.left = keep_visible(&job.across, place->resized.width, place->left, place->canvas.width);
    self.top = keep_visible(&job.down, place->resized.height, place->top, place->canvas.height);
    self.width = job.across.count;
    self.height = job.down.count;

    const bool reversed = mfi_chosen(recipe, MFI_KEY_CHANNELS, MFI_CHANNELS_BGR) != self.blue_first;
    for (size_t i = 0; i < input->channels; i++) {
        channel_writer *channel = &self.channels[i];
        TRY(make_lookup_table(recipe, i, channel->table));
        channel->first = (char *)frame->data + i * (input->channels_last ? bytes : plane_bytes);
        if (self.colours > 1 && input->channels > 1 && i < MFI_RGB)
            channel->colour = reversed ? MFI_RGB - 1 - i : i;
    }
    const bool has_bars = self.width < place->canvas.width || self.height < place->canvas.height;
    const bool mirrors = mfi_chosen(recipe, MFI_KEY_PAD, MFI_PAD_MIRROR);
    if (has_bars && !mirrors)
        paint_bars(&self, place->canvas, (size_t)mfi_choice(recipe, MFI_KEY_PAD));
    job.take_row = paint_row;
    job.context = &self;
    TRY(mfi_resample_photo(&job));
    if (has_bars && mirrors)
        mirror_into_bars(&self, place->canvas);

    /* If the model fixes a batch size above 1, the photo is repeated to fill it. */
    const size_t photo_bytes = plane_bytes * input->channels;
    for (size_t i = 1; i < input->batch; i++)
        memcpy((char *)frame->data + i * photo_bytes, frame->data, photo_bytes);
    return MINFER_OK;
}
