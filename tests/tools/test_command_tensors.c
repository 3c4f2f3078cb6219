/* `minfer run` and `minfer check`. */
#include "tests/tools/program.h"

static void assert_npy(const char *path, const char *header, const void *elements, size_t bytes) {
    const message file = load(path);
    ck_assert_uint_eq(file.size, 128 + bytes);
    ck_assert_mem_eq(file.bytes, "\x93NUMPY\1\0\x76\0", 10);
    assert_has(text("%.118s", (char *)file.bytes + 10), header, " \n");
    ck_assert_mem_eq(file.bytes + 128, elements, bytes);
}

static const float numbers[] = {-1, 2, -3, 4, -5, 6};

static test_model *doubled_relu(void) {
    test_model *model = new_model(17);
    input(model, "x", MINFER_FLOAT32, "Nx3");
    node(model, "/inner/sum:0 = Add(x, x)");
    node(model, "y = Relu(/inner/sum:0)");
    output(model, "y");
    save_model(model, "m.onnx");
    save("x.npy", npy("<f4", "False", "2, 3", numbers, sizeof numbers));
    return model;
}

TEST(an_optional_input_may_be_left_out) {
    test_model *model = new_model(18);
    input(model, "x", MINFER_FLOAT32, "optional 2x3");
    node(model, "y = OptionalHasElement(x)");
    output(model, "y");
    save_model(model, "m.onnx");
    save("x.npy", npy("<f4", "False", "2, 3", numbers, sizeof numbers));
    assert_has(succeed("minfer run m.onnx").out, "y  bool []  0");
    assert_has(succeed("minfer run m.onnx --input x.npy").out, "y  bool []  1");
    assert_has(succeed("minfer info m.onnx").out, "optional float32 [2, 3]");
}

TEST(every_way_of_storing_a_tensor_gives_the_same_output) {
    doubled_relu();
    uint32_t swapped[6];
    memcpy(swapped, numbers, sizeof swapped);
    for (size_t i = 0; i < 6; i++)
        swapped[i] = __builtin_bswap32(swapped[i]);
    const message files[] = {load("x.npy"), npy(">f4", "False", "2, 3", swapped, 24),
                             npy("<f4", "True", "2, 3", (float[]){-1, 4, 2, -5, -3, 6}, 24),
                             npy("<f8", "False", "2, 3", (double[]){-1, 2, -3, 4, -5, 6}, 48),
                             tensor_message("other", MINFER_FLOAT32, "2x3", RAW(numbers))};
    for (size_t i = 0; i < MF_COUNT_OF(files); i++) {
        save("a=b", files[i]);
        assert_has(
            succeed(text("minfer run m.onnx --input %sa=b --output out/%zu", i ? "x=" : "", i)).out,
            "y  float32 [2, 3]  0, 4, 0, 8, 0, 12");
        assert_npy(text("out/%zu/y.npy", i),
                   "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
                   (float[]){0, 4, 0, 8, 0, 12}, 24);
    }
}

TEST(an_intermediate_tensor_is_saved_by_name) {
    doubled_relu();
    const cJSON *json = json_line(
        succeed("minfer run m.onnx --input x.npy --keep /inner/sum:0 --output out --json").out, 0);
    ck_assert_str_eq(text_at(json, "outputs.1.name"), "/inner/sum:0");
    ck_assert_double_eq(number_at(json, "outputs.1.min"), -10);
    assert_npy(text_at(json, "outputs.1.files.0"), "(2, 3)", (float[]){-2, 4, -6, 8, -10, 12}, 24);
    assert_refused("minfer run m.onnx --input x.npy --keep nothing", 1, "nothing");
}

TEST(output_names_stay_inside_the_folder_and_apart) {
    test_model *model = new_model(17);
    node(model, "../a = Identity(7)");
    node(model, "_._a = Identity([8,9])");
    node(model, "half = Cast(1.5) to=16");
    output(model, "../a, _._a, half");
    save_model(model, "m.onnx");
    assert_has(succeed("minfer run m.onnx --output out").err, "NumPy has no bfloat16");
    assert_npy("out/_._a.npy", "'<i8', 'fortran_order': False, 'shape': ()", &(int64_t){7}, 8);
    assert_npy("out/_._a-2.npy", "(2,)", (int64_t[]){8, 9}, 16);
    assert_npy("out/half.npy", "<f4", &(float){1.5F}, 4);
}

