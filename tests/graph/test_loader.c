/* The forms in which exporters write valid models. */
#include "tests/support/model.h"

static test_model *with_input(const char *shape) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, shape);
    feed(m, "x", "2", VALUES(1, -2));
    return m;
}

static const char *const dynamic_shapes[] = {"-1", "0", "?", "N", "*"};

TEST_EACH(a_dynamic_dimension_has_many_spellings, MF_COUNT_OF(dynamic_shapes)) {
    test_model *m = with_input(dynamic_shapes[_i]);
    node(m, "y = Neg(x)");
    output(m, "y");
    expect(m, "y", "2", VALUES(-1, 2));
    feed(m, "x", "3", ALL(1));
    expect(m, "y", "3", ALL(-1));
}

TEST(nodes_may_come_in_any_order) {
    test_model *m = with_input("2");
    test_model *branch = subgraph(m, "branch");
    node(branch, "outer = Neg(inner)");
    node(branch, "inner = Add(b, a)");
    output(branch, "outer");
    node(m, "y = If(flag) then_branch=$branch else_branch=$branch");
    node(m, "b = Mul(a, a)");
    node(m, "a = Add(x, ten)");
    node(m, "ten = Constant() value_float=10.0");
    input(m, "flag", MINFER_BOOL, "");
    output(m, "y");
    expect(m, "y", "2", VALUES(-132, -72));
}

TEST(stale_declarations_unused_domains_and_new_fields_are_ignored) {
    test_model *m = with_input("2");
    import_opset(m, "ai.onnx.ml", 3);
    import_opset(m, "com.example", 99);
    node(m, "y = Neg(x)");
    typed_output(m, "y", MINFER_FLOAT32, "7x7");
    put_message(graph_fields(m), 13, entry_message("y", "not a type"));
    put_int(graph_fields(m), 1000, 5);
    node(function(m, "y = com.example.Unused(x)"), "y = Unknown(x)");
    expect(m, "y", "2", VALUES(-1, 2));
    message file = model_bytes(m);
    put_int(&file, 1, 99);
    minfer_model *newer;
    assert_ok(minfer_open_memory(file.bytes, file.size, NULL, &newer));
    minfer_close(newer);
}

TEST(an_input_with_an_initializer_is_a_weight) {
    test_model *m = with_input("2");
    input(m, "w", MINFER_FLOAT32, "2");
    weight(m, "w", MINFER_FLOAT32, "2", ALL(1));
    weight(m, "w", MINFER_FLOAT32, "2", ALL(5));
    node(m, "y = Add(x, w)");
    output(m, "y");
    ck_assert_uint_eq(minfer_input_count(opened_model(m)), 1);
    expect(m, "y", "2", VALUES(6, 3));
}

TEST(an_initializer_is_overridden_on_request) {
    test_model *m = new_model(17);
    input(m, "w", MINFER_FLOAT32, "?");
    weight(m, "w", MINFER_FLOAT32, "2000", ALL(1)); /* large enough to be left in the file */
    weight(m, "unlisted", MINFER_FLOAT32, "", ALL(3));
    node(m, "y = ReduceSum(w)");
    output(m, "y");
    const float given[] = {4, 5};
    assert_error(minfer_bind(opened_session(m), "w", MINFER_FLOAT32, (int64_t[]){2}, 1, given, 8),
                 "'w'", "`override`");
    ck_assert_uint_eq(minfer_overridable_count(opened_model(m)), 1);
    ck_assert_int_eq(minfer_value_dims(minfer_overridable_info(opened_model(m), 0))[0], -1);

    option(m, "override", "w");
    minfer_session *session = opened_session(m);
    ck_assert_str_eq(minfer_value_name(minfer_input_info(opened_model(m), 0)), "w");
    for (int run = 0; run < 3; run++) {
        if (run == 1)
            assert_ok(minfer_bind(session, "w", MINFER_FLOAT32, (int64_t[]){2}, 1, given, 8));
        if (run == 2)
            assert_ok(minfer_unbind(session, "w"));
        assert_ok(minfer_run(session));
        ck_assert_float_eq(*(const float *)minfer_value_data(minfer_output(session, 0)),
                           run == 1 ? 9 : 2000);
    }
    option(m, "override", "unlisted");
    assert_error(try_open(m), "no input 'unlisted' with an initializer");
}

