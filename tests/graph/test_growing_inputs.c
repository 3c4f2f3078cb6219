/* Each operator in turn gets an input that is a little longer at every run. Its session must then
 * hold no more than a few times what the last run alone needs. It is also planned for lengths
 * at which sizes overflow 32 bits. */
#include "graph/model.h"
#include "ops/registry.h"
#include "tests/support/model.h"

#include <stdlib.h>

/* A recipe is a call whose arguments may be tensors that are described in place, with N for the
 * length that grows:
 *
 *     f:1xN  float32 input    u: uint8    s: int8    b: bool    l: int64 zeros    i: int32 ones
 *     t:N    strings          m:N  a map from int64 to float32    h:N  int16 zeros
 *     F:4x4  the same letter as a capital is a weight
 *     #1xN   the int64 list [1, N], and #N the number
 *     @N     a sequence of N small tensors
 *
 * An operator that is not listed gets the first of the usual forms that it accepts. */
static const char *const usual_forms[] = {
    "(f:1x2xN)", "(f:1x2xN, f:1x2xN)",
    "(b:N)",     "(b:N, b:N)",
    "(u:N)",     "(u:N, u:N)",
    "(f:N, #N)", "(#1xN)",
    "(#N)",      "(f:2xN)",
    "(@N)",      "(@N, 0)",
    "(t:N)",     "(t:N, t:N)",
};

#define GATES(rows) "(f:Nx1x2, F:1x" #rows "x2, F:1x" #rows "x2) hidden_size=2"
#define CODES(tensor) tensor ", 0.1, U:"

