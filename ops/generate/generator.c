/* MT19937. */
#include "ops/generate/generator.h"

#include "core/os.h"
#include "ops/engines/blocks.h"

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

/* Replaces all the words, four at a time. Those that are read past the end are new ones. */
static void twist(uint32_t *words) {
    enum {
        AHEAD = 397
    };
    for (size_t at = 0; at < MF_GENERATOR_WORDS; at += 4) {
        const size_t ahead =
            at + AHEAD - (at + AHEAD < MF_GENERATOR_WORDS ? 0 : MF_GENERATOR_WORDS);
        const quad joined =
            (*(quad *)(words + at) & 0x80000000U) | (*(quad *)(words + at + 1) & 0x7fffffffU);
        *(quad *)(words + at) =
            *(quad *)(words + ahead) ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0dfU);
        if (at == 0)
            *(quad *)(words + MF_GENERATOR_WORDS) = *(quad *)words;
    }
}

/* Each number takes two words, so a quad makes two. */
void mf_draw_uniforms(mf_generator *generator, double *values, size_t count) {
    size_t next = generator->next;
    for (size_t i = 0; i < count;) {
        if (next == MF_GENERATOR_WORDS) {
            twist(generator->words);
            next = 0;
        }
        quad words = *(quad *)(generator->words + next);
        words ^= words >> 11;
        words ^= words << 7 & 0x9d2c5680U;
        words ^= words << 15 & 0xefc60000U;
        words ^= words >> 18;
        values[i++] = (double)(int64_t)((uint64_t)(words[0] >> 5) << 26 | words[1] >> 6) * 0x1p-53;
        next += 2;
        if (i < count && next < MF_GENERATOR_WORDS) {
            values[i++] =
                (double)(int64_t)((uint64_t)(words[2] >> 5) << 26 | words[3] >> 6) * 0x1p-53;
            next += 2;
        }
    }
    generator->next = next;
}

/* By the Box-Muller transform. */
void mf_draw_normals(const mf_kernels *kernels, mf_generator *generator, double *values,
                     size_t count) {
    double pairs[2 * MF_BLOCK] = {0};
    mf_draw_uniforms(generator, pairs, 2 * count);
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * M_PI * pairs[2 * i + 1];
    const bool done =
        MF_TYPED(kernels, unary, MF_UNARY_COS, MINFER_FLOAT64, values, values, count, 0, 0);
    for (size_t i = 0; i < count; i++)
        values[i] = sqrt(-2 * log(1 - pairs[2 * i])) * (done ? values[i] : cos(values[i]));
}
