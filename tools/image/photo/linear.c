/* Bilinear resampling without antialiasing: each pixel is made of the four nearest, however far the
 * photo shrinks. To give the bytes of OpenCV's INTER_LINEAR, weights have 11 fractional bits, and
 * the products lose their low bits where OpenCV's do. */
#include <math.h>
#include <stdlib.h>

#include "photo/photo.h"

enum {
    ONE = 1 << 11
};

/* The two source pixels that make one resized pixel along an axis. */
typedef struct neighbours {
    size_t at[2];
    int16_t weights[2];
} neighbours;

static neighbours find_neighbours(mfi_span span, size_t index) {
    const double step = 1 / ((double)span.resized / (double)span.source);
    const float centre = (float)(((double)(span.first + index) + 0.5) * step - 0.5);
    const double before = floorf(centre), last = (double)span.source - 1;
    const float share = centre - floorf(centre);
    return (neighbours){{(size_t)fmin(fmax(before, 0), last), (size_t)fmin(before + 1, last)},
                        {(int16_t)lrintf((1 - share) * ONE), (int16_t)lrintf(share * ONE)}};
}

static void blend_across(const neighbours *pixels, size_t count, const uint8_t *row, int16_t *to) {
    for (const neighbours *pixel = pixels; pixel < pixels + count; pixel++)
        for (size_t channel = 0; channel < MFI_RGB; channel++)
            *to++ = (int16_t)((row[pixel->at[0] * MFI_RGB + channel] * pixel->weights[0] +
                               row[pixel->at[1] * MFI_RGB + channel] * pixel->weights[1]) >>
                              4);
}

minfer_status mfi_resample_linear(const mfi_resampling *job) {
    const size_t count = job->across.count, row_size = count * MFI_RGB;
    neighbours *across = mfi_allocate(count, sizeof *across);
    int16_t *rows = mfi_allocate(2 * row_size, sizeof *rows);
    const bool ready = across && rows;
    for (size_t x = 0; ready && x < count; x++)
        across[x] = find_neighbours(job->across, x);
    for (size_t y = 0; ready && y < job->down.count; y++) {
        const neighbours down = find_neighbours(job->down, y);
        for (size_t i = 0; i < 2; i++)
            blend_across(across, count, job->from + down.at[i] * job->from_stride,
                         rows + i * row_size);
        uint8_t *to = job->to + y * job->to_stride;
        for (size_t i = 0; i < row_size; i++)
            to[i] = (uint8_t)(((rows[i] * down.weights[0] >> 16) +
                               (rows[row_size + i] * down.weights[1] >> 16) + 2) >>
                              2);
    }
    free(across);
    free(rows);
    return ready ? MINFER_OK : OUT_OF_MEMORY();
}
