/* The operators of ai.onnx.ml, but for trees. */
#include "tests/support/model.h"

#include <math.h>

static test_model *with_input(minfer_dtype dtype, const char *shape, test_data data) {
    test_model *m = new_model(21);
    import_opset(m, "ai.onnx.ml", 4);
    input(m, "x", dtype, "*");
    feed(m, "x", shape, data);
    output(m, "y");
    return m;
}

static const struct {
    const char *call, *shape;
    double wanted[8];
} on_rows[] = {
    {"Scaler(x) offset=[1.0,2] scale=[2.0,0.5]", "2x2", {4, -3, -2, -1}},
    {"Scaler(x) offset=[1.0] scale=[2.0]", "2x2", {4, -10, -2, -2}},
    {"Normalizer(x) norm=L2", "2x2", {0.6, -0.8, 0, 0}},
    {"Normalizer(x) norm=L1", "2x2", {3. / 7, -4. / 7, 0, 0}},
    {"Normalizer(x)", "2x2", {1, -4. / 3, 0, 0}},
    {"Binarizer(x) threshold=-1.0", "2x2", {1, 0, 1, 1}},
    {"Imputer(x) imputed_value_floats=[7.0,8]", "2x2", {3, -4, 7, 8}},
    {"Imputer(x) imputed_value_int64s=[7] replaced_value_int64=-4", "2x2", {3, 7, 0, 0}},
    {"ArrayFeatureExtractor(x, [1,1,0])", "2x3", {-4, -4, 3, 0, 0, 0}},
    {"FeatureVectorizer(x, x) inputdimensions=[1,3]", "2x4", {3, 3, -4, 0, 0, 0, 0, 0}},
    {"OneHotEncoder(x) cats_int64s=[0,3]", "2x2x2", {0, 1, 0, 0, 1, 0, 1, 0}},
    {"LinearRegressor(x) coefficients=[1.0,2,3,4] intercepts=[0.5,1] targets=2",
     "2x2",
     {-4.5, -6, 0.5, 1}},
    {"LinearRegressor(x) coefficients=[1.0,2,3,4] intercepts=[0.0,1] targets=2 "
     "post_transform=SOFTMAX_ZERO",
     "2x2",
     {0.7310586, 0.2689414, 0, 1}},
    {"SVMRegressor(x) coefficients=[1.0,2] rho=[1.0]", "2x1", {-4, 1}},
    {"SVMRegressor(x) coefficients=[1.0,2] rho=[1.0] one_class=1", "2x1", {-1, 1}},
#define VECTOR "SVMRegressor(x) n_supports=1 support_vectors=[1.0,0] coefficients=[2.0] rho=[1.0] "
    {VECTOR "kernel_type=LINEAR", "2x1", {7, 1}},
    {VECTOR "kernel_type=POLY kernel_params=[0.5,1,2]", "2x1", {13.5, 3}},
    {VECTOR "kernel_type=RBF kernel_params=[0.1,0,0]", "2x1", {1.2706706, 2.8096748}},
    {VECTOR "kernel_type=SIGMOID kernel_params=[0.5,-1,0]", "2x1", {1.9242343, -0.5231883}},
};

TEST_EACH(rows_of_any_feature_type_give_the_formulas_values, MF_COUNT_OF(on_rows)) {
    static const minfer_dtype dtypes[] = {MINFER_FLOAT32, MINFER_FLOAT64, MINFER_INT32,
                                          MINFER_INT64};
    for (size_t i = 0; i < MF_COUNT_OF(dtypes); i++) {
        test_model *m = with_input(dtypes[i], "2x2", VALUES(3, -4, 0, 0));
        node(m, "y = ai.onnx.ml.%s", on_rows[_i].call);
        size_t count = 1;
        for (const char *digit = on_rows[_i].shape; *digit; digit++)
            count *= *digit == 'x' ? 1 : (size_t)(*digit - '0');
        expect(m, "y", on_rows[_i].shape, NUMBERS(on_rows[_i].wanted, count));
    }
}

