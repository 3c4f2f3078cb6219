/* EyeLike: ones on one diagonal of a matrix of zeros. */
#include "ops/engines/blocks.h"
#include "ops/registry.h"

#include <string.h>

typedef struct eye_params {
    minfer_dtype dtype; /* undefined for the input's */
    int64_t diagonal;
} eye_params;

static minfer_status parse(mf_parser *parser, void *params) {
    eye_params *eye = params;
    if (mf_has_attribute(parser, "dtype"))
        eye->dtype = mf_attribute_dtype(parser, "dtype", MINFER_UNDEFINED);
    eye->diagonal = mf_attribute_int(parser, "k", 0);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const eye_params *eye = step->params;
    if (eye->dtype != MINFER_UNDEFINED)
        step->out[0]->dtype = eye->dtype;
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    MF_TRY(mf_check_rank(step, 0, 2, 2));
    return MINFER_OK;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const eye_params *eye = step->params;
    const mf_tensor *out = step->out[0];
    const size_t columns = (size_t)out->dims[1];
    const mf_range rows = mf_share(worker, (size_t)out->dims[0]);
    for (size_t row = rows.begin; row < rows.end; row++) {
        memset(mf_element(out, row * columns), 0, columns * mf_dtype_size(out->dtype));
        /* It is huge if it is left of the matrix. */
        const size_t column = mf_narrow(row + (uint64_t)eye->diagonal);
        if (column < columns)
            mf_convert(MINFER_UINT8, &(uint8_t){1}, out->dtype,
                       mf_element(out, row * columns + column), 1);
    }
    return MINFER_OK;
}

const mf_op mf_op_eye_like = {
    .name = "EyeLike",
    .since = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .accepts = MF_NUMBERS | MF_TYPE(BOOL),
    .params_size = sizeof(eye_params),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
