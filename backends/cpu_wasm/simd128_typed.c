/* The typed kernels for SIMD128. */
#include "backends/typed/options.h"

#include <wasm_simd128.h>

#define VECTOR_BYTES 16
#define VECTOR_LACKS_FMA /* relaxed SIMD does not promise one either */
#define VECTOR_FMA fma
#define VECTOR_FMA_FLOATS fma
#define VECTOR_MAX __builtin_wasm_pmax_f64x2
#define VECTOR_MIN __builtin_wasm_pmin_f64x2
/* Byte i of one half of each of two rows. */
#define PAIR_8(half, i) 8 * (half) + (i), 8 * (half) + (i) + 16
#define ZIP_8(half, a, b)                                                                          \
    __builtin_shufflevector(a, b, PAIR_8(half, 0), PAIR_8(half, 1), PAIR_8(half, 2),               \
                            PAIR_8(half, 3), PAIR_8(half, 4), PAIR_8(half, 5), PAIR_8(half, 6),    \
                            PAIR_8(half, 7))
#define ZIP_64(half, a, b) wasm_i64x2_shuffle((v128_t)(a), (v128_t)(b), half, (half) + 2)
#define INTERLEAVE(bits, high, a, b) ((high) ? ZIP_##bits(1, a, b) : ZIP_##bits(0, a, b))
#include "backends/typed/all.h"
