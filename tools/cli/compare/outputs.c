/* How far an output is from the original's, over every element. */
#include <math.h>
#include <string.h>

#include "compare/compare.h"

enum {
    BLOCK = 512,
    /* Logits are batch x classes, or batch x tokens x words. More axes make a picture. */
    MAX_RANK_OF_SCORES = 3
};

double relative_error(double difference_squares, double squares) {
    return difference_squares == 0 ? 0 : sqrt(difference_squares / squares);
}

double output_error(const output_gap *gap) {
    if (gap->is_real)
        return relative_error(gap->difference_squares, gap->a_squares);
    return gap->elements ? 1 - (double)gap->equal / (double)gap->elements : 0;
}

double output_cosine(const output_gap *gap) {
    return gap->difference_squares == 0 ? 1 : gap->products / sqrt(gap->a_squares * gap->b_squares);
}

/* An infinity or a NaN counts for nothing where both have it, and otherwise as infinitely far. */
static void add_pair(output_gap *gap, double a, double b) {
    const bool equal = a == b || (isnan(a) && isnan(b));
    gap->equal += equal;
    if (isfinite(a) && isfinite(b)) {
        gap->a_squares += a * a;
        gap->b_squares += b * b;
        gap->products += a * b;
    }
    const double difference = equal ? 0 : isnan(a - b) ? INFINITY : fabs(a - b);
    gap->difference_squares += difference * difference;
    gap->max_difference = fmax(gap->max_difference, difference);
}

typedef struct argmax {
    size_t column;
    double value;
} argmax;

static bool add_numbers(output_gap *gap, const tensor sides[SIDES]) {
    const tensor *a = &sides[ORIGINAL];
    const size_t total = number_count(a), width = a->rank ? (size_t)a->dims[a->rank - 1] : 1;
    const bool are_scores = is_floating(a->dtype) && a->rank <= MAX_RANK_OF_SCORES && width > 1;
    double numbers[SIDES][BLOCK];
    argmax best[SIDES] = {0};
    for (size_t i = 0; i < total; i++) {
        const size_t column = i % width, count = total - i < BLOCK ? total - i : BLOCK;
        for (int which = 0; which < SIDES; which++) {
            if (i % BLOCK == 0 && !read_numbers(&sides[which], i, count, numbers[which]))
                return false;
            if (column == 0 || numbers[which][i % BLOCK] > best[which].value)
                best[which] = (argmax){column, numbers[which][i % BLOCK]};
        }
        add_pair(gap, numbers[ORIGINAL][i % BLOCK], numbers[CHANGED][i % BLOCK]);
        if (are_scores && column == width - 1) {
            gap->rows++;
            gap->same_argmax += best[ORIGINAL].column == best[CHANGED].column;
        }
    }
    gap->elements += total;
    gap->is_real = !is_integer(a->dtype) && a->dtype != MINFER_BOOL;
    return true;
}

static bool have_same_shape(const minfer_value *a, const minfer_value *b) {
    const size_t items = minfer_value_item_count(a);
    if (minfer_value_kind(a) != minfer_value_kind(b) || items != minfer_value_item_count(b))
        return false;
    for (size_t i = 0; i < items; i++)
        if (!have_same_shape(minfer_value_item(a, i), minfer_value_item(b, i)))
            return false;
    const tensor one = tensor_of(a), other = tensor_of(b);
    return minfer_value_kind(a) != MINFER_TENSOR ||
           (same_shape(&one, &other) && number_count(&one) == number_count(&other) &&
            !one.strings == !other.strings);
}

static bool add_values(output_gap *gap, const minfer_value *a, const minfer_value *b) {
    for (size_t i = 0; i < minfer_value_item_count(a); i++)
        if (!add_values(gap, minfer_value_item(a, i), minfer_value_item(b, i)))
            return false;
    if (minfer_value_kind(a) != MINFER_TENSOR)
        return true;
    const tensor sides[SIDES] = {tensor_of(a), tensor_of(b)};
    if (!sides[ORIGINAL].strings)
        return add_numbers(gap, sides);
    for (size_t i = 0; i < sides[ORIGINAL].count; i++)
        gap->equal += same_string(a, i, b, i);
    gap->elements += sides[ORIGINAL].count;
    return true;
}

bool output_add(output_gap *gap, const minfer_value *a, const minfer_value *b, double *error) {
    if (!have_same_shape(a, b)) {
        gap->other_shapes++;
        *error = INFINITY;
        return true;
    }
    output_gap own = {0};
    if (!add_values(&own, a, b))
        return false;
    *error = output_error(&own);
    gap->is_real |= own.is_real;
    gap->elements += own.elements;
    gap->equal += own.equal;
    gap->rows += own.rows;
    gap->same_argmax += own.same_argmax;
    gap->a_squares += own.a_squares;
    gap->b_squares += own.b_squares;
    gap->products += own.products;
    gap->difference_squares += own.difference_squares;
    gap->max_difference = fmax(gap->max_difference, own.max_difference);
    return true;
}
