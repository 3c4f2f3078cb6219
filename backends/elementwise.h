/* The contract of the kernels that treat each element alone. An output may be one of the inputs. */
#ifndef MF_BACKENDS_ELEMENTWISE_H
#define MF_BACKENDS_ELEMENTWISE_H

#include <stddef.h>
#include <stdint.h>

typedef enum mf_unary_kind {
    MF_UNARY_NONE,         /* has no kernel */
    MF_UNARY_CLAMP,        /* min(max(x, alpha), beta) */
    MF_UNARY_LEAKY_RELU,   /* x < 0 ? alpha x : x */
    MF_UNARY_HARD_SIGMOID, /* alpha x + beta, clamped to [0, 1] */
    MF_UNARY_HARD_SWISH,   /* x times that */
    MF_UNARY_SIGMOID,
    MF_UNARY_SWISH, /* x sigmoid(alpha x) */
    MF_UNARY_TANH,
    MF_UNARY_GELU,
    MF_UNARY_GELU_TANH,
    MF_UNARY_COUNT,
} mf_unary_kind;

/* A function of one float, as data. Zeroed, it is the identity. */
typedef struct mf_activation {
    mf_unary_kind kind;
    float alpha, beta;
} mf_activation;

typedef void mf_unary_kernel(const float *in, float *out, size_t count, float alpha, float beta);

typedef struct mf_elementwise_kernels {
    mf_unary_kernel *unary[MF_UNARY_COUNT];
    void (*half_to_float)(const uint16_t *in, float *out, size_t count);
    void (*float_to_half)(const float *in, uint16_t *out, size_t count);
} mf_elementwise_kernels;

#endif
