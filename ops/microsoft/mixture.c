/* MoE and QMoE: their attributes, inputs and shapes. */
#include "ops/microsoft/mixture.h"

#include "ops/registry.h"

#include <math.h>

/* Where each projection's inputs are. MoE has weights and biases, and QMoE scales between them. */
enum {
    FIRST_WEIGHTS = 2,
    FLOAT_INPUTS = 8,
    FIRST_ZEROS = 11,
    FIRST_FACTORS = 15,    /* of UP and DOWN, for FP4 */
    QUANTIZED_INPUTS = 21, /* the last four scale 8-bit activations, which stay floats here */
};

static bool is_quantized(const mf_operation *operation) {
    return ((const mf_mixture_params *)operation->params)->formats[MF_UP].bits > 0;
}

mf_projection_inputs mf_inputs_of_projection(const mf_operation *operation, mf_tensor *const *in,
                                             mf_projection which) {
    const size_t first = FIRST_WEIGHTS + (size_t)which * (is_quantized(operation) ? 3 : 2);
    if (!is_quantized(operation))
        return (mf_projection_inputs){{in[first]}, in[first + 1], .packable = MF_INPUT(first)};
    const bool fp4 = ((const mf_mixture_params *)operation->params)->formats[which].fp4;
    return (mf_projection_inputs){{in[first], in[first + 1], in[FIRST_ZEROS + which]},
                                  in[first + 2],
                                  fp4 && which != MF_LINEAR ? in[FIRST_FACTORS + which] : NULL,
                                  MF_INPUT(first) | MF_INPUT(first + 1) |
                                      MF_INPUT(FIRST_ZEROS + which)};
}

static minfer_status parse(mf_parser *parser, void *data) {
    static const mf_activation activations[] = {
        {MF_UNARY_CLAMP, 0, INFINITY}, {MF_UNARY_GELU_TANH}, {MF_UNARY_SWISH, 1}, {MF_UNARY_NONE}};
    mf_mixture_params *params = data;
    const int64_t chosen = mf_attribute_int(parser, "k", 1);
    const int64_t fusion = mf_attribute_int(parser, "swiglu_fusion", MF_GATE_APART);
    MF_REQUIRE(chosen >= 1 && chosen <= INT32_MAX, "k is %" PRId64, chosen);
    MF_REQUIRE(fusion >= 0 && fusion <= MF_GATE_HALVES, "swiglu_fusion is %" PRId64, fusion);
    const size_t kind = (size_t)mf_attribute_choice(
        parser, "activation_type", MF_CHOICES("relu", "gelu", "silu", "identity", "swiglu"));
    const mf_activation swish = {MF_UNARY_SWISH, mf_attribute_float(parser, "activation_alpha", 1)};
    params->chosen = (size_t)chosen;
    params->normalizes = mf_attribute_flag(parser, "normalize_routing_weights", false);
    params->softmax_over_chosen = params->normalizes;
    params->swiglu = kind == MF_COUNT_OF(activations);
    params->activation = params->swiglu ? swish : activations[kind];
    params->gate_layout = params->swiglu ? (mf_gate_layout)fusion : MF_GATE_APART;
    params->limit = mf_attribute_float(parser, "swiglu_limit", INFINITY);
    params->beta = mf_attribute_float(parser, "activation_beta", 0);
    mf_need_default(parser, "swiglu_limit_after_activation", 0);
    mf_ignore_attribute(parser, "use_sparse_mixer"); /* as ONNX Runtime does on a CPU */
    return MINFER_OK;
}

