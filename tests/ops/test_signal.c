/* DFT, STFT and their tables, against the transform's definition. */
#include "tests/support/model.h"

/* Bin k of `length` samples that are `stride` numbers apart, of which `given` exist. */
static void plain_bin(const double *x, size_t stride, size_t parts, size_t given, size_t length,
                      size_t k, double sign, double *out) {
    out[0] = out[1] = 0;
    for (size_t i = 0; i < given && i < length; i++) {
        const double angle = sign * 2 * M_PI * (double)(i * k % length) / (double)length;
        const double re = x[i * stride], im = parts == 2 ? x[i * stride + 1] : 0;
        out[0] += re * cos(angle) - im * sin(angle);
        out[1] += re * sin(angle) + im * cos(angle);
    }
}

/* Powers of two, mixed radices, the largest radix, and primes that need the convolution. */
static const size_t lengths[] = {1, 2, 3, 8, 15, 31, 37, 64, 74, 100, 127, 210, 400};

TEST_EACH(dft_of_any_length_is_the_plain_sum, 4 * MF_COUNT_OF(lengths)) {
    const size_t length = lengths[_i / 4], parts = 1 + _i % 2, given = 70, inner = 3;
    const bool inverse = _i % 4 >= 2;
    test_model *m = new_model(20);
    input(m, "x", MINFER_FLOAT64, "*");
    node(m, "y = DFT(x, %zu, 0) inverse=%d", length, inverse);
    output(m, "y");
    const double *x = feed(m, "x", text("%zux%zux%zu", given, inner, parts), RANDOM);
    double *y = test_alloc(length * inner * 2, sizeof *y);
    for (size_t i = 0; i < length * inner; i++)
        plain_bin(x + i % inner * parts, inner * parts, parts, given, length, i / inner,
                  inverse ? 1 : -1, y + 2 * i);
    for (size_t i = 0; inverse && i < length * inner * 2; i++)
        y[i] /= (double)length;
    tolerance(m, 0, 1e-11);
    expect(m, "y", text("%zux%zux2", length, inner), NUMBERS(y, length * inner * 2));
}

TEST_EACH(the_onesided_inverse_restores_a_real_signal, MF_COUNT_OF(lengths)) {
    const char *shape = text("2x%zux1", lengths[_i]);
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, shape);
    node(m, "spectrum = DFT(x) onesided=1");
    node(m, "y = DFT(spectrum, %zu) onesided=1 inverse=1", lengths[_i]);
    output(m, "y");
    expect(m, "y", shape, RAW(feed(m, "x", shape, RANDOM)));
}

TEST(stft_windows_each_frame) {
    enum {
        SAMPLES = 40,
        LENGTH = 12,
        HOP = 5,
        FRAMES = 6,
        BINS = 7
    };
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT64, "2x40");
    const double *window = weight(m, "window", MINFER_FLOAT64, "12", RANDOM);
    node(m, "y = STFT(x, 5, window)");
    output(m, "y");
    const double *x = feed(m, "x", "2x40", RANDOM);
    double y[2 * FRAMES * BINS * 2], frame[LENGTH];
    for (size_t f = 0; f < (size_t)2 * FRAMES; f++) {
        for (size_t i = 0; i < LENGTH; i++)
            frame[i] = x[f / FRAMES * SAMPLES + f % FRAMES * HOP + i] * window[i];
        for (size_t k = 0; k < BINS; k++)
            plain_bin(frame, 1, 1, LENGTH, LENGTH, k, -1, y + 2 * (f * BINS + k));
    }
    expect(m, "y", "2x6x7x2", NUMBERS(y, MF_COUNT_OF(y)));
}

TEST(stft_refuses_a_signal_shorter_than_a_frame) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "1x8x1");
    node(m, "y = STFT(x, 2, , 16)");
    output(m, "y");
    expect_error(m, "8 samples", "16");
}

TEST(windows_are_periodic_or_symmetric) {
    test_model *m = new_model(17);
    node(m, "hann = HannWindow(4)");
    node(m, "hamming = HammingWindow(3) periodic=0");
    node(m, "blackman = BlackmanWindow(5) periodic=0 output_datatype=11");
    node(m, "single = HannWindow(1) periodic=0");
    output(m, "hann, hamming, blackman, single");
    expect(m, "hann", "4", VALUES(0, 0.5, 1, 0.5));
    expect(m, "hamming", "3", VALUES(4.0 / 46, 1, 4.0 / 46));
    expect(m, "blackman", "5", VALUES(0, 0.34, 1, 0.34, 0));
    expect(m, "single", "1", VALUES(1));
}

/* The corners lie at 0, 700 and 2100 Hz, and a bin is 250 Hz wide. */
TEST(mel_filters_are_triangles) {
    test_model *m = new_model(17);
    node(m, "y = MelWeightMatrix(1, 39, 10000, 0.0, 4900.0)");
    output(m, "y");
    expect(m, "y", "20x1",
           VALUES(0, 0.5, 1, 5.0 / 6, 4.0 / 6, 0.5, 2.0 / 6, 1.0 / 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                  0, 0));
}