static const char *const faults[][2] = {
    {"Scaler(x) offset=[1.0,2,3]", "takes 3 features"},
    {"ArrayFeatureExtractor(x, [2])", "index 2 is out of range"},
    {"FeatureVectorizer(x) inputdimensions=[1,1]", "2 numbers for 1 inputs"},
    {"OneHotEncoder(x) cats_int64s=[3] zeros=0", "-4 is not a known category"},
    {"OneHotEncoder(x) cats_strings=[a]", "cannot be float32"},
    {"LabelEncoder(x) keys_floats=[1.0] values_int64s=[1,2]", "1 keys and 2 values"},
    {"LabelEncoder(x) keys_int64s=[1] values_int64s=[1]", "the keys are not"},
    {"LinearRegressor(x) coefficients=[1.0,2,3] targets=2", "do not make 2 rows"},
    {"LinearRegressor(x) coefficients=[1.0]", "takes 1 features"},
    {"SVMRegressor(x) n_supports=2 support_vectors=[1.0,2] coefficients=[1.0] rho=[0.0]",
     "coefficients has 1"},
    {"ZipMap(x) classlabels_int64s=[1,2,3]", "3 labels for the shape 1x2"},
    {"DictVectorizer(x) int64_vocabulary=[1]", "should be a map"},
};

TEST_EACH(attributes_that_do_not_fit_are_refused, MF_COUNT_OF(faults)) {
    test_model *m = with_input(MINFER_FLOAT32, "1x2", VALUES(3, -4));
    node(m, "y = ai.onnx.ml.%s", faults[_i][0]);
    expect_error(m, faults[_i][1]);
}

TEST(nan_can_be_imputed_and_be_a_key) {
    test_model *m = with_input(MINFER_FLOAT32, "3", VALUES(NAN, -0.0, 2));
    node(m, "y = ai.onnx.ml.LabelEncoder(x) keys_floats=[0.0,nan,0] values_strings=[a,b,c]");
    node(m, "z = ai.onnx.ml.Imputer(x) imputed_value_floats=[5.0] replaced_value_float=nan");
    output(m, "z");
    expect(m, "y", "3", STRINGS("b", "c", "_Unused"));
    expect(m, "z", "3", VALUES(5, 0, 2));
}

TEST(encoders_go_between_strings_and_numbers) {
    test_model *m = with_input(MINFER_STRING, "3", STRINGS("b", "other", "a"));
    weight(m, "shorts", MINFER_INT16, "2", VALUES(5, 6));
    weight(m, "unknown", MINFER_INT16, "1", VALUES(9));
    node(m, "y = ai.onnx.ml.CategoryMapper(x) cats_strings=[a,b] cats_int64s=[10,1]");
    node(m, "back = ai.onnx.ml.LabelEncoder(y) classes_strings=[p,q] default_string=none");
    node(m, "small = ai.onnx.ml.LabelEncoder(x) keys_strings=[a,b] values_tensor=$shorts "
            "default_tensor=$unknown");
    node(m, "hot = ai.onnx.ml.OneHotEncoder(x) cats_strings=[a,b]");
    output(m, "back, small, hot");
    expect(m, "y", "3", VALUES(1, -1, 10));
    expect(m, "back", "3", STRINGS("q", "none", "none"));
    expect(m, "small", "3", VALUES(6, 9, 5));
    expect(m, "hot", "3x2", VALUES(0, 1, 0, 0, 1, 0));
}

TEST(a_missing_value_is_in_no_category) {
    test_model *m = with_input(MINFER_FLOAT32, "2", VALUES(NAN, 0.5));
    node(m, "y = ai.onnx.ml.OneHotEncoder(x) cats_int64s=[0,1]");
    expect(m, "y", "2x2", VALUES(0, 0, 1, 0));
    m = with_input(MINFER_FLOAT64, "1", VALUES(NAN));
    node(m, "y = ai.onnx.ml.OneHotEncoder(x) cats_int64s=[0,1] zeros=0");
    expect_error(m, "NaN is not a known category");
}

TEST(a_linear_classifier_labels_rows_and_zip_map_names_its_scores) {
    test_model *m = with_input(MINFER_FLOAT32, "2x1", VALUES(1, -2));
    node(m, "y, scores = ai.onnx.ml.LinearClassifier(x) coefficients=[1.0,0] intercepts=[0.0,0] "
            "classlabels_strings=[up,down] post_transform=SOFTMAX");
    node(m, "zipped = ai.onnx.ml.ZipMap(scores) classlabels_strings=[up,down]");
    node(m, "named = Identity(zipped)");
    node(m, "lone, pair = ai.onnx.ml.LinearClassifier(x) coefficients=[1.0] intercepts=[0.0] "
            "classlabels_ints=[4,7] post_transform=LOGISTIC");
    output(m, "named, lone, pair");
    for (int optimize = 0; optimize < 2; optimize++) {
        option(m, "optimize", text("%d", optimize));
        expect(m, "y", "2", STRINGS("up", "down"));
        expect(m, "named", "2x2", VALUES(0.7310586, 0.2689414, 0.1192029, 0.8807971));
        ck_assert_str_eq(minfer_value_string(minfer_value_keys(result(m, "named")), 1, NULL),
                         "down");
        ck_assert_ptr_null(minfer_value_keys(result(m, "pair")));
        expect(m, "lone", "2", VALUES(7, 4));
        expect(m, "pair", "2x2", VALUES(0.2689414, 0.7310586, 0.8807971, 0.1192029));
    }
}