static const char *const recipes[] = {
    "AffineGrid(f:1x2x3, #1x1x2xN)",
    "Attention(f:1x1x2x4, f:1x1xNx4, f:1x1xNx4)",
    "AveragePool(f:1x2xN) kernel_shape=[3]",
    "BatchNormalization(f:1x2xN, F:2, F:2, F:2, F:2)",
    "BitCast(f:N) to=6",
    "BitShift(u:N, u:N) direction=LEFT",
    "Cast(f:N) to=7",
    "CausalConvWithState(f:1x2xN, F:2x1x3)",
    "Col2Im(f:1x1xN, #1xN, [1,1])",
    "Compress(f:N, b:N)",
    "Concat(f:N, f:N) axis=0",
    "ConcatFromSequence(@N) axis=0",
    "Conv(f:1x4x3xN, F:4x4x3x3) pads=[1,1,1,1]",
    "ConvInteger(u:1x4x3xN, S:4x4x3x3)",
    "ConvTranspose(f:1x2x1xN, F:2x2x2x2) strides=[2,2]",
    "Crop(f:1x1x2xN) border=[1,1,0,0]",
    "CumProd(f:N, 0)",
    "CumSum(f:N, 0)",
    "DFT(f:1xNx1)",
    "DeformConv(f:1x1x1xN, F:1x1x1x1, f:1x2x1xN)",
    "DepthToSpace(f:1x4x1xN) blocksize=2",
    "DequantizeLinear(u:N, 0.1)",
    "DequantizePacked(U:18) format=gguf:q4_0 shape=[32]",
    "Det(f:Nx2x2)",
    "DynamicQuantizeLinear(f:N)",
    "DynamicSlice(f:N, [1], [-1])",
    "Einsum(f:2xN, f:Nx2) equation=ij,jk->ik",
    "GRU" GATES(6),
    "Gather(f:N, l:N)",
    "GatherElements(f:N, l:N)",
    "GatherND(f:N, l:Nx1)",
    "Gemm(f:2xN, f:Nx2)",
    "GridSample(f:1x1x2xN, f:1x1xNx2)",
    "GroupNormalization(f:1x2xN, F:2, F:2) num_groups=1",
    "GroupedMatMul(f:Nx2, F:2x2x3, l:Nx2)",
    "If(B:) then_branch=$same else_branch=$same",
    "InstanceNormalization(f:1x2xN, F:2, F:2)",
    "LRN(f:1x2x1xN) size=3",
    "LSTM" GATES(8),
    "LayerNormalization(f:2xN, f:N)",
    "LinearAttention(f:1xNx4, f:1xNx4, f:1xNx4) q_num_heads=1 kv_num_heads=1 update_rule=linear",
    "Loop(#N, ) body=$turn",
    "LpPool(f:1x2xN) kernel_shape=[3]",
    "MatMul(f:2xN, f:Nx2)",
    "MatMulInteger(u:2xN, s:Nx2)",
    "MaxPool(f:1x2xN) kernel_shape=[3]",
    "MaxRoiPool(f:1x1x4x4, F0:Nx5) pooled_shape=[2,2]",
    "MaxUnpool(f:1x1xN, l:1x1xN) kernel_shape=[2] strides=[2]",
    "MeanVarianceNormalization(f:1x2x1xN)",
    "MelWeightMatrix(4, #N, 8000, 10.0, 3000.0)",
    "NegativeLogLikelihoodLoss(f:Nx2, l:N)",
    "NonMaxSuppression(f:1xNx4, f:1x1xN, 5, 0.5)",
    "OneHot(l:N, 2, [0.0,1.0])",
    "Pack(u:N) bits=1",
    "Pad(f:N, #NxN)",
    ("QLinearConv(" CODES("u:1x4x3xN") ", " CODES("U:4x4x3x3") ", 0.1, U:)"),
    ("QLinearMatMul(" CODES("u:2xN") ", " CODES("u:Nx2") ", 0.1, U:)"),
    "QuantizeLinear(f:N, 0.1)",
    "RMSNormalization(f:2xN, f:N)",
    "RNN" GATES(2),
    "RandomNormal() shape=[4]",
    "RandomUniform() shape=[4]",
    "Range(0, #N, 1)",
    "RegexFullMatch(t:N) pattern=a.*",
    "Reshape(f:N, #1xN)",
    "Resize(f:1x1xN, , [1.0,1.0,1.5]) mode=linear",
    "ReverseSequence(f:2xN, l:N)",
    "RoiAlign(f:1x1x4x4, f:Nx4, l:N)",
    "RotaryEmbedding(f:1x1xNx4, f:1xNx2, f:1xNx2)",
    "STFT(f:1xNx1, 4, , 8)",
    "Scan(f:N) body=$each num_scan_inputs=1",
    "Scatter(f:N, l:N, f:N)",
    "ScatterElements(f:N, l:N, f:N)",
    "ScatterND(f:N, l:Nx1, f:N)",
    "SequenceEmpty()",
    "SequenceInsert(@N, f:2)",
    "SequenceMap(@N) body=$each",
    "Slice(f:N, [1], [-1])",
    "SoftmaxCrossEntropyLoss(f:Nx2, l:N)",
    "SpaceToDepth(f:1x1x2xN) blocksize=2",
    "Split(f:N) num_outputs=1",
    "SplitToSequence(f:N)",
    "StringNormalizer(t:N) case_change_action=UPPER",
    "TensorScatter(f:1x1xNx2, f:1x1x1x2)",
    ("TfIdfVectorizer(l:N) mode=TF min_gram_length=1 max_gram_length=1 max_skip_count=0 "
     "ngram_counts=[0] ngram_indexes=[0] pool_int64s=[0]"),
    "Tile(f:2x2, #1xN)",
    "TopK(f:N, [5])",
    "Unpack(u:N, #N) bits=8",
    "Unsqueeze(f:N, [0])",
    "Upsample(f:1x1x1xN, [1.0,1.0,2.0,2.0])",
    "Where(b:N, f:N, f:N)",
    "ai.onnx.ml.ArrayFeatureExtractor(f:2xN, l:N)",
    "ai.onnx.ml.CastMap(m:N) cast_to=TO_STRING",
    "ai.onnx.ml.CategoryMapper(l:N) cats_int64s=[0] cats_strings=[a]",
    "ai.onnx.ml.DictVectorizer(m:N) int64_vocabulary=[0]",
    "ai.onnx.ml.FeatureVectorizer(f:Nx2) inputdimensions=[2]",
    "ai.onnx.ml.Imputer(f:N) imputed_value_floats=[1.0]",
    "ai.onnx.ml.LabelEncoder(t:N) keys_strings=[a] values_strings=[b]",
    "ai.onnx.ml.LinearClassifier(f:Nx1) coefficients=[1.0,2.0] classlabels_strings=[a,b]",
    "ai.onnx.ml.LinearRegressor(f:Nx1) coefficients=[1.0]",
    "ai.onnx.ml.OneHotEncoder(t:N) cats_strings=[a]",
    ("ai.onnx.ml.SVMClassifier(f:Nx1) coefficients=[1.0,2.0] support_vectors=[1.0,2.0] rho=[0.0] "
     "vectors_per_class=[1,1] classlabels_ints=[0,1] kernel_type=RBF"),
    "ai.onnx.ml.SVMRegressor(f:Nx1) coefficients=[1.0] rho=[0.0]",
    "ai.onnx.ml.TreeEnsemble(f:Nx1) n_targets=1",
    "ai.onnx.ml.TreeEnsembleClassifier(f:Nx1) classlabels_strings=[a,b]",
    "ai.onnx.ml.TreeEnsembleRegressor(f:Nx1) n_targets=1",
    "ai.onnx.ml.ZipMap(f:Nx2) classlabels_strings=[a,b]",
    "ai.onnx.preview.FlexAttention(f:1x1x2x4, f:1x1xNx4, f:1x1xNx4) score_mod=$each",
    "ai.onnx.preview.training.Adagrad(0.1, 1, f:N, f:N, f:N)",
    "ai.onnx.preview.training.Adam(0.1, 1, f:N, f:N, f:N, f:N)",
    "ai.onnx.preview.training.Momentum(0.1, 1, f:N, f:N, f:N)",
    "com.microsoft.Attention(f:Nx2x4, F:4x12, F:12) num_heads=1",
    "com.microsoft.BiasGelu(f:N, f:N)",
    "com.microsoft.CDist(f:Nx2, F:3x2)",
    "com.microsoft.CausalConvWithState(f:1xNx2, F:2x1x3) channels_last=1",
    "com.microsoft.ConvTransposeWithDynamicPads(f:1x2x1xN, F:2x2x2x2, [0,1,0,1])",
    "com.microsoft.CropAndResize(f:1x1x4x4, f:Nx4, l:N, [2,2])",
    "com.microsoft.DecoderMaskedMultiHeadAttention(f:1x1x4, f:1x1xNx4, f:1x1xNx4) num_heads=1",
    "com.microsoft.DequantizeLinear(u:N, 0.1)",
    ("com.microsoft.DynamicQuantizeLSTM(f:Nx1x2, S:1x2x8, S:1x2x8, , , , , , F:1, S:1, F:1, S:1) "
     "hidden_size=2"),
    "com.microsoft.DynamicQuantizeMatMul(f:Nx4, S:4x4, 0.1)",
    "com.microsoft.EmbedLayerNormalization(i:Nx2, , F:2x4, F:2x4, , F:4, F:4)",
    "com.microsoft.ExpandDims(f:N, 0)",
    "com.microsoft.FusedConv(f:1x4x3xN, F:4x4x3x3) activation=Relu",
    "com.microsoft.FusedGemm(f:2xN, f:Nx2) activation=Relu",
    "com.microsoft.FusedMatMul(f:2xN, f:Nx2)",
    "com.microsoft.GatedAdd(f:Nx2, f:Nx2, f:Nx1)",
    "com.microsoft.GatedRMSNorm(f:Nx4, F:2, f:Nx4)",
    "com.microsoft.GatherBlockQuantized(U:4x16, l:N, F:4x1) block_size=16 bits=8",
    "com.microsoft.GatherND(f:N, l:Nx1)",
    "com.microsoft.GridSample(f:1x1x2xN, f:1x1xNx2)",
    ("com.microsoft.GroupQueryAttention(f:Nx1x16, f:Nx1x16, f:Nx1x16, f:Nx1x1x16, f:Nx1x1x16, i:N, "
     "I2:) num_heads=1 kv_num_heads=1"),
    "com.microsoft.Inverse(f:Nx2x2)",
    ("com.microsoft.LinearAttention(f:1xNx4, f:1xNx4, f:1xNx4) q_num_heads=1 kv_num_heads=1 "
     "update_rule=linear"),
    "com.microsoft.LinearAttentionGate(f:Nx2, F:2, F:2)",
    "com.microsoft.MRotaryEmbedding(f:1x1xNx4, l:3x1xN, F:2x2, F:2x2) mrope_section=[1,1,0]",
    "com.microsoft.MatMulBnb4(f:Nx16, U:32, F:4) K=16 N=4 block_size=16 quant_type=1",
    "com.microsoft.MatMulInteger16(h:2xN, h:Nx2)",
    "com.microsoft.MatMulIntegerToFloat(u:Nx4, S:4x4, 0.1, 0.1)",
    "com.microsoft.MatMulNBits(f:Nx16, U:4x1x8, F:4) K=16 N=4 bits=4 block_size=16",
    "com.microsoft.MurmurHash3(t:N)",
    "com.microsoft.MaxpoolWithMask(f:1x2xN, i:1x1xN) kernel_shape=[3]",
    "com.microsoft.MoE(f:Nx4, f:Nx2, F:2x4x4, , F:2x4x4)",
    "com.microsoft.MultiHeadAttention(f:1x2x4, f:1xNx4, f:1xNx4) num_heads=1",
    "com.microsoft.NhwcMaxPool(u:1xNx2) kernel_shape=[3]",
    "com.microsoft.Pad(f:N, #NxN)",
    "com.microsoft.QAttention(u:Nx2x4, S:4x12, F:12, 0.1, 0.1) num_heads=1",
    ("com.microsoft.QEmbedLayerNormalization(i:Nx2, , U:2x4, U:2x4, , U:4, U:4, , 0.1, 0.1, , 0.1, "
     "0.1, U:, U:, , U:, U:)"),
    ("com.microsoft.QGemm(" CODES("u:Nx4") ", " CODES("U:4x4") ")"),
    ("com.microsoft.QLinearAdd(" CODES("u:N") ", " CODES("u:N") ", 0.1, U:)"),
    ("com.microsoft.QLinearAveragePool(" CODES("u:1x2x3xN") ", 0.1, U:) kernel_shape=[3,3]"),
    ("com.microsoft.QLinearConcat(0.1, U:, " CODES("u:N") ", " CODES("u:N") ") axis=0"),
    "com.microsoft.QLinearConv(u:1x3xNx4, 0.1, U:, U:4x4x3x3, 0.1, U:, 0.1, U:) channels_last=1",
    ("com.microsoft.QLinearGlobalAveragePool(" CODES("u:1x2x3xN") ", 0.1, U:)"),
    ("com.microsoft.QLinearLeakyRelu(" CODES("u:N") ", 0.1, U:)"),
    ("com.microsoft.QLinearMul(" CODES("u:N") ", " CODES("u:N") ", 0.1, U:)"),
    ("com.microsoft.QLinearSigmoid(" CODES("u:N") ", 0.1, U:)"),
    ("com.microsoft.QLinearSoftmax(" CODES("u:2xN") ", 0.1, U:) opset=13"),
    ("com.microsoft.QLinearWhere(b:N, " CODES("u:N") ", " CODES("u:N") ", 0.1, U:)"),
    "com.microsoft.QMoE(f:Nx4, f:Nx2, U:2x4x2, F:2x4, , U:2x4x2, F:2x4)",
    "com.microsoft.QuantizeLinear(f:N, 0.1)",
    "com.microsoft.Range(0, #N)",
    "com.microsoft.RotaryEmbedding(f:Nx1x1x4, [0], F:2x2, F:2x2)",
    "com.microsoft.SkipLayerNormalization(f:1xNx4, f:1xNx4, F:4)",
    "com.microsoft.SkipSimplifiedLayerNormalization(f:1xNx4, f:1xNx4, F:4)",
    "com.microsoft.Tokenizer(t:N) tokenexp=a",
    "com.microsoft.TransposeMatMul(f:2xN, f:Nx2)",
    "com.microsoft.UnfoldTensor(f:N) size=3",
};

