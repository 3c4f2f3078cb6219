/* Einsum, spelled out as Relabel, ReduceSum, Mul and MatMul, one operand after another. Ranks need
 * not be known, and a constant operand is packed like any other MatMul's. */
#include "ops/expand.h"
#include "ops/registry.h"

#include <stdio.h>
#include <string.h>

/* Every label, in the order of an implicit output. '.' stands for the ellipsis. */
static const char alphabet[] = ".ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

typedef uint64_t label_set; /* a bit for each position in the alphabet */

enum {
    ELLIPSIS = 1
};

/* Room for every label once, with brackets. */
typedef struct labels {
    char text[sizeof alphabet + 4];
} labels;

typedef struct einsum_params {
    labels *inputs, output;
} einsum_params;

typedef struct term {
    mf_value *value;
    labels axes;
} term;

static label_set bit_of(char label) {
    return (label_set)1 << (strchr(alphabet, label) - alphabet);
}

static label_set set_of(const char *text) {
    label_set set = 0;
    for (; *text; text++)
        set |= bit_of(*text);
    return set;
}

/* The labels of a set, once each, in the order that they have in `order`. */
static labels pick(const char *order, label_set set) {
    labels picked = {0};
    for (char *next = picked.text; *order; order++)
        if (set & bit_of(*order)) {
            set &= ~bit_of(*order);
            *next++ = *order;
        }
    return picked;
}

/* The three have no label in common, so they fit. */
static labels join(const char *format, labels a, labels b, labels c) {
    labels joined;
    const int length = snprintf(joined.text, sizeof joined.text, format, a.text, b.text, c.text);
    return (size_t)length < sizeof joined.text ? joined : (labels){0};
}

/* ---- The equation ---- */

static minfer_status parse_term(const char **cursor, labels *axes) {
    size_t count = 0;
    const char *at = *cursor;
    for (; *at && *at != ',' && *at != '-'; at++) {
        if (*at == ' ')
            continue;
        const bool ellipsis = strncmp(at, "...", 3) == 0 && !strchr(axes->text, '.');
        MF_REQUIRE(ellipsis || strchr(alphabet + 1, *at), "the equation is not valid at '%s'", at);
        MF_TRY(mf_check_result_rank(count + 1));
        axes->text[count++] = *at;
        at += ellipsis ? 2 : 0;
    }
    *cursor = at;
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *data) {
    einsum_params *params = data;
    mf_need_attribute(parser, "equation");
    const char *equation = mf_attribute_string(parser, "equation", ""), *at = equation;
    MF_TRY(parser->status);
    params->inputs = MF_POOL_NEW(parser->pool, labels, parser->in_count);
    MF_ALLOCATED(params->inputs);
    label_set seen = 0, repeated = 0;
    for (size_t i = 0; i < parser->in_count; i++) {
        MF_TRY(parse_term(&at, &params->inputs[i]));
        MF_REQUIRE((*at == ',') == (i + 1 < parser->in_count),
                   "the equation '%s' is not one of %zu inputs", equation, parser->in_count);
        at += *at == ',';
        for (const char *label = params->inputs[i].text; *label; label++) {
            repeated |= seen & bit_of(*label);
            seen |= bit_of(*label);
        }
    }
    if (*at == '\0') {
        params->output = pick(alphabet, seen & (~repeated | ELLIPSIS));
        return MINFER_OK;
    }
    MF_REQUIRE(at[1] == '>', "the equation is not valid at '%s'", at);
    at += 2;
    MF_TRY(parse_term(&at, &params->output));
    const char *output = params->output.text;
    MF_REQUIRE(*at == '\0' && strcmp(pick(output, seen | ELLIPSIS).text, output) == 0,
               "the output of '%s' should have labels of the inputs, once each", equation);
    return MINFER_OK;
}

/* ---- Its expansion ---- */

/* `sizes` are those of the `sized` labels in another operand, or null. */
static mf_value *arrange(mf_expander *e, const term *x, labels to, labels sized, mf_value *sizes) {
    return mf_emit(e, &mf_op_relabel, MF_INPUTS(x->value, sizes),
                   MF_WITH(MF_STRING("from", x->axes.text), MF_STRING("to", to.text),
                           MF_STRING("sized", sizes ? sized.text : "")));
}

static term relabel(mf_expander *e, const term *x, labels to) {
    return (term){arrange(e, x, to, to, NULL), to};
}

/* Takes the diagonals, and sums over the labels that are not wanted. */
static term reduce(mf_expander *e, const term *x, label_set wanted) {
    const labels kept = pick(x->axes.text, wanted), dropped = pick(x->axes.text, ~wanted);
    if (dropped.text[0] == '\0')
        return relabel(e, x, kept);
    mf_value *rows = relabel(e, x, join("%s(%s)%s", kept, dropped, (labels){0})).value;
    return (term){mf_emit(e, &mf_op_reduce_sum, MF_INPUTS(rows, mf_emit_ints(e, MF_INT_LIST(-1))),
                          MF_WITH(MF_INT("keepdims", 0))),
                  kept};
}

