/* A software model of vpdpbusd and vdpbf16ps, in place of the library's header of this name. */
#ifndef TESTS_EMULATION_DOTS_H
#define TESTS_EMULATION_DOTS_H

#include "backends/cpu_x86/avx512/vec.h"

static inline vec vec_dot_bytes(vec sum, vec unsigned_bytes, vec signed_bytes) {
    const zmm a = {unsigned_bytes}, b = {signed_bytes};
    zmm total = {sum};
    for (int i = 0; i < 64; i++)
        total.u32[i / 4] += (uint32_t)(a.u8[i] * b.s8[i]);
    return total.ps;
}

/* The odd elements come first, and denormals count as zero. */
static inline vec vec_dot_bfloats(vec sum, vec first, vec second) {
    const zmm a = {first}, b = {second};
    zmm total = {sum};
    for (int half = 1; half >= 0; half--)
        for (int i = 0; i < 16; i++)
            total.f32[i] = flushed(fmaf(flushed(float_of((uint32_t)a.u16[2 * i + half] << 16)),
                                        flushed(float_of((uint32_t)b.u16[2 * i + half] << 16)),
                                        flushed(total.f32[i])));
    return total.ps;
}

#endif
