/* MatMul and com.microsoft's FusedMatMul, on the batched product. */
#include "ops/linear/matmul.h"

#include "backends/precision.h"
#include "ops/engines/epilogue.h"
#include "ops/engines/weights.h"
#include "ops/expand.h"
#include "ops/registry.h"

enum {
    /* Giving back the pages of a smaller panel is not worth the system call. */
    RELEASED_PANEL_BYTES = 256 << 10
};

typedef struct matmul_plan {
    mf_matmul product;
    mf_fusion fusion;
    size_t scaled; /* in the shared scratch: B times a scale that packing has not taken */
} matmul_plan;

minfer_status mf_parse_matmul(mf_parser *parser, void *params) {
    (void)parser;
    ((mf_matmul_params *)params)->alpha = 1;
    return MINFER_OK;
}

minfer_status mf_parse_scaled_matmul(mf_parser *parser, void *data) {
    mf_matmul_params *params = data;
    params->alpha = mf_attribute_float(parser, "alpha", 1);
    params->a.transposed = mf_attribute_flag(parser, "transA", false);
    params->b.transposed = mf_attribute_flag(parser, "transB", false);
    return MINFER_OK;
}

static minfer_status parse_microsoft(mf_parser *parser, void *data) {
    mf_matmul_params *params = data;
    params->a.rows_first = mf_attribute_flag(parser, "transBatchA", false);
    params->b.rows_first = mf_attribute_flag(parser, "transBatchB", false);
    return mf_parse_scaled_matmul(parser, params);
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_type(step, MF_MATMUL_BIAS, MF_TYPE(FLOAT32)));
    return mf_check_type(step, MF_MATMUL_SCALE, MF_TYPE(FLOAT32));
}

typedef struct weight_packing {
    mf_packing whole;
    mf_packer *packer;
} weight_packing;

/* A panel of transposed weights is one run of the file, which can go as soon as it is packed. */
static void pack_and_release(mf_worker *worker, void *context) {
    const weight_packing *job = context;
    const mf_packing *whole = &job->whole;
    for (size_t index; mf_claim(worker, mf_panel_count(whole->ukernel, whole->n), &index);) {
        const mf_packing panel = mf_panel_packing(whole, index);
        const size_t bytes = panel.k * panel.n * sizeof(float);
        mf_pack_panel(&panel);
        if (panel.b.row_stride == 1 && bytes >= RELEASED_PANEL_BYTES)
            job->packer->finished_with(job->packer, panel.b.data, bytes);
    }
}

static bool is_one_matrix(const mf_tensor *b, mf_matmul_form form) {
    return b->rank == 2 || (b->rank > 2 && !form.rows_first && mf_span(b, 0, b->rank - 2) == 1);
}

static size_t most_rows(const mf_tensor *a, size_t k) {
    return mf_shape_is_known(a) ? mf_count(a) / k : SIZE_MAX;
}

static minfer_status pack(mf_packer *packer, void *parameters) {
    mf_matmul_params *params = parameters;
    const mf_tensor *b = packer->in[MF_MATMUL_B], *scale = packer->in[MF_MATMUL_SCALE];
    if (!b->data || b->dtype != MINFER_FLOAT32 || !is_one_matrix(b, params->b) || mf_count(b) == 0)
        return MINFER_OK;
    const size_t n = (size_t)b->dims[b->rank - 1 - params->b.transposed], k = mf_count(b) / n;
    if (scale && (!scale->data || mf_count(scale) != n))
        return MINFER_OK;
    params->weights = *b;
    params->ukernel = mf_weights_ukernel(packer->kernels, packer->precision, k, n);
    const mf_matrix weights = mf_dense_matrix(b->data, k, n, params->b.transposed);
    if (!mf_ukernel_is_16_bit(params->ukernel) && mf_skipping_zeros_pays(packer, k, n))
        params->ukernel = &packer->kernels->gemm.sparse;
    else if (!mf_ukernel_is_16_bit(params->ukernel) &&
             mf_pairing_pays(packer, most_rows(packer->in[MF_MATMUL_A], k), k, n) &&
             !mf_weights_are_designed(weights, k, n))
        params->ukernel = &packer->kernels->gemm.paired;
    const size_t bytes = mf_packed_b_bytes(params->ukernel, mf_depth(params->ukernel, k), n);
    params->packed = mf_pool_block(packer->weights, bytes);
    MF_ALLOCATED(params->packed);
    weight_packing job = {{.kernels = packer->kernels,
                           .ukernel = params->ukernel,
                           .b = weights,
                           .k = k,
                           .n = n,
                           .scales = scale ? scale->data : NULL,
                           .packed = params->packed},
                          packer};
    mf_team_run(packer->team, pack_and_release, &job);
    params->packed = packer->share(packer, params->packed, bytes);
    packer->consumed = MF_INPUT(MF_MATMUL_B) | MF_INPUT(MF_MATMUL_SCALE);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_matmul_params *params = step->params;
    matmul_plan *plan = step->plan;
    const mf_tensor *b = params->packed ? &params->weights : step->in[MF_MATMUL_B];
    for (size_t i = MF_MATMUL_A; i <= MF_MATMUL_B && step->symbolic && params->matrices_only; i++)
        mf_assume_rank(step->in[i], 2);
    MF_TRY(mf_shape_matmul(params, step->in[MF_MATMUL_A], b, step->out[0], &plan->product));
    const size_t n = plan->product.gemm.n;
    for (size_t i = MF_MATMUL_BIAS; i <= MF_MATMUL_SCALE; i++)
        MF_REQUIRE(!step->in[i] || mf_count(step->in[i]) == n,
                   "input %zu has the shape %s, and there are %zu columns", i,
                   mf_shape_text(step->in[i]).text, n);
    MF_REQUIRE(!step->in[MF_MATMUL_SCALE] || is_one_matrix(b, params->b),
               "a scale needs B to be one matrix");
    return mf_infer_fusion(step, b->rank > 1, &plan->fusion);
}