static minfer_status parse_quantized(mf_parser *parser, void *data) {
    static const char *const widths[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                         "fc3_expert_weight_bits"};
    mf_mixture_params *params = data;
    MF_TRY(parse(parser, params));
    const bool fp4 = mf_attribute_choice(parser, "quant_type", MF_CHOICES("int", "fp4", "nvfp4"));
    const bool prepacked = mf_attribute_int(parser, "weights_prepacked", -1) == 1;
    if (fp4 && !prepacked)
        return MF_UNSUPPORTED("FP4 weights are supported only with weights_prepacked=1");
    const int64_t usual = mf_attribute_int(parser, "expert_weight_bits", 4);
    /* With the plain layout, which 8 bits always have, ONNX Runtime's CPU kernel takes the softmax
     * over the chosen experts alone, whatever normalize_routing_weights says. */
    params->softmax_over_chosen |= !prepacked || usual == 8;
    const int64_t size = mf_attribute_int(parser, "block_size", 0);
    MF_REQUIRE(size <= INT32_MAX, "block_size is %" PRId64, size);
    for (size_t i = 0; i < MF_PROJECTIONS; i++) {
        const int64_t bits = mf_attribute_int(parser, widths[i], usual);
        if (bits != 4 && (fp4 || (bits != 2 && bits != 3 && bits != 8)))
            return MF_UNSUPPORTED("weights of %" PRId64 " bits are not supported", bits);
        params->formats[i] =
            (mf_expert_format){(size_t)bits, size > 0 && !fp4 ? (size_t)size : 0, fp4, prepacked,
                               mf_attribute_int(parser, "accuracy_level", 0) == 4};
    }
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    const mf_dtypes scales = MF_FLOATS | MF_TYPE(FLOAT8E4M3FN) | MF_TYPE(FLOAT8E8M0);
    const bool quantized = is_quantized(step->operation);
    const size_t each = quantized ? 3 : 2;
    MF_REQUIRE(step->in[FIRST_WEIGHTS + each], "fc2_experts_weights is missing");
    for (size_t i = MF_MIXTURE_SCORES; i < step->in_count; i++) {
        const bool zeros = i >= FIRST_ZEROS && i < MF_MIXTURE_ROUTER_WEIGHTS;
        const size_t place =
            i >= FIRST_WEIGHTS && i < FIRST_ZEROS ? (i - FIRST_WEIGHTS) % each : each;
        MF_TRY(mf_check_type(step, i,
                             quantized && (zeros || place == 0) ? MF_TYPE(UINT8)
                             : quantized && place == 1          ? scales
                                                                : MF_FLOATS));
    }
    return MINFER_OK;
}

/* The sizes follow from the counts of elements, since older files give the same data the shape
 * [experts, inputs, outputs]. */
static minfer_status describe(const mf_operation *operation, const mf_kernels *kernels,
                              mf_tensor *const *in, mf_experts experts[MF_PROJECTIONS]) {
    const mf_mixture_params *params = operation->params;
    const mf_tensor *x = in[MF_MIXTURE_X];
    const mf_tensor *down = mf_inputs_of_projection(operation, in, MF_DOWN).tensors.weights;
    MF_REQUIRE(down->rank == 3 && mf_count(down) > 0, "fc2_experts_weights has the shape %s",
               mf_shape_text(down).text);
    const int64_t width = x->rank > 0 ? x->dims[x->rank - 1] : MF_UNKNOWN;
    const size_t hidden = (size_t)(width > 0 ? width : down->dims[1]);
    const size_t bits = params->formats[MF_DOWN].bits, row = mf_span(down, 1, 3) / hidden;
    const size_t inner = bits ? row * 8 / bits : row;
    const bool apart = mf_inputs_of_projection(operation, in, MF_LINEAR).tensors.weights;
    MF_REQUIRE(!params->swiglu || apart == (params->gate_layout == MF_GATE_APART),
               "swiglu needs either a swiglu_fusion or fc3_experts_weights");
    const size_t outputs[] = {params->gate_layout == MF_GATE_APART ? inner : 2 * inner, hidden,
                              inner};
    for (mf_projection i = MF_UP; i < MF_PROJECTIONS; i++) {
        const mf_expert_tensors tensors = mf_inputs_of_projection(operation, in, i).tensors;
        MF_REQUIRE(tensors.weights || i == MF_LINEAR, "the experts' weights are missing");
        if (!tensors.weights)
            continue;
        experts[i] = (mf_experts){(size_t)down->dims[0], i == MF_DOWN ? inner : hidden, outputs[i]};
        MF_TRY(mf_describe_experts(&experts[i], kernels, &params->formats[i], &tensors));
    }
    return MINFER_OK;
}

