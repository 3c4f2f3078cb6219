/* Applies functions of two numbers: float32 by a kernel, and the rest a block at a time. */
#include "ops/engines/binary.h"

#include "backends/binary.h"

/* With an activation to follow, the kernel stops this often, while its results are in L1. */
enum {
    ACTIVATED_RUN = 2048
};

minfer_status mf_parse_binary(mf_parser *parser, void *params) {
    mf_binary_params *binary = params;
    binary->function = parser->operation->op->variant;
    binary->has_axis = parser->opset < 7 && mf_attribute_flag(parser, "broadcast", false) &&
                       mf_has_attribute(parser, "axis");
    if (binary->has_axis) {
        binary->axis = mf_attribute_int(parser, "axis", 0);
        parser->operation->layout = MF_LAYOUT_FIXED;
    }
    return MINFER_OK;
}

minfer_status mf_infer_binary(mf_step *step) {
    const mf_binary_params *binary = step->params;
    const mf_tensor *a = step->in[0];
    mf_tensor b = *step->in[1];
    if (binary->has_axis && b.rank < a->rank && mf_dims_product(&b, 0, b.rank) != 1) {
        int axis;
        MF_TRY(mf_resolve_axis(step, binary->axis, a->rank, &axis));
        MF_REQUIRE(axis + b.rank <= a->rank, "the shape %s does not fit into %s from axis %d on",
                   mf_shape_text(&b).text, mf_shape_text(a).text, axis);
        while (axis + b.rank < a->rank)
            b.dims[b.rank++] = 1;
    }
    return mf_plan_broadcast(step->plan, (const mf_tensor *[]){a, &b}, 2, step->out[0]);
}

static void run_kernel(const mf_step *step, mf_binary_kind kind, const mf_worker *worker) {
    const mf_activation after = step->operation->activation;
    const bool stretches = mf_has_small_planes(step->plan);
    mf_broadcast_iterator iterator =
        stretches ? mf_iterate_inputs(step, worker, sizeof(float))
                  : mf_iterate_broadcast(step->plan, worker, after.kind ? ACTIVATED_RUN : SIZE_MAX);
    mf_stretched a, b;
    a.source = b.source = NULL;
    for (mf_patch patch; mf_next_patch(&iterator, &patch);) {
        float *out = (float *)step->out[0]->data + patch.at;
        const mf_binary_job job = stretches
                                      ? (mf_binary_job){{mf_patch_input(step, &patch, 0, &a)},
                                                        {mf_patch_input(step, &patch, 1, &b)},
                                                        out,
                                                        1,
                                                        patch.rows * patch.width}
                                      : (mf_binary_job){mf_patch_operand(&patch, 0, step->in[0]),
                                                        mf_patch_operand(&patch, 1, step->in[1]),
                                                        out, patch.rows, patch.width};
        mf_run_binary(step->kernels, kind, &job);
        if (after.kind)
            step->kernels->elementwise.unary[after.kind](out, out, patch.rows * patch.width,
                                                         after.alpha, after.beta);
    }
}

/* By a typed kernel, in a type that holds the operands'. */
static bool run_widened(const mf_step *step, mf_binary_kind kind, minfer_dtype working,
                        const void *const in[2], void *out, size_t count) {
    const mf_kernels *kernels = step->kernels;
    const minfer_dtype dtype = step->out[0]->dtype;
    if (!kernels->typed)
        return false;
    mf_block a, b;
    if (!kernels->typed->binary(
            kind, working, mf_cast_block(kernels, dtype, in[0], working, &a, count),
            mf_cast_block(kernels, dtype, in[1], working, &b, count), &a, count))
        return false;
    mf_cast(kernels, working, &a, dtype, out, count);
    return true;
}

static void run_plainly(const mf_step *step, const mf_binary_function *function,
                        const void *const in[2], void *out, size_t count) {
    const minfer_dtype dtype = step->out[0]->dtype;
    const bool whole =
        mf_dtype_in(dtype, MF_INTEGERS) && mf_dtype_in(step->in[1]->dtype, MF_INTEGERS);
    const minfer_dtype working = whole ? MINFER_INT64 : MINFER_FLOAT64;
    mf_block a, b;
    const void *x = mf_cast_block(step->kernels, step->in[0]->dtype, in[0], working, &a, count);
    const void *y = mf_cast_block(step->kernels, step->in[1]->dtype, in[1], working, &b, count);
    void *results = dtype == working ? out : &a;
    for (size_t i = 0; whole && i < count; i++)
        ((int64_t *)results)[i] = function->integer(
            ((const int64_t *)x)[i], ((const int64_t *)y)[i], dtype == MINFER_UINT64);
    for (size_t i = 0; !whole && i < count; i++)
        ((double *)results)[i] = function->real(((const double *)x)[i], ((const double *)y)[i]);
    if (results != out)
        mf_cast(step->kernels, working, results, dtype, out, count);
}

/* Whether there is a typed kernel that needs no buffer. */
static bool takes_any_count(const mf_kernels *kernels, mf_binary_kind kind, minfer_dtype dtype) {
    const bool simple = kind == MF_BINARY_ADD || kind == MF_BINARY_SUBTRACT ||
                        kind == MF_BINARY_MULTIPLY || kind == MF_BINARY_MIN ||
                        kind == MF_BINARY_MAX;
    return (simple || mf_dtype_size(dtype) == 1) &&
           MF_TYPED(kernels, binary, kind, dtype, NULL, NULL, NULL, 0);
}

static void run_blocks(const mf_step *step, const mf_binary_function *function,
                       const mf_worker *worker) {
    const minfer_dtype dtype = step->out[0]->dtype;
    const minfer_dtype wider = dtype == MINFER_FLOAT32 ? MINFER_FLOAT64 : mf_typed_wider(dtype);
    const bool one_type = step->in[1]->dtype == dtype; /* Pow's may differ */
    const size_t size = mf_dtype_size(dtype);
    mf_stretched kept[2];
    kept[0].source = kept[1].source = NULL;
    mf_broadcast_iterator iterator = mf_iterate_inputs(step, worker, size);
    if (!one_type || !takes_any_count(step->kernels, function->kernel, dtype))
        iterator.most = MF_BLOCK;
    for (mf_patch patch; mf_next_patch(&iterator, &patch);) {
        const size_t count = patch.rows * patch.width;
        const void *in[] = {mf_patch_input(step, &patch, 0, &kept[0]),
                            mf_patch_input(step, &patch, 1, &kept[1])};
        void *out = (char *)step->out[0]->data + patch.at * size;
        if (!one_type ||
            !(MF_TYPED(step->kernels, binary, function->kernel, dtype, in[0], in[1], out, count) ||
              (wider != dtype && run_widened(step, function->kernel, wider, in, out, count))))
            run_plainly(step, function, in, out, count);
    }
}

minfer_status mf_run_binary_function(const mf_step *step, mf_worker *worker) {
    const mf_binary_function *function = ((const mf_binary_params *)step->params)->function;
    if (function->kernel != MF_BINARY_NONE && function->kernel < MF_BINARY_COUNT &&
        step->out[0]->dtype == MINFER_FLOAT32)
        run_kernel(step, function->kernel, worker);
    else
        run_blocks(step, function, worker);
    return MINFER_OK;
}
