/* GroupedMatMul: each row of the input times the matrices, or groups, that it selects, as in a
 * mixture of experts.
 *
 * The selections are sorted by group, so that a matrix is read once for a whole block of rows, and
 * one that nothing selects is never read. A task is such a block by one panel, on the GEMM driver.
 */
#include "ops/engines/blocks.h"
#include "ops/engines/indices.h"
#include "ops/engines/reals.h"
#include "ops/linear/matmul.h"
#include "ops/registry.h"

#include <string.h>

enum {
    INPUT,
    WEIGHTS,
    INDICES,
    BIAS,
    INPUTS
};

enum {
    /* The most rows in a block. More would read the weights less often, and leave L2 sooner. */
    BLOCK_ROWS = 96
};

typedef struct grouped_params {
    bool transposed;
    mf_tensor weights; /* their shape, once they are packed */
    char *packed;
} grouped_params;

typedef struct grouped_plan {
    mf_gemm gemm;
    size_t groups, selections, per_row;
    size_t matrix_bytes; /* of one group, packed */
    /* Where the parts of a worker's scratch start; the driver's own comes first. */
    size_t starts, order, blocks, results, matrix;
} grouped_plan;

/* Selections of one group, as a range of the sorted order. */
typedef struct block {
    size_t group;
    mf_range selections;
} block;

static minfer_status parse(mf_parser *parser, void *params) {
    ((grouped_params *)params)->transposed = mf_attribute_flag(parser, "transB", false);
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, WEIGHTS, INPUT));
    MF_TRY(mf_check_same_type(step, BIAS, INPUT));
    return mf_check_type(step, INDICES, MF_INDICES);
}

static mf_packing packing_of(const mf_kernels *kernels, const mf_tensor *weights, bool transposed,
                             size_t group) {
    const size_t k = (size_t)weights->dims[1 + transposed],
                 n = (size_t)weights->dims[2 - transposed];
    return (mf_packing){kernels, &kernels->gemm.f32,
                        mf_dense_matrix(mf_element(weights, group * k * n), k, n, transposed), k,
                        n};
}

static minfer_status pack(mf_packer *packer, void *data) {
    grouped_params *params = data;
    const mf_tensor *weights = packer->in[WEIGHTS];
    if (!weights->data || weights->dtype != MINFER_FLOAT32 || weights->rank != 3 ||
        mf_count(weights) == 0)
        return MINFER_OK;
    mf_packing job = packing_of(packer->kernels, weights, params->transposed, 0);
    const size_t groups = (size_t)weights->dims[0],
                 bytes = mf_panel_bytes(job.ukernel, job.k, job.n);
    params->weights = *weights;
    params->packed = mf_pool_block(packer->weights, mf_times(groups, bytes));
    MF_ALLOCATED(params->packed);
    for (size_t group = 0; group < groups; group++) {
        job = packing_of(packer->kernels, weights, params->transposed, group);
        job.packed = params->packed + group * bytes;
        mf_team_run(packer->team, mf_pack, &job);
        packer->finished_with(packer, job.b.data, job.k * job.n * sizeof(float));
    }
    packer->consumed = MF_INPUT(WEIGHTS);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const grouped_params *params = step->params;
    const mf_tensor *in = step->in[INPUT], *indices = step->in[INDICES], *bias = step->in[BIAS];
    const mf_tensor *weights = params->packed ? &params->weights : step->in[WEIGHTS];
    MF_REQUIRE(in->rank == 2 && weights->rank == 3 && indices->rank == 2 &&
                   in->dims[1] == weights->dims[1 + params->transposed] &&
                   in->dims[0] == indices->dims[0],
               "an input of %s, weights of %s and indices of %s do not fit together",
               mf_shape_text(in).text, mf_shape_text(weights).text, mf_shape_text(indices).text);
    const int64_t groups = weights->dims[0], n = weights->dims[2 - params->transposed];
    MF_REQUIRE(!bias || mf_same_shape(bias, &(mf_tensor){.rank = 2, .dims = {groups, n}}),
               "the bias is %s, and should be %" PRId64 "x%" PRId64, mf_shape_text(bias).text,
               groups, n);
    mf_copy_shape(step->out[0],
                  &(mf_tensor){.rank = 3, .dims = {in->dims[0], indices->dims[1], n}});
    *(grouped_plan *)step->plan = (grouped_plan){.gemm = {.k = (size_t)in->dims[1], .n = (size_t)n},
                                                 .groups = (size_t)groups,
                                                 .selections = mf_count(indices),
                                                 .per_row = (size_t)indices->dims[1]};
    return MINFER_OK;
}