enum {
    GROWTH = 12,
    RUNS = 100,
    MOST_ELEMENTS = 16 * GROWTH * RUNS,
    MOST_ARGUMENTS = 20,
    SHORTEST = 1536, /* of the lengths that are only planned */
};

typedef struct argument {
    const char *name, *shape;
    char letter;
    int64_t numbers[MF_MAX_RANK]; /* its shape or, for a list, its elements */
} argument;

typedef struct trial {
    test_model *model;
    argument inputs[MOST_ARGUMENTS];
    size_t input_count;
} trial;

static const char letters[] = "fusbli#tmh";
static const minfer_dtype dtypes[] = {MINFER_FLOAT32, MINFER_UINT8, MINFER_INT8,  MINFER_BOOL,
                                      MINFER_INT64,   MINFER_INT32, MINFER_INT64, MINFER_STRING,
                                      MINFER_FLOAT32, MINFER_INT16};
static const void *elements[MF_COUNT_OF(dtypes)];

static size_t kind_of(char letter) {
    return (size_t)(strchr(letters, letter | 0x20) - letters);
}

static void make_elements(void) {
    uint8_t *bits = test_alloc(MOST_ELEMENTS, 1);
    int32_t *ones = test_alloc(MOST_ELEMENTS, sizeof *ones);
    for (size_t i = 0; i < MOST_ELEMENTS; i++) {
        bits[i] = i % 2;
        ones[i] = 1;
    }
    elements[0] = random_floats(MOST_ELEMENTS, 0.1, 0.9);
    elements[1] = elements[2] = elements[3] = bits;
    elements[4] = elements[9] = test_alloc(MOST_ELEMENTS, sizeof(int64_t));
    elements[5] = ones;
    const char **words = test_alloc(MOST_ELEMENTS, sizeof *words);
    for (size_t i = 0; i < MOST_ELEMENTS; i++)
        words[i] = "a b";
    elements[7] = (const void *)words;
}

