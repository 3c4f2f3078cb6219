/* MT19937. */
#include "ops/generate/generator.h"

#include "core/os.h"
#include "ops/engines/blocks.h"
#include "ops/engines/reals.h"

#include <math.h>

mf_seed mf_attribute_seed(const mf_parser *parser) {
    const mf_attribute *attribute = mf_find_attribute(parser, "seed");
    mf_seed seed = {0};
    if (attribute && attribute->kind == MF_ATTRIBUTE_INT)
        seed = (mf_seed){true, attribute->integer};
    if (attribute && attribute->kind == MF_ATTRIBUTE_FLOAT) {
        seed.given = true;
        mf_convert(MINFER_FLOAT32, &attribute->real, MINFER_INT64, &seed.value, 1);
    }
    return seed;
}

minfer_status mf_plan_generator(mf_step *step) {
    const mf_seed *seed = step->params;
    mf_generator *generator = step->plan;
    /* The address tells apart steps that are planned in one tick. */
    const uint64_t chance = (uint64_t)(mf_seconds() * 1e9) + (uintptr_t)generator;
    uint32_t word = seed->given ? (uint32_t)seed->value : (uint32_t)chance;
    for (uint32_t i = 0; i < MF_GENERATOR_WORDS; i++) {
        generator->words[i] = word;
        word = 1812433253U * (word ^ word >> 30) + i + 1;
    }
    generator->next = MF_GENERATOR_WORDS;
    step->threads = 1;
    return MINFER_OK;
}

typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Replaces the words from `begin` to `end`, four at a time. Each takes one that is `ahead` of it.
 */
static void twist_part(uint32_t *words, ptrdiff_t begin, ptrdiff_t end, ptrdiff_t ahead) {
    for (ptrdiff_t at = begin; at < end; at += 4) {
        const quad joined =
            (*(quad *)(words + at) & 0x80000000U) | (*(quad *)(words + at + 1) & 0x7fffffffU);
        *(quad *)(words + at) =
            *(quad *)(words + at + ahead) ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0dfU);
    }
}

/* Replaces all the words. Those that are read past the end are new ones. */
static void twist(uint32_t *words) {
    enum {
        AHEAD = 397,
        WRAP = (MF_GENERATOR_WORDS - AHEAD + 3) / 4 * 4,
    };
    twist_part(words, 0, 4, AHEAD);
    *(quad *)(words + MF_GENERATOR_WORDS) = *(quad *)words;
    twist_part(words, 4, WRAP, AHEAD);
    twist_part(words, WRAP, MF_GENERATOR_WORDS, AHEAD - MF_GENERATOR_WORDS);
}

static quad tempered(const uint32_t *words) {
    quad x = *(const quad *)words;
    x ^= x >> 11;
    x ^= x << 7 & 0x9d2c5680U;
    x ^= x << 15 & 0xefc60000U;
    return x ^ x >> 18;
}

/* A number takes 27 bits of one word and 26 of the next. Each part is put in the low bits of a
 * double that is a power of two, and subtracting that leaves the part, scaled. */
static mf_pair two_uniforms(const uint32_t *words) {
    typedef uint64_t longs __attribute__((vector_size(16)));
    const longs both = (longs)tempered(words);
    const mf_pair high = (mf_pair)((both & 0xffffffff) >> 5 | (longs)(mf_pair){0x1p25, 0x1p25});
    const mf_pair low = (mf_pair)(both >> 38 | (longs)(mf_pair){0.5, 0.5});
    return (high - 0x1p25) + (low - 0.5);
}

void mf_draw_uniforms(mf_generator *generator, double *values, size_t count) {
    while (count > 0) {
        if (generator->next == MF_GENERATOR_WORDS) {
            twist(generator->words);
            generator->next = 0;
        }
        const uint32_t *words = generator->words + generator->next;
        const size_t some = mf_min(count, (MF_GENERATOR_WORDS - generator->next) / 2);
        for (size_t i = 0; i + 2 <= some; i += 2)
            *(mf_pair *)(values + i) = two_uniforms(words + 2 * i);
        if (some % 2)
            values[some - 1] = two_uniforms(words + 2 * (some - 1))[0];
        generator->next += 2 * some;
        values += some;
        count -= some;
    }
}

/* By the Box-Muller transform. */
void mf_draw_normals(const mf_kernels *kernels, mf_generator *generator, double *values,
                     size_t count) {
    double pairs[2 * MF_BLOCK] = {0}, radii[MF_BLOCK];
    mf_draw_uniforms(generator, pairs, 2 * count);
    for (size_t i = 0; i < count; i++) {
        radii[i] = 1 - pairs[2 * i];
        values[i] = 2 * M_PI * pairs[2 * i + 1];
    }
    mf_map_doubles(kernels, MF_UNARY_COS, cos, values, count);
    mf_map_doubles(kernels, MF_UNARY_LOG, log, radii, count);
    for (size_t i = 0; i < count; i++)
        radii[i] *= -2;
    mf_map_doubles(kernels, MF_UNARY_SQRT, sqrt, radii, count);
    for (size_t i = 0; i < count; i++)
        values[i] *= radii[i];
}