/* At x = 1 the three pairs' decisions are 1 - 2 + 1.5, 1 - 3 + 0 and 2 - 3 + 0.5. The slopes make
 * their probabilities 1/3, 1/6 and 2/7, which are those of classes with 1/8, 2/8 and 5/8. */
TEST(an_svm_votes_among_pairs_and_couples_their_probabilities) {
    test_model *m = with_input(MINFER_FLOAT32, "1", VALUES(1));
    const char *call =
        "ai.onnx.ml.SVMClassifier(x) support_vectors=[1.0,2,3] vectors_per_class=[1,1,1] "
        "coefficients=[1.0,-1,-1,1,1,-1] rho=[1.5,0,0.5] classlabels_ints=[5,6,7]";
    node(m, "y, decisions = %s", call);
    node(m, "same, chances = %s prob_a=[%f,%f,%f] prob_b=[0.0,0,0]", call, log(2) / 0.5,
         log(5) / -2, log(2.5) / -0.5);
    output(m, "decisions, chances");
    expect(m, "y", "1", VALUES(7));
    expect(m, "decisions", "1x3", VALUES(0.5, -2, -0.5));
    tolerance(m, 0, 0.005); /* libsvm's, at which the coupling stops */
    expect(m, "chances", "1x3", VALUES(0.125, 0.25, 0.625));
}

TEST(cdist_keeps_small_distances_between_large_numbers) {
    test_model *m = with_input(MINFER_FLOAT32, "1x5", VALUES(1e6, 0, 0, 0, 1e6));
    weight(m, "b", MINFER_FLOAT32, "2x5", VALUES(1e6, 0, 0, 0, 1e6, 1e6 + 3, 0, 0, 0, 1e6 - 4));
    node(m, "y = com.microsoft.CDist(x, b) metric=euclidean");
    expect(m, "y", "1x2", VALUES(0, 5));
}

TEST(a_map_becomes_a_row) {
    test_model *m = new_model(21);
    input(m, "x", MINFER_FLOAT32, "int64 keys");
    node(m, "y = ai.onnx.ml.DictVectorizer(x) int64_vocabulary=[2,9,1]");
    node(m, "dense = ai.onnx.ml.CastMap(x) cast_to=TO_STRING");
    node(m, "sparse = ai.onnx.ml.CastMap(x) cast_to=TO_INT64 map_form=SPARSE max_map=3");
    output(m, "y, dense, sparse");
    minfer_value *keys, *values, *map;
    assert_ok(
        minfer_value_new_tensor(MINFER_INT64, (int64_t[]){3}, 1, (int64_t[]){5, 1, 2}, 24, &keys));
    assert_ok(minfer_value_new_tensor(MINFER_FLOAT32, (int64_t[]){3}, 1, (float[]){0.5F, 7, 8}, 12,
                                      &values));
    assert_ok(minfer_value_new_map(keys, values, &map));
    assert_error(minfer_bind_value(opened_session(m), "x", values), "should be a map");
    assert_ok(minfer_bind_value(opened_session(m), "x", map));
    minfer_value_free(keys);
    minfer_value_free(values);
    minfer_value_free(map);
    expect(m, "y", "1x3", VALUES(8, 0, 7));
    expect(m, "dense", "1x3", STRINGS("7", "8", "0.5"));
    expect(m, "sparse", "1x3", VALUES(0, 7, 8));
}

TEST_EACH(cdist_agrees_with_a_plain_sum_across_tiles_and_tails, 2) {
    enum {
        ROWS = 131,
        COLUMNS = 37,
        LENGTH = 5
    };
    test_model *m = with_input(_i ? MINFER_FLOAT64 : MINFER_FLOAT32, "131x5", COUNTING_FROM(0));
    weight(m, "b", _i ? MINFER_FLOAT64 : MINFER_FLOAT32, "37x5", COUNTING_FROM(1));
    node(m, "y = com.microsoft.CDist(x, b)");
    double *wanted = test_alloc(ROWS, COLUMNS * sizeof *wanted);
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            wanted[row * COLUMNS + column] = LENGTH * pow(LENGTH * (row - column) - 1, 2);
    expect(m, "y", "131x37", NUMBERS(wanted, (size_t)ROWS * COLUMNS));
    expect_same_everywhere(m);
}