static const char *add_input(trial *t, char letter, const char *shape) {
    argument *added = &t->inputs[t->input_count];
    *added = (argument){text("x%zu", t->input_count++), shape, letter};
    input(t->model, added->name, dtypes[kind_of(letter)],
          letter == '#'   ? "*"
          : letter == 'm' ? "int64 keys"
                          : shape);
    return added->name;
}

/* Declares what an argument describes, and gives its name. A digit after a capital is its value. */
static const char *declare(trial *t, const char *spelling, size_t index) {
    const char *shape = strchr(spelling, ':'), *name = text("a%zu", index);
    if (*spelling == '#')
        return add_input(t, '#', spelling + 1);
    if (*spelling == '@')
        node(t->model, "%s = SplitToSequence(%s, 2)", name, add_input(t, 'f', spelling + 1));
    else if (!shape)
        return spelling;
    else if (*spelling >= 'a')
        return add_input(t, *spelling, shape + 1);
    else if (strchr(shape, 'N')) /* it grows, so it is computed */
        node(t->model, "%s = ConstantOfShape(%s)", name, add_input(t, '#', shape + 1));
    else
        weight(t->model, name, dtypes[kind_of(*spelling)], shape + 1,
               ALL(shape > spelling + 1 ? spelling[1] - '0' : 1));
    return name;
}