static minfer_status pack(mf_packer *packer, void *data) {
    mf_mixture_params *params = data;
    uint32_t packable = 0;
    for (mf_projection i = MF_UP; i < MF_PROJECTIONS; i++)
        packable |= mf_inputs_of_projection(packer->operation, packer->in, i).packable;
    for (size_t i = 0; i < packer->in_count; i++)
        if (packable & MF_INPUT(i) && packer->in[i] && !packer->in[i]->data)
            return MINFER_OK;
    MF_TRY(describe(packer->operation, packer->kernels, packer->in, params->experts));
    for (mf_projection i = MF_UP; i < MF_PROJECTIONS && params->experts[i].count > 0; i++) {
        const mf_experts *experts = &params->experts[i];
        params->packed[i] =
            mf_pool_block(packer->weights, mf_times(experts->count, experts->bytes));
        MF_ALLOCATED(params->packed[i]);
        mf_expert_packing job = {packer->kernels, experts,
                                 mf_inputs_of_projection(packer->operation, packer->in, i).tensors,
                                 params->packed[i], packer};
        mf_team_run(packer->team, mf_pack_experts, &job);
    }
    packer->consumed = packable;
    return MINFER_OK;
}

static minfer_status check_count(const mf_tensor *tensor, const char *name, size_t rows,
                                 size_t columns) {
    MF_REQUIRE(!tensor || mf_count(tensor) == mf_times(rows, columns),
               "%s has the shape %s, and should have %zux%zu", name, mf_shape_text(tensor).text,
               rows, columns);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    const mf_mixture_params *params = step->params;
    mf_mixture_plan *plan = step->plan;
    const mf_tensor *x = step->in[MF_MIXTURE_X];
    MF_TRY(mf_check_rank(step, MF_MIXTURE_X, 2, 3));
    for (size_t i = 0; i < MF_PROJECTIONS; i++)
        plan->experts[i] = params->experts[i];
    if (!params->packed[MF_UP])
        MF_TRY(describe(step->operation, step->kernels, step->in, plan->experts));
    const size_t count = plan->experts[MF_UP].count;
    MF_REQUIRE((size_t)x->dims[x->rank - 1] == plan->experts[MF_UP].k,
               "the input has the shape %s, and the experts take rows of %zu",
               mf_shape_text(x).text, plan->experts[MF_UP].k);
    MF_REQUIRE(params->chosen <= count, "k is %zu, and there are %zu experts", params->chosen,
               count);
    plan->tokens = mf_span(x, 0, x->rank - 1);
    plan->slots = mf_times(plan->tokens, params->chosen);
    plan->projections = plan->experts[MF_LINEAR].count > 0 ? MF_PROJECTIONS : MF_LINEAR;
    MF_TRY(check_count(step->in[MF_MIXTURE_SCORES], "router_probs", plan->tokens, count));
    MF_TRY(check_count(mf_step_input(step, MF_MIXTURE_ROUTER_WEIGHTS), "router_weights",
                       plan->tokens, count));
    for (mf_projection i = MF_UP; (size_t)i < plan->projections; i++) {
        const mf_projection_inputs in = mf_inputs_of_projection(step->operation, step->in, i);
        MF_TRY(check_count(in.biases, "a bias", count, plan->experts[i].n));
        MF_TRY(check_count(in.factors, "a global scale", count, 1));
    }
    return MINFER_OK;
}

#define MIXTURE                                                                                    \
    .domain = MF_DOMAIN_MICROSOFT, .since = 1, .outputs = {1, 1}, .flags = MF_OP_KEEPS_SHAPE,      \
    .accepts = MF_FLOATS, .computes = MF_TYPE(FLOAT32), .params_size = sizeof(mf_mixture_params),  \
    .plan_size = sizeof(mf_mixture_plan), .types = types, .infer = infer, .plan = mf_plan_mixture, \
    .run = mf_run_mixture, .pack = pack

const mf_op mf_op_moe = {.name = "MoE", .inputs = {3, FLOAT_INPUTS}, .parse = parse, MIXTURE};
const mf_op mf_op_qmoe = {
    .name = "QMoE", .inputs = {3, QUANTIZED_INPUTS}, .parse = parse_quantized, MIXTURE};