/* The sizes of some of a term's letters. Those after an ellipsis are counted from the end. */
static mf_value *sizes_of(mf_expander *e, const term *x, labels letters) {
    const char *axes = x->axes.text;
    int64_t indices[sizeof alphabet];
    size_t count = 0;
    for (; letters.text[count]; count++) {
        const size_t position = (size_t)(strchr(axes, letters.text[count]) - axes);
        indices[count] =
            (int64_t)position - (position > strcspn(axes, ".") ? (int64_t)strlen(axes) : 0);
    }
    mf_value *shape = mf_emit(e, &mf_op_shape, MF_INPUTS(x->value), MF_PLAIN);
    return mf_emit(e, &mf_op_gather, MF_INPUTS(shape, mf_emit_ints(e, (mf_ints){indices, count})),
                   MF_PLAIN);
}

/* Multiplies two terms, and sums over the letters that they share and that are not wanted. */
static term multiply(mf_expander *e, const term *a, const term *b, label_set wanted,
                     bool b_is_constant) {
    const label_set in_a = set_of(a->axes.text), in_b = set_of(b->axes.text);
    const label_set shared = in_a & in_b & ~(label_set)ELLIPSIS;
    const labels none = {0}, ellipsis = pick(alphabet, (in_a | in_b) & ELLIPSIS);
    const labels batch = join("%s%s%s", ellipsis, pick(a->axes.text, shared & wanted), none);
    const labels m = pick(a->axes.text, ~(shared | ELLIPSIS));
    const labels n = pick(b->axes.text, ~(shared | ELLIPSIS));
    const labels k = pick(a->axes.text, shared & ~wanted);
    const labels axes = join("%s%s%s", batch, m, n);
    if (k.text[0] == '\0') {
        mf_value *left = relabel(e, a, axes).value, *right = relabel(e, b, axes).value;
        return (term){mf_emit(e, &mf_op_mul, MF_INPUTS(left, right), MF_PLAIN), axes};
    }

    /* A constant b is not broadcast to a's sizes, so that it stays a constant and can be packed. */
    mf_value *left = arrange(e, a, join("%s(%s)(%s)", batch, m, k), k, sizes_of(e, b, k));
    mf_value *right =
        arrange(e, b, join("%s(%s)(%s)", batch, k, n), k, b_is_constant ? NULL : sizes_of(e, a, k));
    mf_value *product = mf_emit(e, &mf_op_matmul, MF_INPUTS(left, right), MF_PLAIN);
    mf_value *outer = mf_emit(e, &mf_op_shape, MF_INPUTS(product), MF_WITH(MF_INT("end", -2)));
    mf_value *rows = sizes_of(e, a, m), *columns = sizes_of(e, b, n);
    mf_value *shape =
        mf_emit(e, &mf_op_concat, MF_INPUTS(outer, rows, columns), MF_WITH(MF_INT("axis", 0)));
    return (term){
        mf_emit(e, &mf_op_reshape, MF_INPUTS(product, shape), MF_WITH(MF_INT("allowzero", 1))),
        axes};
}

static minfer_status expand(mf_expander *e, const void *data) {
    const einsum_params *params = data;
    /* MatMul has no short integers. Their sums wrap around in the same way in int32. */
    const minfer_dtype dtype = e->describe(e->in[0])->dtype;
    const bool widen = mf_dtype_in(dtype, MF_INTEGERS) && mf_dtype_size(dtype) < sizeof(int32_t);
    const minfer_dtype working = widen ? MINFER_INT32 : dtype;

    const label_set in_output = set_of(params->output.text);
    term result = {0};
    for (size_t i = 0; i < e->in_count; i++) {
        label_set later = in_output;
        for (size_t j = i + 1; j < e->in_count; j++)
            later |= set_of(params->inputs[j].text);
        const term operand = {mf_emit_cast(e, e->in[i], working), params->inputs[i]};
        const term next = reduce(e, &operand, later | set_of(result.axes.text));
        const bool constant = e->describe(e->in[i])->data != NULL;
        result = i == 0 ? next : multiply(e, &result, &next, later, constant);
    }
    result = reduce(e, &result, in_output);
    e->out[0] = mf_emit_cast(e, relabel(e, &result, params->output).value, dtype);
    return MINFER_OK;
}

const mf_op mf_op_einsum = {
    .name = "Einsum",
    .since = 12,
    .inputs = {1, MF_VARIADIC},
    .outputs = {1, 1},
    .flags = MF_OP_ONE_TYPE,
    .accepts = MF_NUMBERS,
    .params_size = sizeof(einsum_params),
    .parse = parse,
    .expand = expand,
};