TEST(each_bad_input_gets_one_line) {
    doubled_relu();
    save("wide.npy", npy("<f4", "False", "1, 6", numbers, 24));
    save("short.npy", npy("<f4", "False", "2, 3", numbers, 20));
    save("whole.npy", npy("<i4", "False", "2, 3", numbers, 24));
    save("words.npy", npy("<M8", "False", "2,", numbers, 24));
    save("huge.npy", npy("<f4", "False", "4294967296, 4294967296", numbers, 24));
    save_text("many.npz", "PK\3\4");
    assert_refused("minfer run m.onnx", 1, "missing --input", "'x' (float32 [N, 3])");
    assert_refused("minfer run m.onnx --input z=x.npy", 1, "no input 'z'", "'x'");
    assert_refused("minfer run m.onnx --input gone.npy", 1, "gone.npy", "No such file");
    assert_refused("minfer run m.onnx --input wide.npy", 1, "wide.npy", "'x'", "6");
    assert_refused("minfer run m.onnx --input short.npy", 1, "24 bytes needed but 20 present");
    assert_refused("minfer run m.onnx --input whole.npy", 1, "int32", "float32");
    assert_refused("minfer run m.onnx --input words.npy", 1, "<M8");
    assert_refused("minfer run m.onnx --input huge.npy", 1, "too large");
    assert_refused("minfer run m.onnx --input many.npz", 1, ".npz");
    assert_refused("cp x.npy y.npy; minfer run m.onnx --input y.npy --output .", 1, "is an input");
}

TEST(an_integer_is_narrowed_only_if_it_fits) {
    test_model *model = new_model(17);
    input(model, "x", MINFER_INT32, "1");
    node(model, "y = Neg(x)");
    output(model, "y");
    save_model(model, "m.onnx");
    save("small.npy", npy("<i8", "False", "1,", &(int64_t){5}, 8));
    save("large.npy", npy("<i8", "False", "1,", &(int64_t){1LL << 40}, 8));
    assert_has(succeed("minfer run m.onnx --input small.npy").out, "int32 [1]  -5");
    assert_refused("minfer run m.onnx --input large.npy", 1, "do not fit the int32 input");
}

TEST(a_file_appears_whole_or_not_at_all) {
    doubled_relu();
    save("big.npy", npy("<f4", "False", "4000, 3", test_alloc(12000, 4), 48000));
    save_text("out/y.npy", "earlier");
    assert_refused(SMALL_FILES "minfer run m.onnx --input big.npy --output out", 1,
                   "cannot write out/y.npy: File too large");
    ck_assert_str_eq(succeed("ls -A out; cat out/y.npy").out, "y.npy\nearlier");
}

TEST(a_full_disk_is_reported) {
    doubled_relu();
    assert_refused("minfer run m.onnx --input x.npy >/dev/full", 1, "No space left on device");
    assert_refused(
        "mkdir out; ln -s /dev/full out/y.npy; minfer run m.onnx --input x.npy --output out", 1,
        "cannot write out/y.npy: No space left on device");
}

TEST(a_replaced_file_keeps_its_permissions) {
    doubled_relu();
    const char *save_and_list = "minfer run m.onnx --input x.npy --output out >log; ls -l out";
    assert_has(succeed(text("umask 027; %s", save_and_list)).out, "-rw-r-----");
    assert_has(succeed(text("chmod 600 out/y.npy; %s", save_and_list)).out, "-rw-------");
    assert_has(succeed(text("chmod 664 out/y.npy; umask 077; %s", save_and_list)).out,
               "-rw-rw-r--");
}

TEST(a_link_to_a_file_stays_a_link) {
    doubled_relu();
    save_text("elsewhere.npy", "earlier");
    succeed("mkdir out; ln -s ../elsewhere.npy out/y.npy; minfer run m.onnx --input x.npy --output "
            "out");
    assert_npy("elsewhere.npy", "(2, 3)", (float[]){0, 4, 0, 8, 0, 12}, 24);
}

/* ---- check ---- */

