/* Separable resampling with antialiasing: across, then down. To give Pillow's bytes, the filter
 * widens with the reduction, weights have 22 fractional bits, and each pass rounds to 8 bits.
 *
 * Going down, a vector is neighbouring bytes of a row. To go across with the same loop, a band of
 * rows is transposed, so that a vector holds one byte of each row. */
#include <math.h>
#include <stdlib.h>

#include "photo/resample.h"
#include "photo/vectors.h"

/* The source pixels that make one resized pixel. An odd count is made up with a weight of zero, so
 * the buffers have room for one more. */
typedef struct taps {
    size_t first, pairs;
    const mfi_weight_pair *weights;
} taps;

typedef struct axis_filter {
    taps *pixels;
    mfi_weight_pair *weights;
    size_t begin, end; /* the source pixels that are read; `begin` is even */
} axis_filter;

/* ---- Weights ---- */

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

/* The source position of the centre of the span's pixel `index`, given that of the one before. For
 * the nearest pixel, Pillow adds up the steps, and their rounding decides ties. Adding up those of
 * a sliver that is stretched beyond any real size would take too long. */
static double centre_of(mfi_filter filter, mfi_span span, double step, size_t index,
                        double before) {
    if (filter != MFI_FILTER_NEAREST || span.first > UINT16_MAX)
        return span.spare_before + ((double)(span.first + index) + 0.5) * step;
    if (index > 0)
        return before + step;
    double centre = span.spare_before + step / 2;
    for (size_t i = 0; i < span.first; i++)
        centre += step;
    return centre;
}

static bool design_filter(mfi_filter filter, mfi_span span, axis_filter *result) {
    const double step =
        ((double)span.source - span.spare_before - span.spare_after) / (double)span.resized;
    const double widening = filter == MFI_FILTER_NEAREST ? 1 : fmax(step, 1);
    const double radius = radii[filter] * widening;
    const size_t most_pairs = (size_t)ceil(radius) + 1;
    result->pixels = mfi_allocate(span.count, sizeof(taps));
    result->weights = mfi_allocate(span.count, most_pairs * sizeof(mfi_weight_pair));
    double *responses = mfi_allocate(2 * most_pairs, sizeof(double)), centre = 0;
    const bool ready = result->pixels && result->weights && responses;

    for (size_t i = 0; ready && i < span.count; i++) {
        centre = centre_of(filter, span, step, i, centre);
        size_t first = (size_t)fmax(centre - radius + 0.5, 0);
        size_t end = (size_t)fmin(centre + radius + 0.5, (double)span.source);
        if (filter == MFI_FILTER_NEAREST || step == 1) { /* one pixel has all of the weight */
            first = (size_t)fmin(centre, (double)span.source - 1);
            end = first + 1;
        }
        double total = 0;
        for (size_t at = first; at < end; at++)
            total += responses[at - first] =
                response(filter, ((double)at + 0.5 - centre) / widening);
        mfi_weight_pair *weights = result->weights + i * most_pairs;
        for (size_t tap = 0; tap < end - first; tap++) {
            const long weight = lround(responses[tap] / total * (1 << MFI_WEIGHT_BITS));
            weights[tap / 2].high[tap % 2] = (int16_t)(weight / 256);
            weights[tap / 2].low[tap % 2] = (int16_t)(weight % 256);
        }
        result->pixels[i] = (taps){first, (end - first + 1) / 2, weights};
        result->begin = result->pixels[0].first / 2 * 2;
        result->end = end;
    }
    free(responses);
    return ready;
}

/* ---- The two passes ---- */

/* Fills `narrowed` with the rows that the pass down reads, in whole bands. */
static bool filter_across(const mfi_resampling *job, const axis_filter *across,
                          const axis_filter *down, uint8_t *narrowed, size_t narrowed_stride) {
    const size_t step = mfi_read_bytes(&job->from), width = across->end - across->begin;
    const size_t colours = mfi_colours(&job->from);
    const size_t stride = mfi_whole_vectors((width + 1) * step);
    uint8_t *band = mfi_allocate(2 * stride + narrowed_stride, MFI_LANES);
    if (!band)
        return false;
    uint8_t *columns = band + stride * MFI_LANES, *filtered = columns + stride * MFI_LANES;
    for (size_t top = down->begin; top < down->end; top += MFI_LANES) {
        for (size_t y = top; y < top + MFI_LANES && y < down->end; y++)
            mfi_read_row(&job->from, y, across->begin, width, band + (y - top) * stride);
        for (size_t at = 0; at < stride; at += MFI_LANES)
            mfi_transpose(band + at, stride, columns + at * MFI_LANES, MFI_LANES);

        uint8_t *to = filtered;
        for (const taps *pixel = across->pixels; pixel < across->pixels + job->across.count;
             pixel++)
            for (size_t channel = 0; channel < colours; channel++, to += MFI_LANES)
                mfi_weigh(columns + ((pixel->first - across->begin) * step + channel) * MFI_LANES,
                          step * MFI_LANES, pixel->weights, pixel->pairs, to);

        uint8_t *rows = narrowed + (top - down->begin) * narrowed_stride;
        for (size_t at = 0; at < narrowed_stride; at += MFI_LANES)
            mfi_transpose(filtered + at * MFI_LANES, MFI_LANES, rows + at, narrowed_stride);
    }
    free(band);
    return true;
}

static bool apply_filters(const mfi_resampling *job, const axis_filter *across,
                          const axis_filter *down) {
    const size_t stride = mfi_whole_vectors(job->across.count * mfi_colours(&job->from));
    uint8_t *narrowed = mfi_allocate(mfi_whole_vectors(down->end - down->begin + 1), stride);
    uint8_t *row = mfi_allocate(stride, 1);
    const bool ready = narrowed && row && filter_across(job, across, down, narrowed, stride);
    for (size_t y = 0; ready && y < job->down.count; y++) {
        const taps pixel = down->pixels[y];
        const uint8_t *rows = narrowed + (pixel.first - down->begin) * stride;
        for (size_t at = 0; at < stride; at += MFI_LANES)
            mfi_weigh(rows + at, stride, pixel.weights, pixel.pairs, row + at);
        job->take_row(job->context, y, row);
    }
    free(narrowed);
    free(row);
    return ready;
}

minfer_status mfi_resample_as_pillow(const mfi_resampling *job) {
    axis_filter across = {0}, down = {0};
    const bool done = design_filter(job->filter, job->across, &across) &&
                      design_filter(job->filter, job->down, &down) &&
                      apply_filters(job, &across, &down);
    free(across.pixels);
    free(across.weights);
    free(down.pixels);
    free(down.weights);
    return done ? MINFER_OK : OUT_OF_MEMORY();
}
