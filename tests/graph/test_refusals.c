/* Files that must be refused, and what each message must name. */
#include "tests/support/model.h"

#include <sys/resource.h>
#include <sys/stat.h>

static minfer_status open_bytes(const void *bytes, size_t size) {
    minfer_model *model;
    void *copy = memcpy(guarded(size), bytes, size);
    const minfer_status status = minfer_open_memory(copy, size, NULL, &model);
    ck_assert((status == MINFER_OK) == (model != NULL));
    minfer_close(model);
    return status;
}

static minfer_status open_message(message file) {
    return open_bytes(file.bytes, file.size);
}

static test_model *model_with(const char *first, const char *second) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2");
    node(m, "%s", first);
    if (second)
        node(m, "%s", second);
    output(m, "y");
    return m;
}

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *named;
} other_formats[] = {
    {BYTES(""), "the file is empty"},
    {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), "`git lfs pull`"},
    {BYTES("\xef\xbb\xbf\r\n<!DOCTYPE HTML><title>404</title>"), "an HTML page"},
    {BYTES("PK\3\4\0\0archive/data.pkl"), "PyTorch checkpoint"},
    {BYTES("\x10\0\0\0\0\0\0\0{\"w\":{\"dtype\":1}}"), "safetensors"},
    {BYTES("\x1f\x8b\x08\0\0\0\0\0"), "gzip"},
    {BYTES("\xff\xd8\xff\xe0"), "JPEG"},
    {BYTES("\x08\x08"), "no graph"},
    {BYTES("\x08\x08\x38\x01"), "byte 2 has the wrong type"},
    {BYTES("\x08\x08\x3a\x00\x3a\x00"), "byte 4 comes twice"},
    {BYTES("\x08\x08\x3a\x02\x0a\x05"), "runs past the end"},
    {BYTES("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "not protobuf"},
    {BYTES("\x08\x08\x3a\x05\x2a\x03\x0a\x01\x80"), "a list is malformed"},
};

TEST_EACH(other_formats_are_recognised, MF_COUNT_OF(other_formats)) {
    assert_error(open_bytes(other_formats[_i].bytes, other_formats[_i].size),
                 other_formats[_i].named);
}

TEST(a_tensor_is_not_a_model) {
    assert_error(open_message(tensor_message("x", MINFER_FLOAT32, "2x3", RANDOM)),
                 "not an ONNX model");
}

TEST(a_file_cut_anywhere_is_called_incomplete) {
    const message file = model_bytes(model_with("y = Add(x, [1.0,2.0])", NULL));
    for (size_t size = 1; size < file.size; size++)
        assert_error(open_bytes(file.bytes, size), "incomplete");
}

static const char *const broken_graphs[][4] = {
    {"merge: y = Add(x, back)", "feedback: back = Relu(y)", "cycle", "feedback"},
    {"self: y = Relu(y)", NULL, "cycle", "self"},
    {"shift: y = Add(x, bais)", NULL, "'bais' is not defined", "shift"},
    {"z = Relu(x)", NULL, "nothing produces", "'y'"},
    {"y = Relu(x)", "again: y = Neg(x)", "'y' is defined twice", "again"},
    {"y = Add(x)", NULL, "input 1 is missing", "Add"},
    {"y = Relu(x, x)", NULL, "2 inputs", "at most 1"},
    {"y = Concat(x, , x) axis=0", NULL, "input 1 is missing", "Concat"},
    {"y = Concat(x) axis=first", NULL, "axis", "Concat"},
    {"y = If(x)", NULL, "'then_branch' is missing", "If"},
    {"y = Constant()", NULL, "no value", "Constant"},
};

TEST_EACH(a_broken_graph_is_explained, MF_COUNT_OF(broken_graphs)) {
    const char *const *row = broken_graphs[_i];
    expect_error(model_with(row[0], row[1]), row[2], row[3]);
}

TEST(unknown_operators_are_listed_once_each) {
    test_model *m = model_with("a = com.example.Relu(x)", "b = com.example.Relu(a)");
    node(m, "y = Warp(b)");
    ck_assert_int_eq(try_open(m), MINFER_ERROR_UNSUPPORTED);
    ck_assert_str_eq(minfer_last_error(),
                     "unsupported operators: Relu (com.example), Warp (ai.onnx)");
    for (int i = 0; i < 500; i++)
        node(m, "z%d = Unknown%d(x)", i, i);
    expect_error(m, "Unknown3 (ai.onnx)", " more");
}

TEST(a_weight_must_have_all_its_bytes) {
    test_model *m = model_with("y = Add(x, w)", NULL);
    message w = tensor_header("w", MINFER_FLOAT32, "2");
    put_bytes(&w, 9, "12345", 5);
    put_message(graph_fields(m), 5, w);
    expect_error(m, "'w'", "8 bytes are needed", "5 are present");
}

static const struct {
    int dtype;
    const char *shape, *named;
} bad_inputs[] = {
    {MINFER_FLOAT32, "4294967296x4294967296", "too large"},
    {MINFER_FLOAT32, "1x1x1x1x1x1x1x1x1x1x1", "the rank is 11; the limit is 10"},
    {MINFER_FLOAT32, "sequence sequence 2", "nested sequences"},
    {MINFER_UNDEFINED, "2", "no element type"},
    {99, "2", "element type 99"},
};

TEST_EACH(an_input_that_cannot_be_is_named, MF_COUNT_OF(bad_inputs)) {
    test_model *m = model_with("y = Relu(x)", NULL);
    input(m, "image", (minfer_dtype)bad_inputs[_i].dtype, bad_inputs[_i].shape);
    assert_error(try_open(m), "input 'image'", bad_inputs[_i].named);
}

TEST(a_huge_intermediate_names_its_node) {
    expect_error(model_with("blow_up: y = Expand(x, [1048576,1048576,1024,2])", NULL), "blow_up",
                 "1048576x1048576x1024x2");
}

static test_model *nested_ifs(int depth) {
    test_model *m = new_model(17), *inner = m;
    input(m, "flag", MINFER_BOOL, "");
    feed(m, "flag", "", ALL(1));
    test_model **levels = test_alloc((size_t)depth, sizeof(test_model *));
    for (int level = 0; level < depth; level++) {
        levels[level] = inner;
        output(subgraph(inner, "no"), "flag");
        inner = subgraph(inner, "yes");
    }
    output(inner, "flag");
    for (int level = depth; level-- > 0;) {
        node(levels[level], "y%d = If(flag) then_branch=$yes else_branch=$no", level);
        output(levels[level], text("y%d", level));
    }
    return m;
}

TEST(subgraphs_nest_up_to_the_limit) {
    expect(nested_ifs(64), "y0", "", ALL(1));
    expect_error(nested_ifs(65), "nest too deeply", "the limit is 64");
}

/* Each function calls the next `calls` times. */
static test_model *nested_calls(int depth, int calls) {
    test_model *m = model_with("y = local.F0(x)", NULL);
    for (int level = 0; level < depth; level++) {
        test_model *f = function(m, text("v%d = local.F%d(v0)", calls, level));
        for (int call = 0; call < calls; call++)
            node(f, "v%d = local.F%d(v%d)", call + 1, level + 1, call);
    }
    node(function(m, text("y = local.F%d(x)", depth)), "y = Neg(x)");
    return m;
}

TEST(functions_cannot_expand_without_end) {
    expect_error(nested_calls(70, 1), "nest too deeply", "the limit is 64");
    expect_error(nested_calls(40, 2), "expand too far", "256 MiB");
    test_model *m = model_with("y = local.Again(x)", NULL);
    node(function(m, "y = local.Again(x)"), "y = local.Again(x)");
    expect_error(m, "'Again' calls itself");
}

static minfer_status open_and_run(const char *path) {
    minfer_model *model;
    minfer_session *session = NULL;
    MF_TRY(minfer_open(path, NULL, &model));
    minfer_status status = minfer_session_new(model, NULL, &session);
    for (size_t i = 0; status == MINFER_OK && i < minfer_input_count(model); i++) {
        const minfer_value *in = minfer_input_info(model, i);
        const size_t bytes = minfer_value_bytes(in);
        status = minfer_bind(session, minfer_value_name(in), minfer_value_dtype(in),
                             minfer_value_dims(in), (size_t)minfer_value_rank(in),
                             test_alloc(bytes, 1), bytes);
    }
    if (status == MINFER_OK)
        status = minfer_run(session);
    minfer_session_free(session);
    minfer_close(model);
    return status;
}

TEST(a_path_that_is_no_file_is_named) {
    assert_error(open_and_run(temporary_path("absent.onnx")), "absent.onnx", "No such file");
    assert_error(open_and_run(temporary_path(".")), "a folder");
    ck_assert_int_eq(mkfifo(temporary_path("pipe"), S_IRWXU), 0);
    assert_error(open_and_run(temporary_path("pipe")), "not a regular file");
    write_file(temporary_path("empty.onnx"), "", 0);
    assert_error(open_and_run(temporary_path("empty.onnx")), "empty");
}

static const char *const refused_files[][6] = {
    {"truncated_download", "truncated"},
    {"empty_file", "is empty"},
    {"git_lfs_pointer", "Git LFS pointer", "git lfs pull"},
    {"html_error_page", "HTML page"},
    {"pytorch_checkpoint", "PyTorch checkpoint", "export"},
    {"safetensors_weights", "safetensors format", "export"},
    {"tensor_not_model", "not an ONNX model"},
    {"external_data_missing", "not_copied.onnx.data", "stem.weight"},
    {"external_data_truncated", "external_data_truncated.bin", "stem.weight", "1728", "1000"},
    {"subfolder/external_data_outside", "../outside_weights.bin", "leaves the model's folder"},
    {"unknown_ops", "WarpFeatures (com.example)", "Relu (com.example)",
     "SoftPool (org.example.vision)"},
    {"cycle", "a cycle", "feedback"},
    {"dangling_input", "stem.bais", "shift"},
    {"output_never_produced", "'scores'"},
    {"initializer_too_short", "stem.weight", "1728", "1000"},
    {"conv_channel_mismatch", "stem (Conv", "3", "4"},
    {"huge_input_shape", "'image'", "too large"},
    {"huge_intermediate", "blow_up", "too large"},
    {"deep_subgraph_nesting", "nest too deeply", "64"},
};

static void restore_address_space(void *limit) {
    setrlimit(RLIMIT_AS, limit);
}

/* A refusal must not depend on memory that is reserved and never touched. The sanitizer's own
 * reservations are far over any such cap. */
static void cap_address_space(void) {
    struct rlimit *old = test_alloc(1, sizeof *old);
    ck_assert_int_eq(getrlimit(RLIMIT_AS, old), 0);
    at_test_end(restore_address_space, old);
    const struct rlimit cap = {mf_min(mf_limit_size(old->rlim_cur), mf_limit_size(4ULL << 30)),
                               old->rlim_max};
    ck_assert(MF_SANITIZED || setrlimit(RLIMIT_AS, &cap) == 0);
}

TEST_EACH(files_that_users_pass_by_mistake_are_refused, MF_COUNT_OF(refused_files)) {
    const char *path = data_path(text("cases/refused/%s.onnx", refused_files[_i][0]));
    if (!path)
        return;
    cap_address_space();
    assert_error_has(open_and_run(path), &refused_files[_i][1]);
}
