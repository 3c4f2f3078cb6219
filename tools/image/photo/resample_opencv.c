/* Bilinear resampling without antialiasing: each pixel is made of the four nearest, however far the
 * photo shrinks. To give the bytes of OpenCV's INTER_LINEAR, weights have 11 fractional bits, and
 * the products lose their low bits where OpenCV's do. */
#include <math.h>
#include <stdlib.h>

#include "photo/resample.h"
#include "photo/vectors.h"

enum {
    ONE = 1 << 11
};

/* The two source pixels that make one resized pixel along an axis. */
typedef struct neighbours {
    size_t at[2];
    int16_t weights[2];
} neighbours;

typedef struct resampler {
    const mfi_resampling *job;
    size_t left, width; /* the source's columns that are read */
    uint8_t *source_row;
    /* For each resized column: where its first neighbour is in that row, and the weights. */
    size_t *offsets;
    mfi_blend_weights *weights;
    /* The last even and the last odd source row that have been resampled across. */
    int16_t *rows[2];
    size_t held[2];
} resampler;

static neighbours find_neighbours(mfi_span span, size_t index) {
    const double step = 1 / ((double)span.resized / (double)span.source);
    const float centre = (float)(((double)(span.first + index) + 0.5) * step - 0.5);
    const double before = floorf(centre), last = (double)span.source - 1;
    const float share = centre - floorf(centre);
    neighbours found = {{(size_t)fmin(fmax(before, 0), last), (size_t)fmin(before + 1, last)},
                        {(int16_t)lrintf((1 - share) * ONE), (int16_t)lrintf(share * ONE)}};
    if (found.weights[1] == 0) /* which saves reading a row */
        found.at[1] = found.at[0];
    return found;
}

static void plan_across(resampler *self) {
    const mfi_span span = self->job->across;
    const size_t copies = mfi_colours(&self->job->from) == 1 ? 1 : 4;
    for (size_t x = 0; x < span.count; x++) {
        const neighbours found = find_neighbours(span, x);
        const bool alone = found.at[0] == found.at[1];
        self->offsets[x] = (found.at[0] - self->left) * mfi_read_bytes(&self->job->from);
        for (size_t i = x * copies; i < (x + 1) * copies; i++) {
            int16_t *pair = self->weights[i / 4].pairs[i % 4];
            pair[0] = (int16_t)(alone ? ONE : found.weights[0]);
            pair[1] = (int16_t)(alone ? 0 : found.weights[1]);
        }
    }
}

static const int16_t *resampled_row(resampler *self, size_t y) {
    int16_t *row = self->rows[y % 2];
    if (self->held[y % 2] == y)
        return row;
    self->held[y % 2] = y;
    mfi_read_row(&self->job->from, y, self->left, self->width, self->source_row);
    const uint8_t *pixels = self->source_row, *next = pixels + mfi_read_bytes(&self->job->from);
    const size_t count = self->job->across.count, *offsets = self->offsets;
    const mfi_blend_weights *weights = self->weights;
    if (mfi_colours(&self->job->from) == 1) {
        for (size_t x = 0; x < count; x += 8)
            mfi_blend_grey(pixels, offsets + x, weights + x / 4, row + x);
    } else {
#pragma GCC unroll 4
        for (size_t x = 0; x < count; x++) /* the next pixel overwrites the fourth value */
            mfi_blend(pixels + offsets[x], next + offsets[x], &weights[x], row + x * MFI_RGB);
    }
    return row;
}

/* A fixed count, so that the loop is vectorised. */
static inline void blend_down(const int16_t *restrict upper, const int16_t *restrict lower,
                              neighbours down, uint8_t *restrict to) {
    for (size_t i = 0; i < MFI_LANES; i++) {
        const int16_t above = (int16_t)(upper[i] * down.weights[0] >> 16);
        const int16_t below = (int16_t)(lower[i] * down.weights[1] >> 16);
        to[i] = (uint8_t)((uint16_t)(above + below + 2) >> 2);
    }
}

minfer_status mfi_resample_as_opencv(const mfi_resampling *job) {
    const size_t count = job->across.count;
    const size_t row_size = mfi_whole_vectors(count * mfi_colours(&job->from) + 1);
    const size_t left = find_neighbours(job->across, 0).at[0] / 2 * 2;
    const size_t right = find_neighbours(job->across, count - 1).at[1];
    resampler self = {job, left, right + 1 - left, .held = {SIZE_MAX, SIZE_MAX}};
    /* The last pixel is read with a neighbour, and each as four bytes. */
    self.source_row = mfi_allocate(self.width + 2, mfi_read_bytes(&job->from));
    self.offsets = mfi_allocate(mfi_whole_vectors(count), sizeof *self.offsets);
    self.weights = mfi_allocate(mfi_whole_vectors(count), sizeof *self.weights);
    self.rows[0] = mfi_allocate(row_size, sizeof(int16_t));
    self.rows[1] = mfi_allocate(row_size, sizeof(int16_t));
    uint8_t *row = mfi_allocate(row_size, 1);
    const bool ready =
        self.source_row && self.offsets && self.weights && self.rows[0] && self.rows[1] && row;
    if (ready)
        plan_across(&self);
    for (size_t y = 0; ready && y < job->down.count; y++) {
        const neighbours down = find_neighbours(job->down, y);
        const int16_t *upper = resampled_row(&self, down.at[0]);
        const int16_t *lower = resampled_row(&self, down.at[1]);
        for (size_t at = 0; at < row_size; at += MFI_LANES)
            blend_down(upper + at, lower + at, down, row + at);
        job->take_row(job->context, y, row);
    }
    free(self.source_row);
    free(self.offsets);
    free(self.weights);
    free(self.rows[0]);
    free(self.rows[1]);
    free(row);
    return ready ? MINFER_OK : OUT_OF_MEMORY();
}
