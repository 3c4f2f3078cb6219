/* Tells from a model's last operators what its output is. Logits are the result of a linear layer.
 * A backbone without its classifier ends in an activation or a normalisation instead. */
#include <string.h>

#include "answer/guess/guess.h"

/* These only scale, shift, pick or rearrange values, or compute a shape. */
static const char neutral[] =
    " Add Sub Mul Div Max Cast Identity Dropout QuantizeLinear DequantizeLinear Reshape Flatten "
    "Squeeze Unsqueeze Transpose Gather Slice Split Concat Shape Expand ";
static const char pools[] = " GlobalAveragePool GlobalMaxPool AveragePool MaxPool ReduceMean "
                            "ReduceMax QLinearGlobalAveragePool QLinearAveragePool ";
static const char normalisations[] = " LayerNormalization SkipLayerNormalization RMSNormalization "
                                     "LpNormalization ReduceL2 ";
/* Sqrt is what shows of a normalisation that is spelled out. */
static const char activations[] = " Relu LeakyRelu PRelu Elu Selu Gelu Erf Tanh HardSwish Swish "
                                  "Mish BatchNormalization Sqrt ";
/* Before a pooling, these are part of ReLU6, SiLU or hard swish. After it, they may bound scores.
 */
static const char bounds[] = " Clip Sigmoid HardSigmoid ";

/* A list has a space on each side of every name. */
static bool is_among(const char *op, const char *list) {
    for (const char *at = list; op && *op && (at = strstr(at, op)); at++)
        if (at[-1] == ' ' && at[strlen(op)] == ' ')
            return true;
    return false;
}

/* Goes back through the list of tensors, in which each comes after those that it is made from. */
typedef struct walk {
    const minfer_model *model;
    size_t left;
    bool has_pool, has_sum; /* among the operators passed */
} walk;

/* The next operator that is neither neutral nor a pooling; null at the start of the model. */
static const char *step_back(walk *back) {
    while (back->left > 0) {
        const char *op = minfer_tensor_operator(back->model, --back->left);
        if (!is_among(op, neutral) && !is_among(op, pools))
            return op;
        back->has_pool |= is_among(op, pools);
        back->has_sum |= is_among(op, " Add ");
    }
    return NULL;
}

mfi_ending mfi_ending_of(const minfer_model *model, const char *output) {
    walk back = {model, minfer_tensor_count(model)};
    while (back.left > 0 && strcmp(minfer_tensor_name(model, back.left - 1), output) != 0)
        back.left--;
    const char *last = step_back(&back);
    if (is_among(last, " Softmax LogSoftmax "))
        return MFI_ENDS_IN_SOFTMAX;
    if (is_among(last, normalisations))
        return MFI_ENDS_NORMALISED;
    if (is_among(last, activations) || (back.has_pool && is_among(last, bounds)))
        return MFI_ENDS_IN_FEATURES;
    /* CLIP projects its normalised class token without a bias, which a classifier would have. */
    if (is_among(last, " MatMul ") && !back.has_sum &&
        is_among(step_back(&back), " LayerNormalization Sqrt "))
        return MFI_ENDS_IN_FEATURES;
    return MFI_ENDS_OTHERWISE;
}
