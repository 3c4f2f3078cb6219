/* Blends taps in either layout, and in any type. */
#include "ops/image/interpolate.h"

#include "ops/engines/blocks.h"

size_t mf_taps_bytes(size_t count) {
    return mf_round_up(mf_times(count, sizeof(size_t) + sizeof(double)), MF_CACHE_LINE);
}

mf_taps mf_taps_in(void *memory, minfer_dtype dtype, size_t count) {
    return (mf_taps){memory, {.dtype = dtype, .data = (size_t *)memory + count}};
}

/* Blends doubles for output `i`, in as many columns as can go four at a time. */
static void blend_by_fours(const mf_blend *job, size_t i) {
    for (size_t column = 0; column + 4 <= job->width; column += 4) {
        mf_pair sums[2] = {{0}};
        for (size_t tap = i * job->taps; tap < (i + 1) * job->taps; tap++) {
            const double weight = ((const double *)job->weights)[tap];
            const mf_pair *in = (const mf_pair *)((const double *)job->in +
                                                  job->sources[tap] * job->in_stride + column);
            if (weight != 0) {
                sums[0] += weight * in[0];
                sums[1] += weight * in[1];
            }
        }
        mf_pair *out = (mf_pair *)((double *)job->out + i * job->out_stride + column);
        out[0] = sums[0];
        out[1] = sums[1];
    }
}

void mf_run_blend(const mf_kernels *kernels, minfer_dtype dtype, const mf_blend *blend) {
    if (dtype == MINFER_FLOAT32) {
        kernels->pooling.blend(blend);
        return;
    }
    const mf_blend job = *blend;
    const size_t done = job.width / 4 * 4;
    for (size_t i = 0; done > 0 && i < job.count; i++)
        blend_by_fours(&job, i);
    for (size_t column = done; column < job.width; column++) {
        const double *in = (const double *)job.in + column, *weights = job.weights;
        const size_t *sources = job.sources;
        for (size_t i = 0; i < job.count; i++, weights += job.taps, sources += job.taps) {
#define TERM(tap) (weights[tap] * in[sources[tap] * job.in_stride])
            double sum = job.taps == 4 ? TERM(0) + TERM(1) + TERM(2) + TERM(3) : NAN;
            /* A NaN may have come from a weight of zero, which must add nothing. */
            if (isnan(sum)) {
                sum = 0;
                for (size_t tap = 0; tap < job.taps; tap++)
                    sum += weights[tap] != 0 ? TERM(tap) : 0;
            }
#undef TERM
            ((double *)job.out)[i * job.out_stride + column] = sum;
        }
    }
}

mf_image mf_image_at(const mf_tensor *batch, bool channels_last, size_t image, size_t channel,
                     size_t pixel) {
    const size_t pixel_stride = channels_last ? (size_t)batch->dims[batch->rank - 1] : 1;
    const size_t channel_stride = channels_last ? 1 : mf_span(batch, 2, batch->rank);
    const size_t first =
        image * mf_span(batch, 1, batch->rank) + channel * channel_stride + pixel * pixel_stride;
    return (mf_image){(char *)batch->data + first * mf_dtype_size(batch->dtype), pixel_stride,
                      channel_stride};
}

void mf_blend_pixels(const mf_kernels *kernels, const mf_taps *taps, size_t each, mf_image in,
                     mf_image out, size_t channels, size_t count) {
    const minfer_dtype dtype = taps->weights.dtype;
    const size_t size = mf_dtype_size(dtype);
    mf_blend blend = {.width = in.channel_stride == 1 && out.channel_stride == 1 ? channels : 1,
                      .in_stride = in.pixel_stride,
                      .out_stride = out.pixel_stride,
                      .count = count,
                      .taps = each,
                      .sources = taps->sources,
                      .weights = taps->weights.data};
    for (size_t channel = 0; channel < channels; channel += blend.width) {
        blend.in = in.data + channel * in.channel_stride * size;
        blend.out = out.data + channel * out.channel_stride * size;
        mf_run_blend(kernels, dtype, &blend);
    }
}

minfer_dtype mf_arithmetic_type(minfer_dtype dtype) {
    return dtype == MINFER_FLOAT32 || mf_dtype_size(dtype) <= 2 ? MINFER_FLOAT32 : MINFER_FLOAT64;
}

void mf_plan_arithmetic_type(mf_step *step) {
    const minfer_dtype dtype = mf_arithmetic_type(step->in[0]->dtype);
    if (dtype != step->in[0]->dtype)
        step->shared_bytes = mf_narrow((uint64_t)(mf_count(step->in[0]) + mf_count(step->out[0])) *
                                       mf_dtype_size(dtype));
}

static void convert_part(const mf_step *step, const mf_tensor *from, const mf_tensor *to,
                         mf_range part) {
    mf_cast(step->kernels, from->dtype, mf_element(from, part.begin), to->dtype,
            mf_element(to, part.begin), part.end - part.begin);
}

void mf_to_arithmetic_type(const mf_step *step, mf_worker *worker, mf_tensor *in, mf_tensor *out) {
    *in = *step->in[0];
    *out = *step->out[0];
    in->dtype = out->dtype = mf_arithmetic_type(in->dtype);
    if (in->dtype == step->in[0]->dtype)
        return;
    in->data = step->shared;
    out->data = (char *)step->shared + mf_bytes(in);
    convert_part(step, step->in[0], in, mf_share(worker, mf_count(in)));
    mf_barrier(worker);
}

void mf_from_arithmetic_type(const mf_step *step, mf_worker *worker, const mf_tensor *out) {
    const minfer_dtype dtype = step->out[0]->dtype;
    if (out->dtype == dtype)
        return;
    mf_barrier(worker);
    const bool is_signed = mf_dtype_in(dtype, MF_SIGNED);
    const double end =
        ldexp(1, (dtype == MINFER_BOOL ? 1 : 8 * (int)mf_dtype_size(dtype)) - is_signed);
    const double lowest = is_signed ? -end : 0, highest = end - 1;
    const mf_range mine = mf_share(worker, mf_count(out));
    if (out->dtype == MINFER_FLOAT32) {
        mf_unary_kernel *const *unary = step->kernels->elementwise.unary;
        float *values = mf_element(out, mine.begin);
        unary[MF_UNARY_ROUND](values, values, mine.end - mine.begin, 0, 0);
        unary[MF_UNARY_CLAMP](values, values, mine.end - mine.begin, (float)lowest, (float)highest);
    }
    for (size_t i = mine.begin; out->dtype != MINFER_FLOAT32 && i < mine.end; i++) {
        const double x = rint(mf_real_at(out, i));
        mf_set_real(out, i, x < lowest ? lowest : x > highest ? highest : x);
    }
    convert_part(step, out, step->out[0], mine);
}
