/* The kernels behind softmax and the norms, against plain loops. */
#include "tests/support/test.h"

static const size_t counts[] = {1, 3, 8, 16, 17, 64, 83, 400};

static float *plain_softmax(const float *in, size_t count, size_t width, double scale,
                            bool logarithm) {
    float *out = guarded(4 * count * width);
    for (size_t column = 0; column < width; column++) {
        double sum = 0;
        for (size_t i = column; i < count * width; i += width)
            sum += exp(in[i] * scale);
        for (size_t i = column; i < count * width; i += width)
            out[i] = (float)(logarithm ? in[i] * scale - log(sum) : exp(in[i] * scale) / sum);
    }
    return out;
}

TEST_EACH(softmax_gives_minus_infinity_no_weight, MF_COUNT_OF(counts)) {
    const size_t count = counts[_i];
    float *in = random_floats(count, -210, -200), *out = guarded(4 * count);
    in[0] = count > 1 ? -INFINITY : in[0];
    EACH_ISA (kernels) {
        const char *isa = mf_isa_name(kernels->isa);
        kernels->rows.softmax(in, out, count, 0.5F);
        assert_close(isa, out, plain_softmax(in, count, 1, 0.5, false), count, 1e-5, 0);
        kernels->rows.log_softmax(in, out, count);
        assert_close(isa, out, plain_softmax(in, count, 1, 1, true), count, 1e-5, 1e-6);
    }
}

TEST_EACH(softmax_runs_down_columns, 2 * MF_COUNT_OF(counts)) {
    const size_t width = counts[_i / 2];
    float *in = random_floats(5 * width, 200, 210), *out = guarded(20 * width);
    EACH_ISA (kernels) {
        kernels->rows.softmax_columns(in, out, 5, width, width, _i % 2);
        assert_close(mf_isa_name(kernels->isa), out, plain_softmax(in, 5, width, 1, _i % 2),
                     5 * width, 1e-5, 1e-6);
    }
}

static mf_moments plain_moments(const float *in, size_t count, size_t stride) {
    mf_moments moments = {0};
    for (size_t i = 0; i < count; i++)
        moments.mean += in[i * stride] / (double)count;
    for (size_t i = 0; i < count; i++)
        moments.squares += pow(in[i * stride] - moments.mean, 2);
    return moments;
}

static bool moments_agree(mf_moments a, mf_moments b) {
    return is_close(a.mean, b.mean, 0, 1e-5) && is_close(a.squares, b.squares, 1e-5, 1e-9);
}

TEST_EACH(moments_keep_their_digits_far_from_zero, MF_COUNT_OF(counts)) {
    const size_t count = counts[_i];
    const float *in = random_floats(7 * count, 9999, 10001);
    mf_moments *found = guarded(count * sizeof *found);
    EACH_ISA (kernels) {
        ck_assert(moments_agree(kernels->rows.moments(in + 6 * count, count),
                                plain_moments(in + 6 * count, count, 1)));
        kernels->rows.channel_moments(in, 7, count, found);
        size_t wrong = 0;
        for (size_t channel = 0; channel < count; channel++)
            wrong += !moments_agree(found[channel], plain_moments(in + channel, 7, count));
        ck_assert_uint_eq(wrong, 0);
    }
}

TEST_EACH(norms_match_a_plain_loop, MF_COUNT_OF(counts)) {
    const size_t count = counts[_i];
    const float *in = random_floats(count, 1, 3), *scale = random_floats(count, -1, 1);
    const float *bias = random_floats(count, -1, 1);
    float *out = guarded(4 * count), *layer = guarded(4 * count), *rms = guarded(4 * count);
    const mf_moments moments = plain_moments(in, count, 1);
    const double variance = moments.squares / (double)count + 0.25;
    for (size_t i = 0; i < count; i++) {
        layer[i] = (float)((in[i] - moments.mean) / sqrt(variance) * scale[i] + bias[i]);
        rms[i] = (float)(in[i] / sqrt(variance + moments.mean * moments.mean) * scale[i]);
    }
    EACH_ISA (kernels) {
        kernels->rows.layer_norm(in, out, count, scale, bias, 0.25F);
        assert_close(mf_isa_name(kernels->isa), out, layer, count, 1e-5, 1e-6);
        kernels->rows.rms_norm(in, out, count, scale, NULL, 0.25F);
        assert_close(mf_isa_name(kernels->isa), out, rms, count, 1e-5, 1e-6);
    }
}

TEST_EACH(maps_match_a_plain_loop, MF_COUNT_OF(counts)) {
    const size_t count = counts[_i], total = 2 * count;
    const float *in = random_floats(total, 1, 3);
    const mf_affine map = {random_floats(count, -1, 1), random_floats(count, -1, 1),
                           random_floats(count, -1, 1)};
    float *out = guarded(4 * total), *one = guarded(4 * total), *each = guarded(4 * total);
    float *damped = guarded(4 * total);
    for (size_t i = 0; i < total; i++) {
        one[i] = (in[i] - *map.center) * *map.scale + *map.bias;
        each[i] = (in[i] - map.center[i % count]) * map.scale[i % count] + map.bias[i % count];
        damped[i] = in[i] * powf(2 + in[i], -0.75F);
    }
    EACH_ISA (kernels) {
        const char *isa = mf_isa_name(kernels->isa);
        kernels->rows.affine(in, out, total, map);
        assert_close(isa, out, one, total, 1e-5, 1e-6);
        kernels->rows.channel_affine(in, out, 2, count, map);
        assert_close(isa, out, each, total, 1e-5, 1e-6);
        kernels->rows.damp(in, in, out, total, 2, 0.75F);
        assert_close(isa, out, damped, total, 1e-5, 1e-6);
    }
}