static void add_subgraphs(test_model *m) {
    test_model *same = subgraph(m, "same"), *turn = subgraph(m, "turn"),
               *each = subgraph(m, "each");
    node(same, "copy = Neg(spare)");
    output(same, "copy");
    input(turn, "count", MINFER_INT64, "");
    input(turn, "going", MINFER_BOOL, "");
    output(turn, "going, count");
    input(each, "item", MINFER_FLOAT32, "*");
    node(each, "negated = Neg(item)");
    output(each, "negated");
}

static trial *build(const mf_op *op, const char *call) {
    trial *t = test_alloc(1, sizeof *t);
    t->model = new_model(MF_LATEST_OPSET);
    option(t->model, "threads", "1");
    if (op->bodies) {
        node(t->model, "spare = Abs(%s)", add_input(t, 'f', "N"));
        add_subgraphs(t->model);
    }
    const char *list = strchr(call, '(') + 1, *end = strchr(list, ')');
    const char *spelled = text("%.*s", (int)(list - call), call);
    for (size_t index = 0; list < end; index++) {
        const char *comma = strstr(list, ", "), *stop = comma && comma < end ? comma : end;
        spelled = text("%s%s%s", spelled, index > 0 ? ", " : "",
                       declare(t, text("%.*s", (int)(stop - list), list), index));
        list = stop + 2;
    }
    const char *results = "y";
    for (size_t i = 1; i < op->outputs.least; i++)
        results = text("%s, y%zu", results, i);
    node(t->model, "%s = %s%s", results, spelled, end);
    output(t->model, results);
    return t;
}