static void save_case(const char *folder, int data_set, const char *shape, test_data expected) {
    save_model(doubled_relu(), text("%s/model.onnx", folder));
    save(text("%s/test_data_set_%d/input_0.pb", folder, data_set),
         tensor_message("x", MINFER_FLOAT32, "1x3", VALUES(-1, 1, 50)));
    save(text("%s/test_data_set_%d/output_0.pb", folder, data_set),
         tensor_message("y", MINFER_FLOAT32, shape, expected));
}

TEST(check_counts_tests_and_says_what_differs) {
    save_case("suite/good", 0, "1x3", VALUES(0, 2, 100.05));
    save_case("suite/deep/off", 0, "1x3", VALUES(0, 2, 100));
    save_case("suite/deep/off", 1, "1x3", VALUES(0, 2, 101));
    save_case("suite/flat", 0, "3", VALUES(0, 2, 100));
    save_case("suite/nan", 0, "1x3", VALUES(NAN, 2, 100));
    const outcome ran = shell("minfer check suite");
    ck_assert_int_eq(ran.status, 1);
    assert_has(ran.out, "suite/deep/off: test_data_set_1", "at [0, 2], is 100, expected 101",
               "is float32 [1, 3], expected float32 [3]", "\n1 passed, 3 failed\n");
    ck_assert_str_eq(succeed("minfer check suite/good suite/deep --rtol 0.01").out,
                     "2 passed, 0 failed\n");
    const char *lines = succeed("minfer check suite/deep --atol 1 --json").out;
    ck_assert(cJSON_IsTrue(json_at(json_line(lines, 0), "ok")));
    ck_assert_double_eq(number_at(json_line(lines, 1), "passed"), 1);
}

TEST(check_fails_when_there_is_nothing_to_compare) {
    assert_refused("mkdir empty; minfer check empty", 1, "no test was found");
    ck_assert_int_eq(shell("minfer check gone").status, 1);
    save_case("bare", 0, "1x3", VALUES(0, 2, 100));
    const outcome ran = shell("rm bare/*/output_0.pb; minfer check bare");
    ck_assert_int_eq(ran.status, 1);
    assert_has(ran.out, "0 output_N.pb", "0 passed, 1 failed");
}

TEST(a_file_for_an_initializer_overrides_it) {
    test_model *m = new_model(17);
    const char *const names[] = {"x", "scale", "shift"};
    for (size_t i = 0; i < 3; i++)
        input(m, names[i], MINFER_FLOAT32, "");
    weight(m, "scale", MINFER_FLOAT32, "", ALL(2));
    weight(m, "shift", MINFER_FLOAT32, "", ALL(1));
    node(m, "scaled = Mul(x, scale)");
    node(m, "y = Add(scaled, shift)");
    output(m, "y");
    save_model(m, "case/model.onnx");
    /* The name of the second file's tensor, if there is one, and the result. */
    const struct {
        const char *name;
        double y;
    } sets[] = {{"", 31}, {NULL, 7}, {"shift", 16}};
    for (size_t i = 0; i < MF_COUNT_OF(sets); i++) {
        const char *set = text("case/test_data_set_%zu", i);
        save(text("%s/input_0.pb", set), tensor_message("", MINFER_FLOAT32, "", ALL(3)));
        if (sets[i].name)
            save(text("%s/input_1.pb", set),
                 tensor_message(sets[i].name, MINFER_FLOAT32, "", ALL(10)));
        save(text("%s/output_0.pb", set), tensor_message("y", MINFER_FLOAT32, "", ALL(sets[i].y)));
    }
    ck_assert_str_eq(succeed("minfer check case").out, "1 passed, 0 failed\n");
    succeed("cd case/*2; minfer run ../model.onnx --input x=input_0.pb --input shift=input_1.pb "
            "--output ../../out");
    assert_npy("out/y.npy", "'shape': ()", &(float){16}, sizeof(float));
}

TEST(a_newer_opset_gets_a_note) {
    for (int beyond = 0; beyond <= 1; beyond++) {
        test_model *m = new_model(minfer_latest_opset() + beyond);
        input(m, "x", MINFER_FLOAT32, "2");
        node(m, "y = Relu(x)");
        output(m, "y");
        save_model(m, "model.onnx");
        const outcome ran = succeed("minfer info model.onnx --json");
        ck_assert_double_eq(number_at(json_line(ran.out, 0), "opset"),
                            minfer_latest_opset() + beyond);
        ck_assert_int_eq(strstr(ran.err, "newer than this minfer") != NULL, beyond);
    }
}