TEST(a_model_describes_itself) {
    test_model *m = with_input("BATCH");
    metadata(m, "names", "cat");
    node(m, "a = Neg(x)");
    node(m, "b = ai.onnx.Neg(a)");
    node(m, "y = Abs(b)");
    output(m, "y");
    option(m, "keep", "a");
    option(m, "keep", "y");
    const minfer_model *model = opened_model(m);
    ck_assert_str_eq(minfer_metadata(model, "names"), "cat");
    ck_assert_int_eq(minfer_opset(model), 17);
    ck_assert_uint_eq(minfer_operator_count(model), 2);
    ck_assert_str_eq(minfer_operator_name(model, 0), "Neg");
    ck_assert_uint_eq(minfer_operator_uses(model, 0), 2);
    ck_assert_str_eq(minfer_value_dim_name(minfer_input_info(model, 0), 0), "BATCH");
    ck_assert_uint_eq(minfer_output_count(model), 2);
    expect(m, "a", "2", VALUES(-1, 2));
    option(m, "keep", "absent");
    expect_error(m, "no tensor 'absent'");
}

TEST(the_tensors_that_depend_on_inputs_are_listed_in_order) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2");
    weight(m, "w", MINFER_FLOAT32, "2", VALUES(1, 2));
    node(m, "y, z = Split(sum)");
    node(m, "sum = Add(x, folded)");
    node(m, "folded = Neg(w)");
    output(m, "y");
    const minfer_model *model = opened_model(m);
    ck_assert_uint_eq(minfer_tensor_count(model), 3);
    ck_assert_str_eq(minfer_tensor_name(model, 0), "sum");
    ck_assert_str_eq(minfer_tensor_operator(model, 0), "Add");
    ck_assert_str_eq(minfer_tensor_name(model, 2), "z");
    ck_assert_str_eq(minfer_tensor_node(model, 2), minfer_tensor_node(model, 1));
    ck_assert_ptr_null(minfer_tensor_name(model, 3));
    ck_assert_uint_eq(minfer_tensor_count(NULL), 0);
}

TEST(constants_have_many_forms) {
    test_model *m = new_model(17);
    weight(m, "w", MINFER_INT8, "2", VALUES(-1, 1));
    node(m, "a = Constant() value=$w");
    node(m, "b = Constant() value_int=7");
    node(m, "c = Constant() value_ints=[1,2]");
    node(m, "d = Constant() value_floats=[0.5]");
    output(m, "a, b, c, d");
    expect(m, "a", "2", VALUES(-1, 1));
    expect(m, "b", "", ALL(7));
    expect(m, "c", "2", VALUES(1, 2));
    expect(m, "d", "1", ALL(0.5));
}

static test_model *giving(unsigned field, message tensor) {
    test_model *m = new_model(21);
    put_message(graph_fields(m), field, tensor);
    output(m, "w");
    return m;
}

static const struct {
    minfer_dtype dtype;
    unsigned field;
    int64_t entries[2];
    const char *shape;
    double values[3];
} typed_fields[] = {
    {MINFER_INT8, 5, {-3, 4}, "2", {-3, 4}},
    {MINFER_INT32, 5, {-70000, 4}, "2", {-70000, 4}},
    {MINFER_BOOL, 5, {0, 2}, "2", {0, 1}},
    {MINFER_FLOAT16, 5, {0x3c00, 0xc000}, "2", {1, -2}},
    {MINFER_INT4, 5, {0xf1, 0x07}, "3", {1, -1, 7}},
    {MINFER_INT64, 7, {-5000000000, 1}, "2", {-5e9, 1}},
    {MINFER_UINT32, 11, {4000000000, 1}, "2", {4e9, 1}},
};

TEST_EACH(elements_may_lie_in_typed_fields, MF_COUNT_OF(typed_fields)) {
    const char *shape = typed_fields[_i].shape;
    message w = tensor_header("w", typed_fields[_i].dtype, shape);
    for (size_t i = 0; i < 2; i++)
        put_int(&w, typed_fields[_i].field, typed_fields[_i].entries[i]);
    expect(giving(5, w), "w", shape, NUMBERS(typed_fields[_i].values, (size_t)(shape[0] - '0')));
}

TEST(floats_may_be_packed_in_one_piece_or_several) {
    const float *numbers = random_floats(2000, -1, 1);
    message whole = tensor_header("w", MINFER_FLOAT32, "2000");
    message pieces = tensor_header("w", MINFER_FLOAT32, "2000");
    put_bytes(&whole, 4, numbers, 2000 * sizeof(float));
    put_bytes(&pieces, 4, numbers, 1999 * sizeof(float));
    put_float(&pieces, 4, numbers[1999]);
    expect(giving(5, whole), "w", "2000", RAW(numbers));
    expect(giving(5, pieces), "w", "2000", RAW(numbers));
}