static minfer_status bind_map(minfer_session *session, const char *name, int64_t length) {
    minfer_value *keys, *values, *map;
    const size_t count = (size_t)length;
    assert_ok(minfer_value_new_tensor(MINFER_INT64, &length, 1, elements[4], 8 * count, &keys));
    assert_ok(minfer_value_new_tensor(MINFER_FLOAT32, &length, 1, elements[0], 4 * count, &values));
    assert_ok(minfer_value_new_map(keys, values, &map));
    const minfer_status status = minfer_bind_value(session, name, map);
    minfer_value_free(keys);
    minfer_value_free(values);
    minfer_value_free(map);
    return status;
}

/* Fills in an argument's numbers, and counts them. */
static size_t spell_out(argument *a, int64_t length) {
    size_t count = 0;
    for (const char *at = a->shape; *at; at += strcspn(at, "x"), at += *at == 'x')
        a->numbers[count++] = *at == 'N' ? length : strtol(at, NULL, 10);
    return count;
}

static minfer_status bind_list(minfer_session *session, const argument *a, size_t count) {
    return minfer_bind(session, a->name, MINFER_INT64, (int64_t[]){(int64_t)count}, count > 1,
                       a->numbers, count * sizeof *a->numbers);
}

static minfer_status run_at(trial *t, minfer_session *session, int64_t length) {
    for (argument *a = t->inputs; a < t->inputs + t->input_count; a++) {
        const size_t count = spell_out(a, length);
        size_t product = 1;
        for (size_t i = 0; i < count; i++)
            product *= (size_t)a->numbers[i];
        const size_t kind = kind_of(a->letter), size = mf_dtype_size(dtypes[kind]);
        MF_TRY(a->letter == 'm' ? bind_map(session, a->name, length)
               : a->letter == 't'
                   ? minfer_bind_strings(session, a->name, a->numbers, count, elements[kind], NULL)
               : a->letter == '#' ? bind_list(session, a, count)
                                  : minfer_bind(session, a->name, dtypes[kind], a->numbers, count,
                                                elements[kind], product * size));
    }
    return minfer_run(session);
}

/* What a new session holds after runs from this one on; zero if one fails. */
static size_t bytes_held(trial *t, int first_run) {
    const mf_budget *budget = &opened_model(t->model)->budget;
    const size_t before = budget->used;
    minfer_session *session;
    minfer_status status = minfer_session_new(opened_model(t->model), NULL, &session);
    for (int64_t run = first_run; status == MINFER_OK && run <= RUNS; run++)
        status = run_at(t, session, run * GROWTH);
    const size_t held = budget->used - before;
    minfer_session_free(session);
    return status == MINFER_OK ? held : 0;
}

static const char *full_name(const mf_op *op) {
    return op->domain == MF_DOMAIN_ONNX ? op->name
                                        : text("%s.%s", mf_domain_name(op->domain), op->name);
}

static trial *working_trial(const mf_op *op, const char *name) {
    for (size_t i = 0; i < MF_COUNT_OF(recipes); i++)
        if (strncmp(recipes[i], text("%s(", name), strlen(name) + 1) == 0) {
            trial *t = build(op, recipes[i]);
            return try_open(t->model) == MINFER_OK && bytes_held(t, RUNS) > 0 ? t : NULL;
        }
    for (size_t i = 0; i < MF_COUNT_OF(usual_forms); i++) {
        trial *t = build(op, text("%s%s", name, usual_forms[i]));
        if (try_open(t->model) == MINFER_OK && bytes_held(t, RUNS) > 0)
            return t;
    }
    return NULL;
}

static size_t count_operators(void) {
    size_t count = 0;
    while (mf_all_ops[count])
        count++;
    return count;
}

TEST_EACH(a_session_holds_a_small_multiple_of_its_largest_run, count_operators()) {
    const mf_op *op = mf_all_ops[_i];
    if (op->domain == MF_DOMAIN_INTERNAL)
        return; /* the passes make it of others */
    const char *name = full_name(op);
    make_elements();
    trial *t = working_trial(op, name);
    ck_assert_msg(t, "%s needs a recipe that works: %s", name, minfer_last_error());
    const size_t needed = bytes_held(t, RUNS), held = bytes_held(t, 1);
    ck_assert_msg(held > 0 && held <= 4 * needed + (96 << 10),
                  "%s holds %zu bytes, and its largest run needs %zu", name, held, needed);
}

