/* Relabel, an internal operator: rearranges a tensor whose axes have letters for names.
 *
 * `from` names the input's axes, with '.' for any number of them; a repeated letter takes the
 * diagonal. `to` names each of those once. Axes in brackets are merged, and a letter that the input
 * lacks has size 1. So from="a.bb" to=".(ba)c" turns 2x5x6x3x3 into 5x6x6x1.
 *
 * The optional second input has a size for each letter of `sized`, to which an axis of size 1 is
 * repeated. */
#include "ops/engines/strided.h"
#include "ops/registry.h"

#include <string.h>

typedef struct relabel_params {
    const char *from, *to, *sized;
} relabel_params;

typedef struct labelled {
    const mf_step *step;
    int unnamed; /* the axes that '.' stands for */
    ptrdiff_t strides[MF_MAX_RANK];
} labelled;

typedef struct axis {
    int64_t size;
    ptrdiff_t stride;
} axis;

static minfer_status parse(mf_parser *parser, void *params) {
    *(relabel_params *)params = (relabel_params){mf_attribute_string(parser, "from", ""),
                                                 mf_attribute_string(parser, "to", ""),
                                                 mf_attribute_string(parser, "sized", "")};
    return MINFER_OK;
}

static minfer_status find_letter(const labelled *input, char letter, axis *found) {
    const relabel_params *params = input->step->params;
    const mf_tensor *in = input->step->in[0];
    *found = (axis){1, 0};
    bool seen = false;
    int index = 0;
    for (const char *at = params->from; *at; index += *at == '.' ? input->unnamed : 1, at++) {
        if (*at != letter)
            continue;
        MF_REQUIRE(!seen || found->size == in->dims[index],
                   "in the shape %s, the axes named '%c' differ", mf_shape_text(in).text, letter);
        *found = (axis){in->dims[index], found->stride + input->strides[index]};
        seen = true;
    }
    const char *listed = strchr(params->sized, letter);
    const int64_t other =
        listed ? mf_read_int(input->step->in[1], (size_t)(listed - params->sized)) : 1;
    if (found->size == 1)
        *found = (axis){other, 0};
    MF_REQUIRE(other == 1 || other == found->size, "'%c' has the sizes %" PRId64 " and %" PRId64,
               letter, found->size, other);
    return MINFER_OK;
}

/* The axes of the copy, in the output's order, and the output's shape so far. */
typedef struct arrangement {
    axis axes[MF_STRIDED_AXES];
    int count;
    bool merging;
    mf_tensor *out;
} arrangement;

static minfer_status start_axis(mf_tensor *out) {
    MF_TRY(mf_check_result_rank((size_t)out->rank + 1));
    out->dims[out->rank++] = 1;
    return MINFER_OK;
}

static minfer_status append(arrangement *result, axis next) {
    if (!result->merging)
        MF_TRY(start_axis(result->out));
    int64_t *size = &result->out->dims[result->out->rank - 1];
    *size = (int64_t)mf_wide_times(*size, next.size);
    if (next.size != 1)
        result->axes[result->count++] = next;
    return MINFER_OK;
}

static minfer_status append_label(const labelled *input, char label, arrangement *result) {
    if (label != '.') {
        axis found;
        MF_TRY(find_letter(input, label, &found));
        return append(result, found);
    }
    const size_t first = strcspn(((const relabel_params *)input->step->params)->from, ".");
    for (size_t i = first; i < first + (size_t)input->unnamed; i++)
        MF_TRY(append(result, (axis){input->step->in[0]->dims[i], input->strides[i]}));
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const relabel_params *params = step->params;
    const mf_tensor *in = step->in[0];
    const bool open = strchr(params->from, '.') != NULL;
    const size_t named = strlen(params->from) - open;
    MF_REQUIRE(open ? named <= (size_t)in->rank : named == (size_t)in->rank,
               "the labels '%s' do not fit the shape %s", params->from, mf_shape_text(in).text);
    labelled input = {.step = step, .unnamed = in->rank - (int)named};
    mf_dense_strides(in->rank, in->dims, input.strides);

    arrangement result = {.out = step->out[0]};
    result.out->rank = 0;
    for (const char *at = params->to; *at; at++) {
        if (*at == '(')
            MF_TRY(start_axis(result.out));
        if (*at == '(' || *at == ')')
            result.merging = *at == '(';
        else
            MF_TRY(append_label(&input, *at, &result));
    }
    MF_TRY(mf_check_shape(result.out));

    int64_t dims[MF_STRIDED_AXES];
    ptrdiff_t strides[MF_STRIDED_AXES];
    for (int i = 0; i < result.count; i++) {
        dims[i] = result.axes[i].size;
        strides[i] = result.axes[i].stride;
    }
    mf_strided_dense(step->plan, mf_dtype_size(in->dtype), result.count, dims, strides);
    return MINFER_OK;
}

const mf_op mf_op_relabel = {
    .name = "Relabel",
    .domain = MF_DOMAIN_INTERNAL,
    .since = 1,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .shape_inputs = MF_INPUT(1),
    .params_size = sizeof(relabel_params),
    .plan_size = sizeof(mf_strided),
    .parse = parse,
    .infer = infer,
    .plan = mf_plan_strided,
    .run = mf_run_strided,
};