static minfer_status plan(mf_step *step) {
    const mf_matmul_params *params = step->params;
    matmul_plan *plan = step->plan;
    mf_gemm *gemm = &plan->product.gemm;
    step->flops = 2 * (double)mf_count(&plan->fusion.result) * (double)gemm->k;
    if (step->out[0]->dtype != MINFER_FLOAT32)
        return MINFER_OK;
    gemm->kernels = step->kernels;
    gemm->ukernel = params->packed ? params->ukernel : &step->kernels->gemm.f32;
    gemm->packed = params->packed || step->in[MF_MATMUL_SCALE];
    if (step->in[MF_MATMUL_SCALE])
        plan->scaled = mf_take_shared(step, mf_panel_bytes(gemm->ukernel, gemm->k, gemm->n));
    mf_plan_fusion(step, &plan->fusion);
    mf_matmul_plan(&plan->product, step->threads);
    step->worker_bytes = plan->product.worker_bytes;
    step->kernel = mf_ukernel_is_16_bit(gemm->ukernel)   ? "packed 16-bit"
                   : mf_ukernel_is_paired(gemm->ukernel) ? "paired"
                   : mf_ukernel_is_sparse(gemm->ukernel) ? "sparse"
                   : params->packed                      ? "packed"
                                                         : "";
    return MINFER_OK;
}

static const void *right_operand(const mf_step *step, mf_worker *worker) {
    const mf_matmul_params *params = step->params;
    const matmul_plan *plan = step->plan;
    const mf_gemm *gemm = &plan->product.gemm;
    if (!step->in[MF_MATMUL_SCALE])
        return params->packed ? params->packed : step->in[MF_MATMUL_B]->data;
    mf_packing packing = {
        .kernels = step->kernels,
        .ukernel = gemm->ukernel,
        .b = mf_dense_matrix(step->in[MF_MATMUL_B]->data, gemm->k, gemm->n, params->b.transposed),
        .k = gemm->k,
        .n = gemm->n,
        .scales = step->in[MF_MATMUL_SCALE]->data,
        .packed = (char *)step->shared + plan->scaled};
    mf_pack(worker, &packing);
    mf_barrier(worker);
    return packing.packed;
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const matmul_plan *plan = step->plan;
    mf_matmul_data data = {.a = step->in[MF_MATMUL_A]->data,
                           .b = right_operand(step, worker),
                           .c = mf_fusion_target(step, &plan->fusion),
                           .epilogue = mf_fusion_epilogue(step, &plan->fusion)};
    data.epilogue.scale = ((const mf_matmul_params *)step->params)->alpha;
    data.epilogue.bias = step->in[MF_MATMUL_BIAS] ? step->in[MF_MATMUL_BIAS]->data : NULL;
    if (step->out[0]->dtype == MINFER_FLOAT32)
        mf_matmul_run(&plan->product, &data, worker);
    else
        mf_multiply_fallback(step->kernels, &plan->product, &data, worker);
    mf_finish_fusion(step, &plan->fusion, worker);
    return MINFER_OK;
}

#define TYPES (MF_FLOATS | MF_INDICES | MF_TYPE(UINT32) | MF_TYPE(UINT64))

const mf_op mf_op_fused_matmul = {
    .name = "MatMul",
    .domain = MF_DOMAIN_INTERNAL,
    .inputs = {2, MF_MATMUL_INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_EPILOGUE | MF_OP_ONE_TYPE | MF_OP_SYMBOLIC | MF_OP_FINDS_RANK,
    .accepts = TYPES,
    .computes = MF_TYPE(FLOAT32) | MF_TYPE(FLOAT64),
    .params_size = sizeof(mf_matmul_params),
    .plan_size = sizeof(matmul_plan),
    .types = types,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};

#define PRODUCT                                                                                    \
    .since = 1, .inputs = {2, 2}, .outputs = {1, 1}, .params_size = sizeof(mf_matmul_params),      \
    .variant = &mf_op_fused_matmul, .expand = mf_expand_to_variant

const mf_op mf_op_matmul = {.name = "MatMul", .accepts = TYPES, .parse = mf_parse_matmul, PRODUCT};
const mf_op mf_op_microsoft_fused_matmul = {.name = "FusedMatMul",
                                            .domain = MF_DOMAIN_MICROSOFT,
                                            .accepts = MF_FLOATS,
                                            .parse = parse_microsoft,
                                            PRODUCT};
