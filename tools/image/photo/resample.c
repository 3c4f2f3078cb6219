/* Separable resampling: across, then down. To give Pillow's bytes, the filter widens with the
 * reduction, weights have 22 fractional bits, and each pass rounds to 8 bits. */
#include <math.h>
#include <stdlib.h>

#include "photo/photo.h"

enum {
    FRACTION_BITS = 22,
    HALF = 1 << (FRACTION_BITS - 1),
    /* Bytes of a row that are summed together: a fixed count, so that the loop is vectorised. */
    BLOCK = 32
};

/* The source pixels that make one resized pixel. */
typedef struct taps {
    size_t first, count;
    const int32_t *weights;
} taps;

typedef struct axis_filter {
    taps *pixels;
    int32_t *weights;
} axis_filter;

static const double radii[] = {[MFI_FILTER_NEAREST] = 0.5,
                               [MFI_FILTER_BILINEAR] = 1,
                               [MFI_FILTER_BICUBIC] = 2,
                               [MFI_FILTER_LANCZOS] = 3};

static double sinc(double x) {
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double response(mfi_filter filter, double distance) {
    const double x = fabs(distance);
    if (filter == MFI_FILTER_NEAREST)
        return 1;
    if (x >= radii[filter])
        return 0;
    if (filter == MFI_FILTER_BILINEAR)
        return 1 - x;
    if (filter == MFI_FILTER_LANCZOS)
        return sinc(x) * sinc(x / 3);
    /* Keys's cubic, with a = -1/2. */
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

static bool design_filter(mfi_filter filter, mfi_span span, axis_filter *result) {
    const double step =
        ((double)span.source - span.spare_before - span.spare_after) / (double)span.resized;
    const double widening = filter == MFI_FILTER_NEAREST ? 1 : fmax(step, 1);
    const double radius = radii[filter] * widening;
    const size_t most_taps = 2 * (size_t)ceil(radius) + 1;
    result->pixels = mfi_allocate(span.count, sizeof(taps));
    result->weights = mfi_allocate(span.count, most_taps * sizeof(int32_t));
    if (!result->pixels || !result->weights)
        return false;

    for (size_t i = 0; i < span.count; i++) {
        const double centre = span.spare_before + ((double)(span.first + i) + 0.5) * step;
        const size_t first = (size_t)fmax(centre - radius + 0.5, 0);
        const size_t end = (size_t)fmin(centre + radius + 0.5, (double)span.source);
        int32_t *weights = result->weights + i * most_taps;
        double total = 0;
        for (size_t at = first; at < end; at++)
            total += response(filter, ((double)at + 0.5 - centre) / widening);
        for (size_t at = first; at < end; at++) {
            const double weight = response(filter, ((double)at + 0.5 - centre) / widening) / total;
            weights[at - first] = (int32_t)lround(weight * (1 << FRACTION_BITS));
        }
        result->pixels[i] = (taps){first, end - first, weights};
    }
    return true;
}

static inline uint8_t to_byte(int32_t sum) {
    const int32_t value = sum >> FRACTION_BITS;
    return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
}

static void filter_across(const taps *pixels, size_t count, const uint8_t *row, uint8_t *to) {
    for (const taps *pixel = pixels; pixel < pixels + count; pixel++) {
        const uint8_t *from = row + pixel->first * MFI_RGB;
        int32_t red = HALF, green = HALF, blue = HALF;
        for (size_t tap = 0; tap < pixel->count; tap++, from += MFI_RGB) {
            red += from[0] * pixel->weights[tap];
            green += from[1] * pixel->weights[tap];
            blue += from[2] * pixel->weights[tap];
        }
        *to++ = to_byte(red);
        *to++ = to_byte(green);
        *to++ = to_byte(blue);
    }
}

/* `rows` starts at the first tap, and may be read up to a block past its end. */
static void filter_down(const taps *pixel, const uint8_t *rows, size_t row_bytes, uint8_t *to) {
    for (size_t start = 0; start < row_bytes; start += BLOCK) {
        int32_t sums[BLOCK] = {0};
        for (size_t tap = 0; tap < pixel->count; tap++)
            for (size_t i = 0; i < BLOCK; i++)
                sums[i] += rows[tap * row_bytes + start + i] * pixel->weights[tap];
        for (size_t i = 0; i < BLOCK && start + i < row_bytes; i++)
            to[start + i] = to_byte(sums[i] + HALF);
    }
}

static bool apply_filters(const mfi_resampling *job, const taps *across, const taps *down) {
    const taps *last = &down[job->down.count - 1];
    const size_t top = down->first, rows = last->first + last->count - top;
    const size_t row_bytes = job->across.count * MFI_RGB;
    uint8_t *narrowed = mfi_allocate(rows * row_bytes + BLOCK, 1);
    if (!narrowed)
        return false;
    for (size_t y = 0; y < rows; y++)
        filter_across(across, job->across.count, job->from + (top + y) * job->from_stride,
                      narrowed + y * row_bytes);
    for (size_t y = 0; y < job->down.count; y++)
        filter_down(&down[y], narrowed + (down[y].first - top) * row_bytes, row_bytes,
                    job->to + y * job->to_stride);
    free(narrowed);
    return true;
}

minfer_status mfi_resample_photo(const mfi_resampling *job) {
    if (job->filter == MFI_FILTER_OPENCV_LINEAR)
        return mfi_resample_linear(job);
    axis_filter across = {0}, down = {0};
    const bool done = design_filter(job->filter, job->across, &across) &&
                      design_filter(job->filter, job->down, &down) &&
                      apply_filters(job, across.pixels, down.pixels);
    free(across.pixels);
    free(across.weights);
    free(down.pixels);
    free(down.weights);
    return done ? MINFER_OK : OUT_OF_MEMORY();
}
