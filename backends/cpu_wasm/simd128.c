/* The f32 kernels of SIMD128. There is no level to choose at run time: an engine refuses a whole
 * module for one instruction that it lacks, so relaxed SIMD is a second build of this folder. */
#include "backends/cpu_wasm/vec.h"

#include "backends/cpu_wasm/wasm.h"

#define VEC_HAS_TILE_LOOP
#include "backends/vector/all.h"

enum {
    /* V8 does all the loads of a basic block before its arithmetic. On x86, the sums and operands
     * of a taller tile then do not fit in the registers. */
    TILE_HEIGHT = 4,
    UNROLLED_WORDS = 8,
};

/* The loop of a whole tile over a packed B. Unrolled, its addresses are constant offsets. It tests
 * for its end after every word, so that each is a basic block of its own. */
MF_INLINE void add_unrolled(tile_shape shape, tile_cursor *at, size_t words, tile_sums sums) {
    const float *a[TILE_HEIGHT];
    const vec *b = (const vec *)at->b;
    MF_UNROLL
    for (int i = 0; i < shape.rows; i++)
        a[i] = (const float *)(at->a[i] + (ptrdiff_t)at->a_offset);
    at->b += words * at->b_stride;
    for (; words > 0; words -= UNROLLED_WORDS, b += UNROLLED_WORDS * TILE_VECTORS) {
        MF_FORGET(b);
        MF_UNROLL
        for (int i = 0; i < shape.rows; i++)
            MF_FORGET(a[i]);
        MF_UNROLL
        for (size_t word = 0; word < UNROLLED_WORDS; word++) {
            EACH_SUM (shape)
                sums[i][j] =
                    vec_fma(vec_set(a[i][word]), vec_load(&b[word * TILE_VECTORS + j]), sums[i][j]);
            if (words == word + 1)
                return;
        }
        MF_UNROLL
        for (int i = 0; i < shape.rows; i++)
            a[i] += UNROLLED_WORDS;
    }
}

MF_INLINE void add_words(tile_shape shape, tile_cursor *at, size_t end, tile_sums sums) {
    at->prefetch_step = 0; /* WebAssembly has no prefetch */
    if (shape.rows == TILE_HEIGHT && shape.vectors == TILE_VECTORS &&
        at->b_stride == TILE_VECTORS * sizeof(vec))
        add_unrolled(shape, at, (end - at->a_offset) / MF_WORD, sums);
    else
        add_each_word(shape, at, end, sums);
}

void mf_install_wasm(mf_isa ceiling, mf_kernels *kernels) {
    (void)ceiling;
    install_vector_kernels(kernels);
    kernels->gemm.f32.height = TILE_HEIGHT;
    mf_install_simd128_low_precision(kernels);
    mf_install_simd128_quantized(kernels);
    if (MF_HAS_DECODING)
        mf_install_simd128_decoding(kernels);
    kernels->isa = MF_ISA_SIMD128;
}