static minfer_status prepare_at(trial *t, minfer_session *session, int64_t length) {
    for (argument *a = t->inputs; a < t->inputs + t->input_count; a++) {
        const size_t count = spell_out(a, length);
        MF_TRY(a->letter == '#' ? bind_list(session, a, count)
                                : minfer_set_shape(session, a->name, a->numbers, count));
    }
    return minfer_prepare(session);
}

/* A size that has wrapped shows as an arena that shrinks. */
static void expect_no_wrapping(trial *t, const char *name) {
    option(t->model, "memory", "4M");
    size_t most = 0;
    for (int64_t length = SHORTEST; length <= INT64_C(1) << 33; length += length / 128 * 64) {
        minfer_session *session;
        assert_ok(minfer_session_new(opened_model(t->model), NULL, &session));
        const minfer_status status = prepare_at(t, session, length);
        const size_t arena = minfer_arena_bytes(session);
        minfer_session_free(session);
        ck_assert_msg(arena == 0 || arena >= most / 2,
                      "%s needs %zu bytes for %" PRId64 ", and %zu for less", name, arena, length,
                      most);
        ck_assert_msg(length > SHORTEST || status == MINFER_OK || status == MINFER_ERROR_MEMORY,
                      "%s", minfer_last_error());
        most = mf_max(most, arena);
    }
}

TEST_EACH(no_size_wraps_as_the_input_outgrows_the_address_space, count_operators()) {
    const mf_op *op = mf_all_ops[_i];
    if (op->domain == MF_DOMAIN_INTERNAL || op->drive || op->bodies)
        return; /* these plan no scratch of their own */
    make_elements();
    trial *t = working_trial(op, full_name(op));
    ck_assert_ptr_nonnull(t);
    expect_no_wrapping(t, op->name);
}

/* Forms whose scratch grows with several axes, or with another method. */
static const char *const heavy_forms[] = {
    "Attention(f:1x1xNx4, f:1x1xNx4, f:1x1xNx4)",
    "Attention(f:1x1x9xN, f:1x1x9xN, f:1x1x9xN)",
    "Attention(f:1x1x1xN, f:1x1x2xN, f:1x1x2xN)",
    "AveragePool(f:1x8xNxN) kernel_shape=[5,5]",
    "Conv(f:1x32xNxN, F:32x32x3x3) pads=[1,1,1,1]",
    "Conv(f:1x32x3xN, F:32x32x3x3) pads=[1,1,1,1]",
    "Conv(f:1x32xNxN, F:32x1x3x3) group=32 pads=[1,1,1,1]",
    "Conv(f:1x3xNxN, F:8x3x7x7) strides=[2,2]",
    "Conv(f:1xNx3x3, f:1xNx3x3)",
    "Conv(f:1x1xN, f:1x1xN)",
    "ConvInteger(u:1x8xNxN, S:8x1x3x3) group=8",
    "ConvInteger(u:1x1xN, s:1x1xN)",
    "ConvTranspose(f:1x8xNxN, F:8x8x4x4) strides=[2,2]",
    "Det(f:NxN)",
    "GridSample(f:1xNx2x2, f:1x2x2x2)",
    "InstanceNormalization(f:1xNx2, f:N, f:N)",
    "LRN(f:1xNx1x1) size=3",
    "LSTM(f:1xNx2, F:1x8x2, F:1x8x2) hidden_size=2",
    "MatMul(f:NxN, f:NxN)",
    "MatMul(f:Nx2, f:2xN)",
    "MatMul(f:1x1, f:1xN)",
    "MatMulInteger(u:1x1, s:1xN)",
    "MaxPool(u:1x1xNxN) kernel_shape=[5,5]",
    "ReduceMean(f:2xN, [0])",
    "Resize(u:1x1xNxN, , [1.0,1.0,0.3,1.5]) mode=cubic antialias=1",
    "Softmax(f:Nx3) axis=0",
};

TEST_EACH(no_size_wraps_in_a_heavy_form, MF_COUNT_OF(heavy_forms)) {
    const mf_op one_output = {.outputs = {1, 1}};
    expect_no_wrapping(build(&one_output, heavy_forms[_i]), heavy_forms[_i]);
}
