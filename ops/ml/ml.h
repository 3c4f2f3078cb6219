/* What the operators of classical machine learning share: features in, scores and labels out.
 *
 * The standard leaves much open, above all for two classes. There they do as ONNX Runtime does,
 * since that is what exporters are written against. */
#ifndef MF_OPS_ML_ML_H
#define MF_OPS_ML_ML_H

#include "ops/engines/indices.h"
#include "ops/engines/reals.h"
#include "ops/expand.h"

#define MF_FEATURES (MF_REALS | MF_INDICES)

static inline double mf_feature_at(const mf_tensor *tensor, size_t index) {
    if (tensor->dtype == MINFER_INT64)
        return (double)((const int64_t *)tensor->data)[index];
    return tensor->dtype == MINFER_INT32 ? ((const int32_t *)tensor->data)[index]
                                         : mf_real_at(tensor, index);
}

/* A tensor of rank 1 is one row. */
static inline size_t mf_row_count(const mf_tensor *tensor) {
    return tensor->rank > 1 ? (size_t)tensor->dims[0] : 1;
}

/* The same as a dimension, which may be a symbol. */
static inline int64_t mf_row_dim(const mf_tensor *tensor) {
    return tensor->rank > 1 ? tensor->dims[0] : 1;
}

static inline void mf_set_matrix(mf_tensor *tensor, int64_t rows, size_t columns) {
    tensor->rank = 2;
    tensor->dims[0] = rows;
    tensor->dims[1] = (int64_t)columns;
}

/* Copies an element between tensors of one type, which may be strings. */
static inline void mf_copy_between(const mf_tensor *from, size_t index, const mf_tensor *to,
                                   size_t place) {
    const size_t size = mf_dtype_size(to->dtype);
    mf_copy_element((char *)to->data + place * size, (const char *)from->data + index * size, size);
}

/* Types hook: output 0 is float32. */
minfer_status mf_types_float32(const mf_step *step);

/* ---- scores.c ---- */

/* In the order of TreeEnsemble's numbers. */
typedef enum mf_transform {
    MF_NO_TRANSFORM,
    MF_SOFTMAX,
    MF_LOGISTIC,
    MF_SOFTMAX_ZERO, /* scores of zero stay out of it */
    MF_PROBIT,
} mf_transform;

/* How a lone score s becomes the scores of two classes. With the logistic transform they are
 * opposites whatever this says, and with the probit complements. A softmax is not applied. */
typedef enum mf_pairing {
    MF_UNPAIRED,
    MF_COMPLEMENTS, /* 1 - s and s */
    MF_OPPOSITES,   /* -s and s */
} mf_pairing;

typedef struct mf_scoring {
    mf_transform transform;
    mf_pairing pairing;
    mf_tensor labels; /* of a classifier */
    /* If there are two scores and the higher is over this, the second class wins. */
    float second_wins_over;
} mf_scoring;

/* Reads post_transform and, for a classifier, the labels. */
minfer_status mf_parse_scoring(mf_parser *parser, bool classifies, mf_scoring *scoring);
/* Transforms `count` scores, which have room for one more, and writes them as a row of `out`. */
void mf_write_scores(const mf_scoring *scoring, double *scores, size_t count, const mf_tensor *out,
                     size_t row);
/* The position of the first of the highest. */
size_t mf_best_score(const double *scores, size_t count);

/* Hooks for a classifier whose parameters start with an mf_scoring: labels, then float32 scores. */
minfer_status mf_types_classifier(const mf_step *step);
/* Shapes the last output as rows of scores, and the one before it, if any, as their labels. */
void mf_shape_scores(const mf_step *step, int64_t rows, size_t columns);

/* ---- For expand hooks ---- */

/* The input as float32 rows, which must have this many features. */
mf_value *mf_emit_rows(mf_expander *e, size_t features);
mf_value *mf_emit_matrix(mf_expander *e, const float *values, size_t rows, size_t columns);
/* The dot product of each row of x with each row of the weights. */
mf_value *mf_emit_dots(mf_expander *e, mf_value *x, mf_value *weights);
/* Sets the outputs from rows of `count` raw scores: the labels if there are any, and the scores. */
void mf_emit_outputs(mf_expander *e, mf_value *scores, size_t count, const mf_scoring *scoring);

#endif
