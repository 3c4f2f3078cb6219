/* Pairs the tensors of two models. */
#include "compare/pairing.h"

#include <math.h>
#include <string.h>

#define EACH_TENSOR(each, list)                                                                    \
    for (traced_tensor * (each) = (list)->items; (each) < (list)->items + (list)->count; (each)++)

/* Values alone make a pair only below this error: unrelated tensors after a Relu come to 1. */
static const double largest_error_by_values = 0.5;
/* And they overrule a name only where they are this much nearer. */
static const double overruling_ratio = 0.25;

static bool can_pair(const traced_tensor *a, const traced_tensor *b) {
    return a->values && b->values && a->values->shape == b->values->shape;
}

static void make_pair(traced_tensor *a, traced_tensor *b, const char *evidence) {
    if (a->partner)
        a->partner->partner = NULL;
    if (b->partner)
        b->partner->partner = NULL;
    a->partner = b;
    b->partner = a;
    a->paired_by = evidence;
    a->error = sketch_error(a->values, b->values);
}

/* The tensor of A that this name is, or extends as "x_quantized" does "x"; the longest such. */
static traced_tensor *namesake(const trace *a, const char *name) {
    traced_tensor *best = NULL;
    size_t longest = 0;
    EACH_TENSOR (each, a) {
        const size_t length = strlen(each->name);
        if (length > longest && strncmp(each->name, name, length) == 0 &&
            (name[length] == '\0' || name[length] == '_')) {
            best = each;
            longest = length;
        }
    }
    return best;
}

static bool is_clamp(const traced_tensor *each) {
    return each->op && (strcmp(each->op, "Relu") == 0 || strcmp(each->op, "Clip") == 0);
}

/* Of several with one tensor's name, the last of floats is what later nodes read. In a QDQ model
 * that is the DequantizeLinear's output.
 *
 * ONNX Runtime's quantiser drops a Relu or a Clip, and leaves its work to the saturation. In QDQ
 * form the node before it then takes its name. In operator form that node keeps its own name, for
 * what are now the Relu's values. */
static void pair_by_names(const trace *a, const trace *b) {
    EACH_TENSOR (each, b) {
        traced_tensor *original = each->values ? namesake(a, each->name) : NULL;
        if (original && can_pair(original, each) &&
            (!original->partner || !each->values->is_quantised))
            make_pair(original, each, "name");
    }
    for (size_t i = 1; i < a->count; i++) {
        traced_tensor *clamp = &a->items[i], *before = a->items[i - 1].partner;
        if (is_clamp(clamp) && !clamp->partner && before && can_pair(clamp, before) &&
            strcmp(before->name, a->items[i - 1].name) != 0)
            make_pair(clamp, before, "name");
    }
}

/* Whether no other tensor of A is nearer to B's than this one is. */
static bool is_nearest(const trace *a, const traced_tensor *changed, double error) {
    EACH_TENSOR (each, a)
        if (can_pair(each, changed) && sketch_error(each->values, changed->values) < error)
            return false;
    return true;
}

/* Two tensors pair if each is the other's nearest. So one that was fused away, such as a
 * convolution's before its Relu, pairs with none, however near it is to what follows it. */
static void pair_by_values(const trace *a, const trace *b) {
    EACH_TENSOR (original, a) {
        double least = largest_error_by_values;
        if (original->partner)
            least = fmin(least, overruling_ratio * original->error);
        traced_tensor *nearest = NULL;
        EACH_TENSOR (each, b) {
            if (least == 0 || !can_pair(original, each))
                continue;
            const double error = sketch_error(original->values, each->values);
            const bool is_free = !each->partner || error < overruling_ratio * each->partner->error;
            if (error < least && is_free && namesake(a, each->name) != original) {
                least = error;
                nearest = each;
            }
        }
        if (nearest && is_nearest(a, nearest, least))
            make_pair(original, nearest, "values");
    }
}

/* A renamed tensor that is far off is still made by the same operator, or one such as QLinearConv
 * for Conv, and lies between the partners of the tensors around it. */
static void pair_by_order(const trace *a, const trace *b) {
    traced_tensor *from = b->items;
    EACH_TENSOR (original, a) {
        const traced_tensor *next = original;
        while (next < a->items + a->count && !next->partner)
            next++;
        const traced_tensor *end = next < a->items + a->count ? next->partner : b->items + b->count;
        for (traced_tensor *each = from; !original->partner && each < end; each++)
            if (!each->partner && can_pair(original, each) && original->op && each->op &&
                strstr(each->op, original->op))
                make_pair(original, each, "order");
        if (original->partner)
            from = original->partner + 1;
    }
}

void pair_tensors(const trace *a, const trace *b) {
    pair_by_names(a, b);
    pair_by_values(a, b);
    pair_by_order(a, b);
}