static size_t take_scratch(mf_step *step, size_t count, size_t size) {
    const size_t offset = step->worker_bytes;
    step->worker_bytes =
        mf_narrow(step->worker_bytes + mf_round_up(mf_times(count, size), MF_CACHE_LINE));
    return offset;
}

static minfer_status plan(mf_step *step) {
    const bool packed = ((const grouped_params *)step->params)->packed;
    grouped_plan *plan = step->plan;
    mf_gemm *gemm = &plan->gemm;
    step->flops = 2 * (double)mf_count(step->out[0]) * (double)gemm->k;
    if (step->out[0]->dtype != MINFER_FLOAT32 || mf_count(step->out[0]) == 0)
        return MINFER_OK;
    gemm->kernels = step->kernels;
    gemm->ukernel = &step->kernels->gemm.f32;
    gemm->batch = 1;
    gemm->m = gemm->wanted_rows = mf_min(plan->selections, BLOCK_ROWS);
    gemm->packed = true;
    mf_gemm_plan(gemm, 1);
    plan->matrix_bytes = mf_panel_bytes(gemm->ukernel, gemm->k, gemm->n);
    take_scratch(step, gemm->scratch_bytes, 1);
    plan->starts = take_scratch(step, plan->groups + 1, sizeof(size_t));
    plan->order = take_scratch(step, plan->selections, sizeof(size_t));
    plan->blocks = take_scratch(step, plan->groups + plan->selections / BLOCK_ROWS, sizeof(block));
    plan->results = take_scratch(step, gemm->m, gemm->n * sizeof(float));
    plan->matrix = take_scratch(step, !packed, plan->matrix_bytes);
    step->kernel = packed ? "packed" : "";
    return MINFER_OK;
}

/* A counting sort, which each worker does for itself. Gives the number of blocks. */
static size_t sort_into_blocks(const mf_step *step, char *scratch) {
    const grouped_plan *plan = step->plan;
    size_t *starts = (size_t *)(scratch + plan->starts), *order = (size_t *)(scratch + plan->order);
    block *blocks = (block *)(scratch + plan->blocks);
    memset(starts, 0, (plan->groups + 1) * sizeof *starts);
    for (size_t i = 0; i < plan->selections; i++)
        starts[mf_index_at(step->in[INDICES], i) + 1]++;
    size_t count = 0;
    for (size_t group = 0; group < plan->groups; group++) {
        const size_t end = starts[group + 1] += starts[group];
        for (size_t at = starts[group]; at < end; at += BLOCK_ROWS)
            blocks[count++] = (block){group, {at, mf_min(at + BLOCK_ROWS, end)}};
    }
    for (size_t i = 0; i < plan->selections; i++)
        order[starts[mf_index_at(step->in[INDICES], i)]++] = i;
    return count;
}

/* The group's packed matrix. If the weights are not constant, only this panel of it is filled. */
static const void *matrix_of(const mf_step *step, size_t group, size_t panel, char *scratch) {
    const grouped_params *params = step->params;
    const grouped_plan *plan = step->plan;
    if (params->packed)
        return params->packed + group * plan->matrix_bytes;
    mf_packing whole = packing_of(step->kernels, step->in[WEIGHTS], params->transposed, group);
    whole.packed = scratch + plan->matrix;
    const mf_packing part = mf_panel_packing(&whole, panel);
    mf_pack_panel(&part);
    return whole.packed;
}

