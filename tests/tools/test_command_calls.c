/* Wrong calls, files that are no model, and the help. */
#include "tests/tools/program.h"

static const struct {
    const char *line, *cause;
} wrong_calls[] = {
    {"minfer", "pass a model and an image"},
    {"minfer m.onnx a.jpg --colour", "unknown flag --colour (see"},
    {"minfer m.onnx a.jpg -x", "unknown flag -x (see"},
    {"minfer m.onnx a.jpg --lables=l.txt", "unknown flag --lables; did you mean --labels?"},
    {"minfer m.onnx a.jpg --crop_fraction 1", "did you mean --crop-fraction?"},
    {"minfer m.onnx a.jpg --thre 1", "did you mean --threads or --threshold?"},
    {"minfer info m.onnx -threads 1", "unknown flag -threads; did you mean --threads?"},
    {"minfer --num_threads 1 info m.onnx", "did you mean --threads?"},
    {"minfer info m.onnx --JSON", "did you mean --json?"},
    {"minfer info m.onnx --lables l.txt", "unknown flag --lables (see"},
    {"minfer bench --layuot nhwc --op conv", "did you mean --layout?"},
    {"minfer bnech m.onnx --runs 1", "did you mean `minfer bench`?"},
    {"minfer benchmark m.onnx", "did you mean `minfer bench`?"},
    {"minfer m.onnx a.jpg --top", "--top needs a value"},
    {"minfer m.onnx a.jpg --top 0", "--top must be a whole number from 1, not '0'"},
    {"minfer m.onnx a.jpg --mean 1,2", "--mean must be one number or three"},
    {"minfer m.onnx a.jpg --crop-fraction 2", "--crop-fraction must be"},
    {"minfer m.onnx a.jpg --bgr --rgb", "exclude each other"},
    {"minfer m.onnx a.jpg --json=yes", "--json takes no value"},
    {"minfer m.onnx a.jpg --threads many", "--threads"},
    {"minfer info", "info needs a model"},
    {"minfer info m.onnx other.onnx", "one model"},
    {"minfer info m.onnx --top 3", "--top does not apply"},
    {"minfer run m.onnx --isa z80", "z80"},
    {"minfer bench m.onnx --runs -1", "--runs takes a whole number"},
    {"minfer compare m.onnx", "needs two models"},
    {"minfer compare a.onnx b.onnx --tolerance -1", "--tolerance takes a number"},
    {"minfer check", "needs a folder"},
    {"minfer check . --precision f8", "f8"},
};

TEST_EACH(a_wrong_call_exits_with_2, MF_COUNT_OF(wrong_calls)) {
    assert_refused(wrong_calls[_i].line, 2, wrong_calls[_i].cause);
}

static const char *const model_calls[] = {"minfer %s a.jpg", "minfer info %s", "minfer run %s",
                                          "minfer bench %s"};

TEST_EACH(a_file_that_is_no_model_exits_with_1, MF_COUNT_OF(model_calls)) {
    test_model *model = new_model(17);
    import_opset(model, "org.example", 1);
    weight(model, "w", MINFER_FLOAT32, "100", RANDOM);
    node(model, "a = org.example.Warp(w)");
    node(model, "y = org.example.Weave(a)");
    output(model, "y");
    message file = model_bytes(model);
    save("unknown.onnx", file);
    file.size /= 2;
    save("half.onnx", file);
    save_text("page.onnx", "<!DOCTYPE html><html></html>");
    assert_refused(text(model_calls[_i], "gone.onnx"), 1, "gone.onnx", "No such file");
    assert_refused(text(model_calls[_i], "half.onnx"), 1, "half.onnx", "truncated");
    assert_refused(text(model_calls[_i], "page.onnx"), 1, "page.onnx", "HTML");
    assert_refused(text(model_calls[_i], "unknown.onnx"), 1, "Warp", "Weave");
}

TEST(a_folder_stands_for_its_model) {
    test_model *model = new_model(17);
    node(model, "y = Neg(1)");
    output(model, "y");
    save_text("hub/config.json", "{}");
    assert_refused("minfer info hub", 1, "hub is a folder with no .onnx file");
    save_model(model, "hub/onnx/small.onnx");
    assert_has(succeed("minfer info hub").out, "hub/onnx/small.onnx");
    save_model(model, "hub/large.onnx");
    assert_refused("minfer info hub", 1, "2 models", "hub/large.onnx");
    save_model(model, "hub/onnx/model.onnx");
    assert_has(succeed("minfer info hub/").out, "hub/onnx/model.onnx");
}

TEST(a_model_may_have_nearly_a_command_s_name) {
    succeed("cp \"$SOURCE/models/classifier.onnx\" infos && minfer infos");
    assert_refused("minfer bench.onnx", 1, "No such file");
}

TEST(the_help_shows_flags_in_groups) {
    assert_has(succeed("minfer --help").out, "\nPreprocessing:\n  --bgr", "\nGeneral:\n  --json");
}

TEST(help_is_a_command_too) {
    ck_assert_str_eq(succeed("minfer help run").out, succeed("minfer run -h").out);
}

TEST(the_version_is_the_library_s) {
    ck_assert_str_eq(succeed("minfer --version").out, text("minfer %s\n", minfer_version()));
}

static const char *const commands[] = {"",        "info", "run", "bench", "bench --op matmul",
                                       "compare", "check"};

TEST_EACH(the_help_has_examples_and_the_man_page_has_its_flags, MF_COUNT_OF(commands)) {
    const char *help = succeed(text("minfer %s --help", commands[_i])).out;
    assert_has(help, text("Examples:\n  minfer %s", commands[_i]));
    const char *manual = succeed("tr -d '\\\\' <\"$SOURCE/tools/cli/minfer.1\"").out;
    for (const char *at = help; (at = strstr(at, "\n  --")); at += 3)
        assert_has(manual, text("%.*s", (int)strcspn(at + 3, " "), at + 3));
}
