/* Plans and runs a transform by one of the three methods in fft.h. */
#include "ops/signal/fft.h"

#include <math.h>
#include <string.h>

/* A pass costs its radix for each element. Past this, the convolution's three transforms win. */
enum {
    LARGEST_RADIX = 31
};

static inline mf_complex plus(mf_complex a, mf_complex b) {
    return (mf_complex){a.re + b.re, a.im + b.im};
}

static inline mf_complex minus(mf_complex a, mf_complex b) {
    return (mf_complex){a.re - b.re, a.im - b.im};
}

static inline mf_complex times(mf_complex a, mf_complex b) {
    return (mf_complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline mf_complex scaled(mf_complex a, double factor) {
    return (mf_complex){a.re * factor, a.im * factor};
}

static inline mf_complex conjugate(mf_complex a) {
    return (mf_complex){a.re, -a.im};
}

static inline mf_complex times_minus_i(mf_complex a) {
    return (mf_complex){a.im, -a.re};
}

/* exp(-2 pi i x part / whole) */
static mf_complex root(size_t part, size_t whole) {
    const double angle = 2 * M_PI * (double)part / (double)whole;
    return (mf_complex){cos(angle), -sin(angle)};
}

/* Zero if the count has no small factor. */
static size_t next_radix(size_t count) {
    if (count % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
        if (count % radix == 0)
            return radix;
    return 0;
}

/* The transform of `radix` values, an odd number, using that roots come in conjugate pairs. */
static void odd_butterfly(const mf_fft *fft, size_t radix, mf_complex *x, mf_complex *out,
                          size_t stride) {
    const size_t step = fft->length / radix;
    out[0] = x[0];
    for (size_t j = 1; 2 * j < radix; j++) {
        const mf_complex sum = plus(x[j], x[radix - j]);
        x[radix - j] = times_minus_i(minus(x[radix - j], x[j]));
        x[j] = sum;
        out[0] = plus(out[0], sum);
    }
    for (size_t k = 1; 2 * k < radix; k++) {
        mf_complex even = x[0], odd = {0, 0};
        for (size_t j = 1, turn = k; 2 * j < radix; j++) {
            even = plus(even, scaled(x[j], fft->roots[turn * step].re));
            odd = plus(odd, scaled(x[radix - j], fft->roots[turn * step].im));
            turn = turn + k < radix ? turn + k : turn + k - radix;
        }
        out[k * stride] = plus(even, odd);
        out[(radix - k) * stride] = minus(even, odd);
    }
}

/* Joins transforms of length `done` into ones `radix` times as long. */
static inline __attribute__((always_inline)) void pass(const mf_fft *fft, size_t radix, size_t done,
                                                       const mf_complex *in, mf_complex *out) {
    const size_t apart = fft->length / radix, groups = apart / done;
    for (size_t group = 0; group < groups; group++, out += (radix - 1) * done)
        for (size_t k = 0; k < done; k++, in++, out++) {
            mf_complex x[LARGEST_RADIX];
            x[0] = in[0];
            for (size_t j = 1; j < radix; j++)
                x[j] = times(in[j * apart], fft->roots[j * k * groups]);
            if (radix == 2) {
                out[0] = plus(x[0], x[1]);
                out[done] = minus(x[0], x[1]);
            } else if (radix == 4) {
                const mf_complex a = plus(x[0], x[2]), b = minus(x[0], x[2]);
                const mf_complex c = plus(x[1], x[3]), d = times_minus_i(minus(x[1], x[3]));
                out[0] = plus(a, c);
                out[done] = plus(b, d);
                out[2 * done] = minus(a, c);
                out[3 * done] = minus(b, d);
            } else {
                odd_butterfly(fft, radix, x, out, done);
            }
        }
}

static mf_complex *run_factors(const mf_fft *fft, mf_complex *signal, mf_complex *spare) {
    for (size_t done = 1; done < fft->length;) {
        const size_t radix = next_radix(fft->length / done);
        if (radix == 4)
            pass(fft, 4, done, signal, spare);
        else
            pass(fft, radix, done, signal, spare);
        mf_complex *result = spare;
        spare = signal;
        signal = result;
        done *= radix;
    }
    return signal;
}

static mf_complex *run_chirp(const mf_fft *fft, mf_complex *signal, mf_complex *spare) {
    for (size_t i = 0; i < fft->length; i++)
        signal[i] = times(signal[i], fft->roots[i]);
    memset(signal + fft->length, 0, (fft->room - fft->length) * sizeof *signal);
    mf_complex *spectrum = run_factors(fft->inner, signal, spare);
    /* An inverse transform is a forward one between two conjugations. */
    for (size_t i = 0; i < fft->room; i++)
        spectrum[i] = conjugate(times(spectrum[i], fft->filter[i]));
    mf_complex *result = run_factors(fft->inner, spectrum, spectrum == signal ? spare : signal);
    for (size_t i = 0; i < fft->length; i++)
        result[i] = times(conjugate(result[i]), fft->roots[i]);
    return result;
}

static mf_complex *run_complex(const mf_fft *fft, mf_complex *signal, mf_complex *spare) {
    return (fft->method == MF_FFT_CHIRP ? run_chirp : run_factors)(fft, signal, spare);
}

static mf_complex *run_halved(const mf_fft *fft, mf_complex *signal, mf_complex *spare) {
    const size_t half = fft->length / 2;
    for (size_t i = 0; i < half; i++)
        signal[i] = (mf_complex){signal[2 * i].re, signal[2 * i + 1].re};
    const mf_complex *both = run_complex(fft->inner, signal, spare);
    mf_complex *result = both == signal ? spare : signal;
    result[0] = (mf_complex){both[0].re + both[0].im, 0};
    result[half] = (mf_complex){both[0].re - both[0].im, 0};
    for (size_t k = 1; k < half; k++) {
        const mf_complex a = both[k], b = conjugate(both[half - k]);
        result[k] = scaled(plus(plus(a, b), times(times_minus_i(minus(a, b)), fft->roots[k])), 0.5);
        result[fft->length - k] = conjugate(result[k]);
    }
    return result;
}

mf_complex *mf_fft_run(const mf_fft *fft, mf_complex *signal, mf_complex *spare) {
    return (fft->method == MF_FFT_HALVED ? run_halved : run_complex)(fft, signal, spare);
}

/* Plans the method of factors, and so the roots that the halved method needs too. */
static minfer_status plan_roots(mf_fft *fft, size_t length, mf_pool *pool) {
    *fft = (mf_fft){MF_FFT_FACTORS, length, length, MF_POOL_NEW(pool, mf_complex, length)};
    MF_ALLOCATED(fft->roots);
    for (size_t i = 0; i < length; i++)
        fft->roots[i] = root(i, length);
    return MINFER_OK;
}

static minfer_status plan_chirp(mf_fft *fft, size_t length, mf_pool *pool) {
    size_t room = 1;
    while (room < 2 * length - 1)
        room *= 2;
    *fft = (mf_fft){MF_FFT_CHIRP, length, room, MF_POOL_NEW(pool, mf_complex, length),
                    .inner = MF_POOL_NEW(pool, mf_fft, 1)};
    mf_complex *filter = MF_POOL_NEW(pool, mf_complex, 2 * room);
    if (!fft->roots || !fft->inner || !filter)
        return MF_NO_MEMORY();
    MF_TRY(plan_roots(fft->inner, room, pool));
    for (size_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), i++) {
        fft->roots[i] = root(square, 2 * length);
        filter[i] = filter[(room - i) % room] = scaled(conjugate(fft->roots[i]), 1 / (double)room);
    }
    fft->filter = run_factors(fft->inner, filter, filter + room);
    return MINFER_OK;
}

static minfer_status plan_complex(mf_fft *fft, size_t length, mf_pool *pool) {
    size_t rest = length;
    for (size_t radix = next_radix(rest); radix > 0; radix = next_radix(rest))
        rest /= radix;
    return (rest == 1 ? plan_roots : plan_chirp)(fft, length, pool);
}

minfer_status mf_fft_plan(mf_fft *fft, size_t length, bool real, mf_pool *pool) {
    if (length > MF_MAX_BYTES)
        return MF_NO_MEMORY();
    if (!real || length % 2 != 0)
        return plan_complex(fft, length, pool);
    MF_TRY(plan_roots(fft, length, pool));
    fft->method = MF_FFT_HALVED;
    fft->inner = MF_POOL_NEW(pool, mf_fft, 1);
    MF_ALLOCATED(fft->inner);
    MF_TRY(plan_complex(fft->inner, length / 2, pool));
    fft->room = mf_max(length, fft->inner->room);
    return MINFER_OK;
}