static void multiply_block(const mf_step *step, block work, size_t panel, char *scratch) {
    const grouped_plan *plan = step->plan;
    const size_t n = plan->gemm.n, rows = work.selections.end - work.selections.begin;
    const size_t *selections = (const size_t *)(scratch + plan->order) + work.selections.begin;
    size_t offsets[BLOCK_ROWS];
    for (size_t i = 0; i < rows; i++)
        offsets[i] = selections[i] / plan->per_row * plan->gemm.k * sizeof(float);
    float *results = (float *)(scratch + plan->results), *out = step->out[0]->data;
    mf_gemm_operands operands = {.a = {step->in[INPUT]->data, .offsets = offsets},
                                 .b = matrix_of(step, work.group, panel, scratch),
                                 .c = results,
                                 .c_stride = n * sizeof(float),
                                 .epilogue = MF_PLAIN_SUM};
    if (step->in[BIAS])
        operands.epilogue.bias = mf_element(step->in[BIAS], work.group * n);
    mf_gemm_compute(&plan->gemm, &(mf_gemm_task){.panel = panel, .rows = {0, rows}}, &operands,
                    scratch);
    const mf_range columns = mf_panel_columns(&plan->gemm.b, panel);
    for (size_t i = 0; i < rows; i++)
        memcpy(out + selections[i] * n + columns.begin, results + i * n + columns.begin,
               (columns.end - columns.begin) * sizeof *out);
}

static void multiply_doubles(const mf_step *step, size_t selection) {
    const grouped_plan *plan = step->plan;
    const size_t k = plan->gemm.k, n = plan->gemm.n;
    const size_t group = (size_t)mf_index_at(step->in[INDICES], selection);
    mf_matmul product = {
        .gemm = {.m = 1, .k = k, .n = n},
        .a = mf_dense_matrix(NULL, 1, k, false),
        .b = mf_dense_matrix(NULL, k, n, ((const grouped_params *)step->params)->transposed)};
    product.a.dtype = product.b.dtype = MINFER_FLOAT64;
    double *out = mf_element(step->out[0], selection * n);
    mf_multiply_fallback(
        step->kernels, &product,
        &(mf_matmul_data){mf_element(step->in[INPUT], selection / plan->per_row * k),
                          mf_element(step->in[WEIGHTS], group * k * n), out,
                          .epilogue = MF_PLAIN_SUM},
        MF_SOLO(NULL));
    for (size_t i = 0; step->in[BIAS] && i < n; i++)
        out[i] += mf_real_at(step->in[BIAS], group * n + i);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const grouped_plan *plan = step->plan;
    for (size_t i = 0; i < plan->selections; i++) {
        const int64_t group = mf_index_at(step->in[INDICES], i);
        MF_REQUIRE((uint64_t)group < plan->groups,
                   "index %" PRId64 " is out of range for %zu groups", group, plan->groups);
    }
    if (step->out[0]->dtype == MINFER_FLOAT64) {
        for (size_t selection; mf_claim(worker, plan->selections, &selection);)
            multiply_doubles(step, selection);
        return MINFER_OK;
    }
    char *scratch = worker->scratch;
    const size_t count = sort_into_blocks(step, scratch), panels = plan->gemm.panels;
    const block *blocks = (const block *)(scratch + plan->blocks);
    for (size_t task; mf_claim(worker, count * panels, &task);)
        multiply_block(step, blocks[task / panels], task % panels, scratch);
    return MINFER_OK;
}

const mf_op mf_op_grouped_matmul = {
    .name = "GroupedMatMul",
    .since = 29,
    .inputs = {3, INPUTS},
    .outputs = {1, 1},
    .accepts = MF_FLOATS,
    .computes = MF_REALS,
    .params_size = sizeof(grouped_params),
    .plan_size = sizeof(grouped_plan),
    .parse = parse,
    .types = types,
    .infer = infer,
    .plan = plan,
    .run = run,
    .pack = pack,
};
