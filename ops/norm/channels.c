/* Measures and maps the channels of images, a chunk at a time. */
#include "ops/norm/channels.h"

enum {
    /* A chunk is read twice, so it should fit in L1. */
    CHUNK_ELEMENTS = 4096,
    /* With channels last, each chunk leaves moments for every channel, which must not outweigh
     * it. */
    CHUNK_PIXELS = 128,
};

minfer_status mf_plan_channels(mf_step *step, int channels_end, bool measures) {
    MF_TRY(mf_check_rank(step, 0, 1, MF_MAX_RANK));
    const mf_tensor *in = step->in[0];
    mf_channel_plan *plan = step->plan;
    const bool last = step->operation->channels_last_in && in->rank > 1;
    const int end = channels_end < in->rank ? channels_end : in->rank;
    plan->batch = (size_t)in->dims[0];
    plan->channels = last ? (size_t)in->dims[in->rank - 1] : mf_span(in, 1, end);
    plan->pixels = last ? mf_span(in, 1, in->rank - 1) : mf_span(in, end, in->rank);
    /* With one pixel or one channel the layouts coincide, and the longer run is chosen. */
    plan->channels_last = plan->channels > 1 && (last || plan->pixels == 1);
    const size_t most = plan->channels_last ? CHUNK_ELEMENTS / plan->channels : CHUNK_ELEMENTS;
    plan->chunk = mf_max(most, plan->channels_last && measures ? CHUNK_PIXELS : 1);
    plan->chunks = mf_divide_up(plan->pixels, plan->chunk);
    if (measures) {
        const size_t planes = plan->batch * plan->channels;
        plan->maps_offset = mf_times(planes * plan->chunks, sizeof(mf_moments));
        step->shared_bytes = plan->maps_offset + mf_maps_bytes(in->dtype, planes);
        step->flops = 8 * (double)mf_count(in);
    }
    return MINFER_OK;
}

minfer_status mf_check_per_channel(const mf_step *step, size_t index, const char *name,
                                   size_t count) {
    MF_REQUIRE(mf_count(step->in[index]) == count, "the %s has the shape %s, for %zu channels",
               name, mf_shape_text(step->in[index]).text, count);
    return MINFER_OK;
}

/* A stretch of memory: some pixels of one channel, or of all if they are last. */
typedef struct chunk {
    size_t image, channel, channels;
    size_t index; /* among the image's chunks */
    size_t pixels, start;
} chunk;

static size_t runs_per_image(const mf_channel_plan *plan) {
    return plan->channels_last ? 1 : plan->channels;
}

static chunk locate(const mf_channel_plan *plan, size_t image, size_t run, size_t index) {
    const size_t channels = plan->channels_last ? plan->channels : 1;
    const size_t first = index * plan->chunk;
    return (chunk){.image = image,
                   .channel = run,
                   .channels = channels,
                   .index = index,
                   .pixels = mf_min(plan->pixels - first, plan->chunk),
                   .start = (image * plan->channels + run) * plan->pixels + first * channels};
}

static chunk nth_chunk(const mf_channel_plan *plan, size_t n) {
    const size_t run = n / plan->chunks, runs = runs_per_image(plan);
    return locate(plan, run / runs, run % runs, n % plan->chunks);
}

static mf_range share_chunks(const mf_channel_plan *plan, const mf_worker *worker) {
    return mf_share(worker, plan->batch * runs_per_image(plan) * plan->chunks);
}

/* They are stored as batch x chunks x channels. */
static mf_moments *moments_of(const mf_step *step, size_t image, size_t index, size_t channel) {
    const mf_channel_plan *plan = step->plan;
    return (mf_moments *)step->shared + (image * plan->chunks + index) * plan->channels + channel;
}

void mf_measure_channels(const mf_step *step, mf_worker *worker) {
    const mf_channel_plan *plan = step->plan;
    const mf_row_kernels *kernels = &step->kernels->rows;
    const mf_tensor *in = step->in[0];
    const mf_range mine = share_chunks(plan, worker);
    for (size_t n = mine.begin; n < mine.end; n++) {
        const chunk c = nth_chunk(plan, n);
        mf_moments *moments = moments_of(step, c.image, c.index, c.channel);
        if (in->dtype == MINFER_FLOAT64) {
            const double *values = (const double *)in->data + c.start;
            for (size_t i = 0; i < c.channels; i++)
                moments[i] = mf_moments_of_doubles(values + i, c.pixels, c.channels);
        } else if (plan->channels_last) {
            kernels->channel_moments((const float *)in->data + c.start, c.pixels, c.channels,
                                     moments);
        } else {
            *moments = kernels->moments((const float *)in->data + c.start, c.pixels);
        }
    }
    mf_barrier(worker);
}

void mf_tally_channel(const mf_step *step, size_t image, size_t channel, mf_tally *tally) {
    const mf_channel_plan *plan = step->plan;
    for (size_t index = 0; index < plan->chunks; index++)
        mf_tally_add(tally, *moments_of(step, image, index, channel),
                     locate(plan, image, 0, index).pixels);
}

size_t mf_maps_bytes(minfer_dtype dtype, size_t count) {
    return mf_times(3 * mf_dtype_size(dtype), count);
}