static test_model *sparse(int64_t rows, const char *index_shape, test_data indices) {
    message tensor = wrap(1, tensor_message("w", MINFER_FLOAT32, "2", VALUES(5, 6)));
    put_message(&tensor, 2, tensor_message("", MINFER_INT64, index_shape, indices));
    put_int(&tensor, 3, rows);
    put_int(&tensor, 3, 2);
    return giving(15, tensor);
}

TEST(sparse_initializers_become_dense) {
    expect(sparse(2, "2", VALUES(1, 2)), "w", "2x2", VALUES(0, 5, 6, 0));
    expect(sparse(2, "2x2", VALUES(0, 0, 1, 1)), "w", "2x2", VALUES(5, 0, 0, 6));
    expect_error(sparse(2, "2", VALUES(1, 4)), "'w'", "index 4 is outside");
    expect_error(sparse(2, "3", ALL(0)), "do not fit 2 values");
    expect_error(sparse(1000000000, "2", ALL(0)), "too large",
                 sizeof(size_t) < 8 ? "1 GiB" : "2 GiB");
}

TEST(functions_take_attributes_defaults_and_absent_inputs) {
    test_model *m = with_input("2");
    test_model *leak = function(m, "y = local.Leak(x, most) slope=0.5");
    node(leak, "t = LeakyRelu(x) alpha=@slope");
    node(leak, "y = Clip(t, , most)");
    test_model *outer = function(m, "y, same = local.Outer(same)");
    node(outer, "y = local.Leak(same) slope=@given");
    node(m, "a = local.Leak(x, 0.5) slope=2.0");
    node(m, "b, c = local.Outer(x)");
    node(m, "d = local.Outer(x) given=3.0");
    output(m, "a, b, c, d");
    expect(m, "a", "2", VALUES(0.5, -4));
    expect(m, "b", "2", VALUES(1, -1));
    expect(m, "c", "2", VALUES(1, -2));
    expect(m, "d", "2", VALUES(1, -6));
}

TEST(a_subgraph_that_is_passed_to_a_function_reads_the_callers_names) {
    test_model *m = with_input("2");
    input(m, "flag", MINFER_BOOL, "");
    test_model *branch = subgraph(m, "branch");
    node(branch, "negated = Neg(x)");
    output(branch, "negated");
    node(function(m, "y = local.Choose(x)"), "y = If(x) then_branch=@it else_branch=@it");
    node(m, "y = local.Choose(flag) it=$branch");
    output(m, "y");
    expect(m, "y", "2", VALUES(-1, 2));
}

TEST(a_function_has_its_own_opset_and_names_its_call_in_errors) {
    test_model *m = with_input("2");
    test_model *old = function(m, "y = local.Old(x)");
    import_opset(old, "", 11);
    node(old, "lift: y = Unsqueeze(x) axes=[1]");
    node(m, "call: y = local.Old(x)");
    output(m, "y");
    expect(m, "y", "2x1", VALUES(1, -2));
    node(m, "z = local.Old(x, x)");
    expect_error(m, "the call has 2 inputs");
}

static minfer_status parse_like(const char *shape, message bytes, minfer_value **value) {
    test_model *m = new_model(18);
    input(m, "x", MINFER_FLOAT32, shape);
    output(m, "x");
    return minfer_value_parse(bytes.bytes, bytes.size, minfer_input_info(opened_model(m), 0),
                              value);
}

TEST(pb_files_hold_tensors_sequences_and_optionals) {
    const message tensor = tensor_message("t", MINFER_FLOAT32, "2", VALUES(3, 4));
    message sequence = wrap(3, tensor);
    put_message(&sequence, 3, tensor);
    minfer_value *value;
    assert_ok(parse_like("2", tensor_message("t", MINFER_INT4, "3", VALUES(1, -1, 2)), &value));
    ck_assert_str_eq(minfer_value_name(value), "t");
    ck_assert_mem_eq(minfer_value_data(value), "\xf1\x02", 2);
    minfer_value_free(value);
    assert_ok(parse_like("optional sequence 2", wrap(5, sequence), &value));
    ck_assert_uint_eq(minfer_value_item_count(value), 2);
    assert_close("item", minfer_value_data(minfer_value_item(value, 1)), (float[]){3, 4}, 2, 0, 0);
    minfer_value_free(value);
    assert_ok(parse_like("optional 2", (message){0}, &value));
    ck_assert_int_eq(minfer_value_kind(value), MINFER_NONE);
    minfer_value_free(value);

    put_message(&sequence, 3, tensor_message("", MINFER_INT8, "", ALL(0)));
    assert_error(parse_like("sequence 2", sequence, &value), "mixes float32 and int8");
    assert_error(parse_like("sequence 2", wrap(5, sequence), &value), "dense tensors");
    assert_error(parse_like("2", (message){0}, &value), "empty");
    ck_assert_ptr_null(value);
}
