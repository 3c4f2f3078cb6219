/* The forms of com.microsoft's operators, against values from ONNX Runtime 1.32's CPU kernels.
 * tools/bench/contrib.py compares many more, element by element. */
#include "tests/support/model.h"
#include "tests/support/test.h"

#include <ctype.h>
#include <stdlib.h>

/* An argument is a letter and a shape, and a capital makes it a weight. With t = pattern(i, j),
 * element i of argument j is
 *
 *     f  float32 (t - 50) / 64     u  uint8 5t mod 256     e  float8e4m3fn 2^(t mod 3 - 4)
 *     p  float32 (t + 1) / 1024    s  int8 t - 50          i, l  int32 and int64, listed after =
 *
 * Each output has its shape, and its dot product with a tensor `f` that is argument 3. */
typedef struct form {
    const char *call;
    struct {
        const char *shape;
        double product;
    } outputs[4];
    double tolerance; /* if not the usual one */
} form;

#define ROUNDED 0.03

static const form forms[] = {
    /* Not causal, with a smooth softmax, and with each stage of the scores. */
    {"GroupQueryAttention(f:1x3x32, f:1x3x16, f:1x3x16, , , i:1=2, i:=3) num_heads=2 "
     "kv_num_heads=1 causal=0",
     {{"1x3x32", 3.40689}, {"1x1x3x16", 0.445801}, {"1x1x3x16", 6.90454}}},
    {"GroupQueryAttention(f:1x3x32, f:1x3x16, f:1x3x16, , , i:1=2, i:=3) num_heads=2 "
     "kv_num_heads=1 smooth_softmax=1",
     {{"1x3x32", 0.377788}}},
    {"GroupQueryAttention(f:1x20x32, f:1x20x16, f:1x20x16, , , i:1=19, i:=20) num_heads=2 "
     "kv_num_heads=1 smooth_softmax=1 causal=0",
     {{"1x20x32", -0.129861}}},
    {"GroupQueryAttention(f:1x2x32, f:1x2x16, f:1x2x16, f:1x1x2x16, f:1x1x2x16, i:1=3, i:=4, , , , "
     "f:1x2x2x4) num_heads=2 kv_num_heads=1 qk_output=1 softcap=0.5",
     {{"1x2x32", 0.646125}, {"1x1x4x16", 7.37109}, {"1x1x4x16", 1.23804}, {"1x2x2x4", -0.370859}}},
    {"GroupQueryAttention(f:1x2x32, f:1x2x16, f:1x2x16, f:1x1x2x16, f:1x1x2x16, i:1=3, i:=4, , , , "
     ", F:2) num_heads=2 kv_num_heads=1 qk_output=2",
     {{"1x2x32", 0.917019}, {"1x1x4x16", 7.37109}, {"1x1x4x16", 1.23804}, {"1x2x2x4", 0.0102739}}},
    /* A first prompt's positions count on from the first. */
    {"GroupQueryAttention(f:2x2x32, f:2x2x16, f:2x2x16, , , i:2=1,1, i:=2, F:16x8, F:16x8, "
     "l:2x2=5,9,0,3) num_heads=2 kv_num_heads=1 do_rotary=1",
     {{"2x2x32", 0.118669}, {"2x1x2x16", 0.316288}, {"2x1x2x16", 8.11816}}},
    /* A sliding cache that evicts, has evicted, and is shorter than the prompt. */
    {"GroupQueryAttention(f:1x3x32, f:1x3x16, f:1x3x16, f:1x1x4x16, f:1x1x4x16, i:1=9, i:=10, "
     "F:16x8, F:16x8, , f:1x1x3x10) num_heads=2 kv_num_heads=1 do_rotary=1 local_window_size=3 "
     "sliding_window_cache=1",
     {{"1x3x32", 1.95771}, {"1x1x4x16", 0.800892}, {"1x1x4x16", 0.706787}}},
    {"GroupQueryAttention(f:1x12x32, f:1x12x16, f:1x12x16, f:1x1x3x16, f:1x1x3x16, i:1=11, i:=12) "
     "num_heads=2 kv_num_heads=1 local_window_size=3 sliding_window_cache=1",
     {{"1x12x32", -0.737679}, {"1x1x3x16", 0.759033}, {"1x1x3x16", 1.07788}}},
    /* Chunks that are padded on the right, and a layer with no keys of its own. */
    {"GroupQueryAttention(f:2x1x32, f:2x1x16, f:2x1x16, f:2x1x4x16, f:2x1x4x16, i:2=3,1, i:=4, "
     "F:16x8, F:16x8, , , , , , , , i:2=1,1) num_heads=2 kv_num_heads=1 do_rotary=1",
     {{"2x1x32", 1.77988}}},
    {"GroupQueryAttention(f:1x2x32, f:1x2x16, f:1x2x16, f:1x1x4x16, f:1x1x4x16, i:1=1, i:=4, , , , "
     ", , , , , , i:1=2) num_heads=2 kv_num_heads=1",
     {{"1x2x32", 0.622073}}},
    {"GroupQueryAttention(f:1x2x32, f:1x0x16, f:1x0x16, f:1x1x4x16, f:1x1x4x16, i:1=3, i:=4) "
     "num_heads=2 kv_num_heads=1",
     {{"1x2x32", 1.34773}, {"1x1x4x16", 12.5142}, {"1x1x4x16", 3.59473}}},
    /* Quantised caches. */
    {"GroupQueryAttention(f:1x2x32, f:1x2x16, f:1x2x16, s:1x1x2x16, s:1x1x2x16, i:1=3, i:=4, , , , "
     ", , P:1, P:1) num_heads=2 kv_num_heads=1 k_quant_type=PER_TENSOR v_quant_type=PER_TENSOR "
     "kv_cache_bit_width=8",
     {{"1x2x32", 1.53105}, {"1x1x4x16", 434.094}, {"1x1x4x16", 98.2344}}},
    {"GroupQueryAttention(f:1x2x32, f:1x2x16, f:1x2x16, u:1x1x2x8, u:1x1x2x8, i:1=3, i:=4, F:16x8, "
     "F:16x8, , , , P:1x1x1x16, P:1x1x1x16) num_heads=2 kv_num_heads=1 do_rotary=1 "
     "k_quant_type=PER_CHANNEL v_quant_type=PER_CHANNEL kv_cache_bit_width=4",
     {{"1x2x32", 1.02618}, {"1x1x4x8", 486.578}, {"1x1x4x8", 127.078}}},
    /* A lone query sees every key. Padding only lowers scores. */
    {"MultiHeadAttention(f:1x1x8, f:1x4x8, f:1x4x8) num_heads=2 unidirectional=1",
     {{"1x1x8", -0.276405}}},
    {"MultiHeadAttention(f:2x3x8, f:2x3x8, f:2x3x8, , i:2=2,0) num_heads=2 mask_filter_value=-2.0",
     {{"2x3x8", 1.23045}, {"2x2x3x4", 1.23267}, {"2x2x3x4", 2.24194}, {"2x2x3x3", 5.01797}}},
    {"Attention(f:2x3x4, F:4x24, F:24, i:4=3,2,1,0) num_heads=2 mask_filter_value=-2.0",
     {{"2x3x8", 1.77299}, {"2x2x2x3x4", -0.420895}}},
    /* Buffers of a fixed capacity, and beams. */
    {"MultiHeadAttention(f:2x1x8, f:2x1x8, f:2x1x8, F:24, , , f:2x2x4x4, f:2x2x4x4, i:1=3) "
     "num_heads=2",
     {{"2x1x8", 0.4667}, {"2x2x4x4", -4.71411}, {"2x2x4x4", -4.58228}, {"2x2x1x4", -0.0406322}}},
    {"DecoderMaskedMultiHeadAttention(f:2x1x8, f:2x1x8, f:2x1x8, , , f:2x2x4x4, f:2x2x4x4, i:1=3, "
     "i:1=2, i:1x2x4=1,0,1,0,1,1,0,0, F:24) num_heads=2 past_present_share_buffer=1 output_qk=1",
     {{"2x1x8", 0.675606}, {"2x2x4x4", -0.776611}, {"2x2x4x4", -6.90796}, {"2x2x1x4", -1.41736}}},
    /* Qwen3.5's and LFM2's layers. */
    {"MRotaryEmbedding(f:1x2x2x8, l:3x1x2=1,2,3,4,5,6, F:8x4, F:8x4) mrope_section=[1,2,1] "
     "scale=0.5",
     {{"1x2x2x8", 0.133636}}},
    {"MRotaryEmbedding(f:1x2x24, l:3x1x2=1,2,3,4,5,6, F:8x6, F:8x6) mrope_section=[3,2,1] "
     "mrope_layout=1 num_heads=2 interleaved=1",
     {{"1x2x24", -0.872852}}},
    {"LinearAttention(f:1x3x8, f:1x3x8, f:1x3x12, f:1x4x4x3, f:1x3x4, p:1x3x4) q_num_heads=2 "
     "kv_num_heads=4",
     {{"1x3x12", 0.144269}, {"1x4x4x3", 9.77009}}},
    {"LinearAttention(f:1x3x16, f:1x3x4, f:1x3x6, , f:1x3x2, p:1x3x1) q_num_heads=4 kv_num_heads=2 "
     "update_rule=gated",
     {{"1x3x12", -0.615633}, {"1x2x4x3", 0.398372}}},
    {"CausalConvWithState(f:1x4x3, F:4x1x3, F:4, f:1x4x2) activation=silu ndim=1",
     {{"1x4x3", 0.70475}, {"1x4x2", -0.243408}}},
    {"CausalConvWithState(f:2x3x2x2, F:4x1x2, , f:2x2x2x2) channels_last=1 dilation=2",
     {{"2x3x2x2", 0.837547}, {"2x2x2x2", 0.0119629}}},
    {"LinearAttentionGate(f:1x2x3, F:3, F:3, f:1x2x3)",
     {{"1x2x3", -0.590344}, {"1x2x3", 0.291291}}},
    {"GatedRMSNorm(f:1x2x8, F:4, f:1x2x8)", {{"1x2x8", -0.106354}}},
    {"GatedRMSNorm(f:2x4, F:4, f:2x4) activation=sigmoid epsilon=0.1", {{"2x4", -0.355719}}},
    {"GatedAdd(f:2x3, f:2x3, f:2x1)", {{"2x3", 0.244987}}},
    {"ScaledSiLU(f:5) alpha=0.5", {{"5", -0.0135702}}},
    {"SkipSimplifiedLayerNormalization(f:1x2x4, f:1x2x4, F:4, F:4)",
     {{"1x2x4", -0.730488}, {"1x2x1", 0}, {"1x2x1", 0.151967}, {"1x2x4", 0.595947}}},
    /* Mixtures of experts. */
    {"MoE(f:5x7, f:5x4, F:4x9x7, F:4x9, F:4x7x9, F:4x7) k=2", {{"5x7", -1.20709}}},
    {"MoE(f:2x150x7, f:300x3, F:3x70x7, , F:3x7x70) k=2 normalize_routing_weights=1 "
     "activation_type=gelu",
     {{"2x150x7", 10.3354}}},
    {"MoE(f:3x8, f:3x4, f:4x5x8, , f:4x8x5) activation_type=silu", {{"3x8", 0.375835}}},
    {"MoE(f:3x8, f:3x4, F:4x8x5, , F:4x5x8) activation_type=identity k=4", {{"3x8", 1.11729}}},
    {"MoE(f:3x8, f:3x4, F:4x10x8, F:4x10, F:4x8x5) k=2 activation_type=swiglu swiglu_fusion=1 "
     "swiglu_limit=0.5 activation_alpha=1.7 activation_beta=1.0",
     {{"3x8", 0.00691521}}},
    {"QMoE(f:70x32, f:70x3, U:3x128x16, P:3x128, F:3x128, U:3x32x32, P:3x32, F:3x32) k=2 "
     "activation_type=swiglu swiglu_fusion=1",
     {{"70x32", -15.9426}}},
    {"QMoE(f:3x32, f:3x3, u:3x32x16, p:3x32x2, , u:3x32x16, p:3x32x2, , , , , u:3x32x1, u:3x32x1, "
     ", p:3x3) k=2 block_size=16 normalize_routing_weights=1",
     {{"3x32", -0.0647945}}},
    {"QMoE(f:3x8, f:3x3, U:3x12x8, P:3x12, , U:3x8x12, P:3x8, , , , , U:3x12, U:3x8) "
     "expert_weight_bits=8",
     {{"3x8", 27.4824}}},
    {"QMoE(f:3x16, f:3x3, U:3x12x4, P:3x12, , U:3x16x3, P:3x16) expert_weight_bits=2",
     {{"3x16", 0.130739}}},
    /* ONNX Runtime rounds the activations of these to 8 bits. */
    {"QMoE(f:3x64, f:3x2, U:2x256x32, P:2x256x2, , U:2x64x64, P:2x64x4) block_size=32 "
     "weights_prepacked=1 activation_type=swiglu swiglu_fusion=1",
     {{"3x64", 5.92687}},
     ROUNDED},
    {"QMoE(f:3x64, f:3x2, U:2x256x16, P:2x256x2, , U:2x64x32, P:2x64x4) block_size=32 "
     "weights_prepacked=1 expert_weight_bits=2 activation_type=swiglu swiglu_fusion=1",
     {{"3x64", -0.0973672}},
     ROUNDED},
    {"QMoE(f:3x32, f:3x2, U:2x64x16, E:2x64x2, , U:2x32x16, E:2x32x2, , , , , , , , , F:2, F:2) "
     "quant_type=nvfp4 weights_prepacked=1 activation_type=swiglu swiglu_fusion=1",
     {{"3x32", 0.446537}},
     ROUNDED},
    /* Weights of a few bits. */
    {"MatMulBnb4(f:2x45, U:113, P:15) K=45 N=5 block_size=16 quant_type=0", {{"2x5", 0.087887}}},
    {"MatMulBnb4(f:9x32, U:1120, P:35) K=32 N=70 block_size=64 quant_type=1",
     {{"9x70", -0.743677}}},
    {"MatMulNBits(f:2x32, U:5x2x8, P:5x2, F:5x2, "
     "I:32=0,1,1,0,1,0,0,0,0,1,1,0,1,0,0,0,0,1,1,0,1,0,0,0,0,1,1,0,1,0,0,0, F:5) K=32 N=5 bits=4 "
     "block_size=16",
     {{"2x5", 0.186507}}},
    {"MatMulNBits(f:2x32, U:0x2x8, P:0, , , F:5) K=32 N=5 bits=4 block_size=16",
     {{"2x5", 0.758545}}},
    {"GatherBlockQuantized(U:3x2x16, l:3=2,7,-3, P:3x2x2, U:3x2x1) block_size=16 quantize_axis=2",
     {{"3x2x32", 0.33078}}},
    {"GatherBlockQuantized(E:20x3, l:2=2,0, P:2x1) block_size=16 gather_axis=1 quantize_axis=0",
     {{"20x2", -0.0137768}}},
    {"GatherBlockQuantized(E:3x20, l:2=2,0, P:3x1) block_size=0", {{"2x20", -0.00303936}}},
    /* Eight bits. The convolution has groups of less than a word of channels. */
    {"QLinearConv(u:1x4x5x4, P:, U:, U:6x2x3x2, P:, U:, P:, U:) group=2 channels_last=1",
     {{"1x2x4x6", -710.125}}},
    {"NhwcMaxPool(s:1x4x5x2) kernel_shape=[2,3] strides=[2,1]", {{"1x2x3x2", 70.5781}}},
    {"QLinearAveragePool(u:1x1x4x5, P:, U:, P:, U:) kernel_shape=[3,2] strides=[2,2] ceil_mode=1 "
     "count_include_pad=1",
     {{"1x1x2x3", 27.8906}}},
    {"QLinearSoftmax(s:2x2x3, P:, S:, P:, S:) opset=11", {{"2x2x3", 14.7344}}},
    /* The rest of FusedGemm's activations, and the export helpers that sample images. */
    {"FusedGemm(f:2x5, F:5x3) activation=Selu activation_alpha=0.5 activation_gamma=2.0",
     {{"2x3", 0.105909}}},
    {"FusedGemm(f:2x5, F:5x3) activation=Celu activation_alpha=0.5", {{"2x3", 0.0789199}}},
    {"FusedGemm(f:2x5, F:5x3) activation=ScaledTanh activation_alpha=0.5 activation_beta=2.0",
     {{"2x3", 0.170543}}},
    {"FusedGemm(f:2x5, F:5x3) activation=ParametricSoftplus activation_alpha=0.5 "
     "activation_beta=2.0",
     {{"2x3", 0.0264366}}},
    {"GridSample(f:1x2x3x4, f:1x2x2x2) mode=bicubic padding_mode=border", {{"1x2x2x2", -0.53986}}},
    {"CropAndResize(f:2x2x30x40, p:2x4, i:2=1,0, i:2=3,4)", {{"2x2x3x4", -0.306165}}},
    {"CropAndResize(f:1x2x5x6, f:4x4, i:4=0,0,0,0, i:2=1,5) mode=nearest extrapolation_value=2.0",
     {{"4x2x1x5", 3.19092}}},
    {"ConvTransposeWithDynamicPads(f:1x2x3x3, F:2x1x3x3, l:4=1,0,2,1, F:1) strides=[2,2]",
     {{"1x1x4x6", -1.35839}}},
};

