/* The forward Fourier transform of any length, in doubles, in O(n log n) time. */
#ifndef MF_OPS_SIGNAL_FFT_H
#define MF_OPS_SIGNAL_FFT_H

#include "core/memory.h"

typedef struct mf_complex {
    double re, im;
} mf_complex;

typedef struct mf_fft {
    enum {
        MF_FFT_FACTORS, /* Stockham's method, a pass for each prime factor */
        MF_FFT_CHIRP,   /* Bluestein's: a large prime factor becomes a convolution */
        MF_FFT_HALVED,  /* a real signal of even length, as a complex one of half that */
    } method;
    size_t length;
    size_t room; /* the elements that each buffer of a call needs */
    mf_complex *roots;
    mf_complex *filter; /* the chirp's spectrum */
    struct mf_fft *inner;
} mf_fft;

/* `real` promises that the imaginary parts will be zero. */
minfer_status mf_fft_plan(mf_fft *fft, size_t length, bool real, mf_pool *pool);
/* Overwrites both buffers, and gives the one that holds the result. */
mf_complex *mf_fft_run(const mf_fft *fft, mf_complex *signal, mf_complex *spare);

#endif