TEST(strings_are_read_and_saved_as_numpy_has_them) {
    test_model *model = new_model(20);
    input(model, "x", MINFER_STRING, "?");
    node(model, "y = StringConcat(x, x)");
    output(model, "y");
    save_model(model, "m.onnx");
    const message files[] = {
        npy("<U2", "False", "2,", (uint32_t[]){0x732B, 0, 0x1B, '"'}, 16),
        npy(">U2", "False", "2,", "\0\0\x73\x2B\0\0\0\0\0\0\0\x1B\0\0\0\"", 16),
        npy("|S3", "False", "2,", "猫\x1B\"", 6),
        tensor_message("x", MINFER_STRING, "2", STRINGS("猫", "\x1B\""))};
    for (size_t i = 0; i < MF_COUNT_OF(files); i++) {
        save("x", files[i]);
        assert_has(succeed("minfer run m.onnx --input x --output out").out,
                   "y  string [2]  \"猫猫\", \"\\u001b\\\"\\u001b\\\"\"");
        assert_npy("out/y.npy", "'<U4'", (uint32_t[]){0x732B, 0x732B, 0, 0, 0x1B, '"', 0x1B, '"'},
                   32);
    }
    save("x", npy("|S1", "False", "1,", "\xFF", 1));
    const cJSON *json =
        json_line(succeed("minfer run m.onnx --input x --output out --json").out, 0);
    ck_assert_str_eq(text_at(json, "outputs.0.first.0"), "\uFFFD\uFFFD");
    assert_npy("out/y.npy", "'|S2'", "\xFF\xFF", 2);
    succeed("minfer bench m.onnx --runs 2 && minfer info m.onnx");

    save("x", npy("|O", "False", "1,", "", 0));
    assert_refused("minfer run m.onnx --input x", 1, "astype(str)");
    save("x", npy("<U9", "False", "2,", "abcd", 4));
    assert_refused("minfer run m.onnx --input x", 1, "truncated");
    save("x", npy("<U1", "False", "1,", "abcd", 4));
    assert_refused("minfer run m.onnx --input x", 1, "not Unicode");

    save_model(model, "t/model.onnx");
    save("t/test_data_set_0/input_0.pb", files[3]);
    save("t/test_data_set_0/output_0.pb",
         tensor_message("y", MINFER_STRING, "2", STRINGS("猫猫", "b")));
    assert_has(shell("minfer check t").out, "1 of 2 values differ", "at [1]", "expected \"b\"");
}

static message map_message(const char *first, const char *second, float value) {
    message map = {0}, values = {0};
    put_int(&map, 2, MINFER_STRING);
    put_text(&map, 4, first);
    put_text(&map, 4, second);
    put_message(&values, 3, tensor_message("", MINFER_FLOAT32, "", ALL(value)));
    put_message(&values, 3, tensor_message("", MINFER_FLOAT32, "", ALL(1 - value)));
    put_message(&map, 5, values);
    return wrap(6, map);
}

TEST(maps_are_saved_with_their_keys_and_checked_in_any_order) {
    test_model *model = new_model(17);
    input(model, "x", MINFER_FLOAT32, "Nx2");
    node(model, "y = ai.onnx.ml.ZipMap(x) classlabels_strings=[b,a]");
    typed_output(model, "y", MINFER_FLOAT32, "sequence string keys");
    save_model(model, "t/model.onnx");
    save("t/test_data_set_0/input_0.pb",
         tensor_message("x", MINFER_FLOAT32, "1x2", VALUES(0.25, 0.75)));
    assert_has(
        succeed("minfer run t/model.onnx --input t/test_data_set_0/input_0.pb --output out").out,
        "y  float32 [1, 2] with string keys  0.25, 0.75  keys \"b\", \"a\"");
    assert_npy("out/y.keys.npy", "'<U1'", (uint32_t[]){'b', 'a'}, 8);
    save("t/test_data_set_0/output_0.pb", map_message("a", "b", 0.75F));
    succeed("minfer check t");
    save("t/test_data_set_0/output_0.pb", map_message("a", "b", 0.25F));
    assert_has(shell("minfer check t").out, "2 of 2 values differ");
    save("t/test_data_set_0/output_0.pb", map_message("a", "c", 0.75F));
    assert_has(shell("minfer check t").out, "lacks the key \"c\"");
}