static int pattern(size_t element, size_t argument) {
    return (int)((element * element + 37 * element + 11 * argument) % 101);
}

static size_t count_of(const char *shape) {
    size_t count = 1;
    for (char *end; *shape; shape = end + (*end == 'x'))
        count *= strtoul(shape, &end, 10);
    return count;
}

static double element_of(int letter, int t) {
    return letter == 'f'   ? (t - 50) / 64.0
           : letter == 'p' ? (t + 1) / 1024.0
           : letter == 'u' ? 5 * t % 256
           : letter == 's' ? t - 50
                           : ldexp(1, t % 3 - 4);
}

static void add_tensor(test_model *m, const char *name, const char *spelling, size_t argument) {
    static const char letters[] = "fpuseil";
    static const minfer_dtype dtypes[] = {MINFER_FLOAT32, MINFER_FLOAT32,      MINFER_UINT8,
                                          MINFER_INT8,    MINFER_FLOAT8E4M3FN, MINFER_INT32,
                                          MINFER_INT64};
    const int letter = tolower(spelling[0]);
    const minfer_dtype dtype = dtypes[strchr(letters, letter) - letters];
    const char *shape = text("%.*s", (int)strcspn(spelling + 2, "="), spelling + 2);
    char *listed = strchr(spelling, '=');
    const size_t count = count_of(shape);
    double *values = test_alloc(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = listed ? strtod(listed + 1, &listed) : element_of(letter, pattern(i, argument));
    if (isupper(spelling[0])) {
        weight(m, name, dtype, shape, NUMBERS(values, count));
    } else {
        input(m, name, dtype, shape);
        feed(m, name, shape, NUMBERS(values, count));
    }
}

/* The node's outputs are y0, y1 and so on. */
static test_model *model_of(const char *call, size_t outputs) {
    test_model *m = new_model(21);
    const char *list = strchr(call, '(') + 1, *end = strchr(list, ')');
    const char *spelled = text("%.*s", (int)(list - call), call), *results = "y0";
    for (size_t index = 0; list < end; index++) {
        const char *comma = strstr(list, ", "), *stop = comma && comma < end ? comma : end;
        const char *name = stop > list ? text("x%zu", index) : "";
        if (*name)
            add_tensor(m, name, text("%.*s", (int)(stop - list), list), index);
        spelled = text("%s%s%s", spelled, index > 0 ? ", " : "", name);
        list = stop + 2;
    }
    for (size_t i = 1; i < outputs; i++)
        results = text("%s, y%zu", results, i);
    node(m, "%s = com.microsoft.%s%s", results, spelled, end);
    output(m, results);
    return m;
}

TEST_EACH(a_form_gives_what_onnx_runtime_gives, MF_COUNT_OF(forms)) {
    const form *row = &forms[_i];
    size_t count = 1;
    while (count < MF_COUNT_OF(row->outputs) && row->outputs[count].shape)
        count++;
    test_model *m = model_of(row->call, count);
    for (size_t i = 0; i < count; i++) {
        add_tensor(m, text("probe%zu", i), text("F:%s", row->outputs[i].shape), 3);
        node(m, "real%zu = Cast(y%zu) to=1", i, i);
        node(m, "terms%zu = Mul(real%zu, probe%zu)", i, i, i);
        node(m, "product%zu = ReduceSum(terms%zu) keepdims=0", i, i);
        output(m, text("product%zu", i));
    }
    tolerance(m, row->tolerance > 0 ? row->tolerance : 1e-4, 1e-5);
    for (size_t i = 0; i < count; i++) {
        const char *name = text("y%zu", i);
        expect(m, text("product%zu", i), "", ALL(row->outputs[i].product));
        expect(m, name, row->outputs[i].shape,
               NUMBERS(result_numbers(m, name), count_of(row->outputs[i].shape)));
    }
    expect_same_everywhere(model_of(row->call, count));
}

#define PROMPT                                                                                     \
    "GroupQueryAttention(f:1x2x16, f:1x2x16, f:1x2x16, f:1x1x2x16, f:1x1x2x16, i:1=1, i:=2"
#define HEADS ") num_heads=1 kv_num_heads=1"
#define ONE_TOKEN "MultiHeadAttention(f:1x1x4, f:1x1x4, f:1x1x4, , , , f:1x1x2x4, f:1x1x2x4, "

static const char *const refusals[][2] = {
    {PROMPT HEADS " causal=0 local_window_size=2", "needs causal attention"},
    {PROMPT HEADS " sliding_window_cache=1", "needs a local_window_size"},
    {PROMPT HEADS " sliding_window_cache=1 local_window_size=3", "shorter than local_window_size"},
    {PROMPT HEADS " k_quant_type=PER_TENSOR v_quant_type=PER_TENSOR", "needs k_scale"},
    {PROMPT ", , , , , , , , F:16, F:16" HEADS, "q_norm_weight"},
    {PROMPT ", , , , , , , , , , i:1=3" HEADS, "query_seqlens has 3"},
    {PROMPT ", , , , , , , , , , i:1=1" HEADS, "does not fit the cache"},
    {ONE_TOKEN "i:1=2) num_heads=1", "no room for 1 more"},
    {ONE_TOKEN "i:1=1, i:1x1x2=1,0) num_heads=1", "names a beam that there is not"},
    {"MultiHeadAttention(f:2x2x4, f:2x2x4, f:2x2x4, , i:3=1,2,2) num_heads=1", "a length for each"},
    {"FusedGemm(f:2x5, F:5x3) activation=ScaledTanh activation_beta=2.0 activation_gamma=1.0",
     "needs an alpha and a beta"},
    {"MRotaryEmbedding(f:1x1x1x8, l:3x1x1=0,0,0, F:2x4, F:2x4) mrope_section=[1,1,1]",
     "add up to the 4 pairs"},
    {"CausalConvWithState(f:1x4x3, F:4x1x3) state_window=2",
     "'state_window' is supported only as 0"},
    {"MoE(f:3x8, f:3x2, F:2x5x8, , F:2x8x5) k=3", "k is 3, and there are 2 experts"},
    {"MoE(f:3x8, f:3x3, F:2x5x8, , F:2x8x5)", "router_probs has the shape 3x3"},
    {"MoE(f:3x8, f:3x2, F:2x6x8, , F:2x8x5)", "are not 2 experts of 5x8"},
    {"MoE(f:3x8, f:3x2, F:2x5x8, , F:2x8x5) activation_type=swiglu", "swiglu needs either"},
    {"QMoE(f:3x8, f:3x2, U:2x8x4, P:2x7, , U:2x8x4, P:2x8)", "scales of shape 2x7 do not fit"},
    {"QMoE(f:3x8, f:3x2, U:2x8x4, P:2x8, , U:2x8x4, P:2x8) weights_prepacked=1", "not whole tiles"},
    {"MatMulBnb4(f:1x16, U:7, P:1) K=16 N=1 block_size=16 quant_type=0", "need 8 bytes"},
    {"MatMulNBits(f:1x2, U:1x1x8, P:1, , i:2=0,1) K=2 N=1 block_size=16", "g_idx has 1"},
    {"CropAndResize(f:1x1x2x2, p:1x4, i:1=1, i:2=2,2)", "a box names image 1"},
    {"Inverse(f:2x3)", "not of square matrices"},
    {"UnfoldTensor(f:2) size=3", "no window of 3"},
    {"nchwc.Conv(f:1x8x2x2, F:8x8x1x1)", "ORT_ENABLE_EXTENDED"},
};

TEST_EACH(a_form_that_makes_no_sense_is_refused_by_name, MF_COUNT_OF(refusals)) {
    const char *call = refusals[_i][0];
    expect_error(model_of(call, strstr(call, "WithState") ? 2 : 1), refusals[_i][1]);
}