mf_channel_maps mf_maps_in(void *memory, minfer_dtype dtype, size_t count) {
    const size_t bytes = count * mf_dtype_size(dtype);
    return (mf_channel_maps){{.dtype = dtype, .data = memory},
                             {.dtype = dtype, .data = (char *)memory + bytes},
                             {.dtype = dtype, .data = (char *)memory + 2 * bytes}};
}

mf_channel_maps mf_shared_maps(const mf_step *step) {
    const mf_channel_plan *plan = step->plan;
    return mf_maps_in((char *)step->shared + plan->maps_offset, step->in[0]->dtype,
                      plan->batch * plan->channels);
}

void mf_set_map(const mf_channel_maps *maps, size_t index, double mean, double scale, double bias) {
    mf_set_real(&maps->center, index, mean);
    mf_set_real(&maps->scale, index, scale);
    /* The center is the mean rounded to the data's type, so the bias makes up the difference. */
    const double lost = mean - mf_real_at(&maps->center, index);
    mf_set_real(&maps->bias, index, lost == 0 ? bias : bias - lost * scale);
}

static void map_doubles(const mf_step *step, const chunk *c, const mf_channel_maps *maps,
                        size_t first) {
    const double *in = (const double *)step->in[0]->data + c->start;
    double *out = (double *)step->out[0]->data + c->start;
    const double *center = maps->center.data, *scale = maps->scale.data, *bias = maps->bias.data;
    const size_t count = c->pixels * c->channels, end = first + c->channels;
    size_t at = 0;
    if (c->channels == 1) {
        const double minus = center[first], times = scale[first], plus = bias[first];
#pragma GCC unroll 4
        for (; at + 2 <= count; at += 2)
            *(mf_pair *)(out + at) = (*(const mf_pair *)(in + at) - minus) * times + plus;
    }
    while (at < count) {
        size_t i = first;
        for (; i + 2 <= end; i += 2, at += 2)
            *(mf_pair *)(out + at) =
                (*(const mf_pair *)(in + at) - *(const mf_pair *)(center + i)) *
                    *(const mf_pair *)(scale + i) +
                *(const mf_pair *)(bias + i);
        if (i < end) {
            out[at] = (in[at] - center[i]) * scale[i] + bias[i];
            at++;
        }
    }
}

static void map_floats(const mf_step *step, const chunk *c, const mf_channel_maps *maps,
                       size_t first) {
    const mf_kernels *kernels = step->kernels;
    const float *in = (const float *)step->in[0]->data + c->start;
    float *out = (float *)step->out[0]->data + c->start;
    const mf_affine map = {(const float *)maps->center.data + first,
                           (const float *)maps->scale.data + first,
                           (const float *)maps->bias.data + first};
    if (c->channels > 1)
        kernels->rows.channel_affine(in, out, c->pixels, c->channels, map);
    else
        kernels->rows.affine(in, out, c->pixels, map);
    mf_activate_output(step, c->start, c->pixels * c->channels);
}

void mf_activate_output(const mf_step *step, size_t start, size_t count) {
    const mf_activation activation = step->operation->activation;
    float *out = (float *)step->out[0]->data + start;
    if (activation.kind != MF_UNARY_NONE)
        step->kernels->elementwise.unary[activation.kind](out, out, count, activation.alpha,
                                                          activation.beta);
}

#define MAP_PLANES(type)                                                                           \
    for (size_t plane = planes.begin; plane < planes.end; plane++) {                               \
        const type center = ((const type *)maps->center.data)[map];                                \
        const type scale = ((const type *)maps->scale.data)[map],                                  \
                   bias = ((const type *)maps->bias.data)[map];                                    \
        for (size_t at = plane * pixels; at < (plane + 1) * pixels; at++)                          \
            ((type *)out)[at] = (((const type *)in)[at] - center) * scale + bias;                  \
        map = map + 1 < wrap ? map + 1 : 0;                                                        \
    }

static void map_tiny_planes(const mf_step *step, mf_range planes, const mf_channel_maps *maps,
                            size_t image_stride) {
    const mf_channel_plan *plan = step->plan;
    const size_t pixels = plan->pixels, wrap = image_stride ? SIZE_MAX : plan->channels;
    const void *in = step->in[0]->data;
    void *out = step->out[0]->data;
    size_t map = planes.begin % wrap;
    if (step->in[0]->dtype == MINFER_FLOAT64) {
        MAP_PLANES(double)
    } else {
        MAP_PLANES(float)
        mf_activate_output(step, planes.begin * pixels, (planes.end - planes.begin) * pixels);
    }
}

void mf_map_channels(const mf_step *step, const mf_worker *worker, const mf_channel_maps *maps,
                     size_t image_stride) {
    const mf_channel_plan *plan = step->plan;
    if (mf_has_tiny_planes(plan) && !plan->channels_last) {
        map_tiny_planes(step, share_chunks(plan, worker), maps, image_stride);
        return;
    }
    const mf_range mine = share_chunks(step->plan, worker);
    for (size_t n = mine.begin; n < mine.end; n++) {
        const chunk c = nth_chunk(step->plan, n);
        const size_t first = c.image * image_stride + c.channel;
        if (step->in[0]->dtype == MINFER_FLOAT64)
            map_doubles(step, &c, maps, first);
        else
            map_floats(step, &c, maps, first);
    }
}
