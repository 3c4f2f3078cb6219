/* `minfer check`: runs folders in the layout of ONNX's backend tests. */
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "files.h"
#include "json.h"
#include "model.h"
#include "report.h"
#include "tolerance.h"

typedef struct checker {
    const arguments *call;
    tolerance allowed;
    size_t passed, failed;
} checker;

/* Keeps the paths whose name is the prefix, a number and the suffix. */
static bool list_numbered(const char *folder, const char *prefix, const char *suffix,
                          text_list *found) {
    text_list all = {0};
    bool ok = list_folder(folder, &all);
    for (size_t i = 0; i < all.count; i++) {
        const char *name = file_name(all.items[i]);
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        const char *number = name + strlen(prefix);
        size_t digits = strspn(number, "0123456789");
        if (digits > 0 && strcmp(number + digits, suffix) == 0)
            list_add(found, format_text("%s", all.items[i]));
    }
    list_free(&all);
    return ok;
}

static bool list_tensors(const char *data_set, const char *role, size_t needed, text_list *found) {
    char *prefix = format_text("%s_", role);
    bool ok = list_numbered(data_set, prefix, ".pb", found);
    free(prefix);
    return ok && (found->count == needed ||
                  FAIL("the model has %zu %s%s, but there are %zu %s_N.pb files", needed, role,
                       plural(needed), found->count, role));
}

static bool read_value(const char *path, const minfer_value *like, minfer_value **value) {
    char *bytes;
    size_t size;
    if (!read_file(path, &bytes, &size))
        return false;
    bool ok = succeeded(minfer_value_parse(bytes, size, like, value));
    free(bytes);
    return ok || FAIL_IN(file_name(path));
}

static bool check_output(const checker *state, const open_model *opened, size_t index,
                         const char *path) {
    const minfer_value *info = minfer_output_info(opened->model, index);
    minfer_value *expected = NULL;
    bool ok = read_value(path, info, &expected) &&
              (values_match(minfer_output(opened->session, index), expected, state->allowed) ||
               FAIL("output '%s': %s", minfer_value_name(info), failure()));
    minfer_value_free(expected);
    return ok;
}

/* The n-th file is for the n-th input or output, as in ONNX's runner. An initializer's file may
 * stand anywhere, so where there are any, a file's own name for its tensor comes first. */
static bool run_data_set(const checker *state, const open_model *opened, const char *data_set,
                         bool overrides) {
    size_t input_count = minfer_input_count(opened->model);
    minfer_value **inputs = allocate(input_count, sizeof(minfer_value *));
    text_list input_paths = {0}, output_paths = {0};
    bool ok = list_tensors(data_set, "input", input_count, &input_paths) &&
              list_tensors(data_set, "output", minfer_output_count(opened->model), &output_paths);
    for (size_t i = 0; ok && i < input_paths.count; i++) {
        const minfer_value *info = minfer_input_info(opened->model, i);
        ok = read_value(input_paths.items[i], info, &inputs[i]);
        const char *name = minfer_value_name(inputs[i]);
        if (!overrides || find_value(opened->model, minfer_input_info, name) == SIZE_MAX)
            name = minfer_value_name(info);
        ok = ok && succeeded(minfer_bind_value(opened->session, name, inputs[i]));
    }
    ok = ok && succeeded(minfer_run(opened->session));
    for (size_t i = 0; ok && i < output_paths.count; i++)
        ok = check_output(state, opened, i, output_paths.items[i]);

    for (size_t i = 0; i < input_count; i++)
        minfer_value_free(inputs[i]);
    free(inputs);
    list_free(&input_paths);
    list_free(&output_paths);
    return ok || FAIL_IN(file_name(data_set));
}

/* A data set with more files than the model has inputs overrides initializers: those that its files
 * name, or else the first ones. */
static void list_overridden(const minfer_model *model, const char *data_set, text_list *names) {
    text_list paths = {0};
    list_numbered(data_set, "input_", ".pb", &paths); /* running it reports a failure */
    const size_t inputs = minfer_input_count(model);
    for (size_t i = 0; paths.count > inputs && i < paths.count; i++) {
        minfer_value *value = NULL;
        if (read_value(paths.items[i], NULL, &value) &&
            find_value(model, minfer_overridable_info, minfer_value_name(value)) != SIZE_MAX)
            list_add(names, format_text("%s", minfer_value_name(value)));
        minfer_value_free(value);
    }
    const bool named = names->count > 0;
    for (size_t i = 0; !named && inputs + i < paths.count && i < minfer_overridable_count(model);
         i++)
        list_add(names, format_text("%s", minfer_value_name(minfer_overridable_info(model, i))));
    list_free(&paths);
}

static bool check_data_set(const checker *state, const open_model *opened, const char *data_set) {
    text_list names = {0};
    list_overridden(opened->model, data_set, &names);
    if (names.count == 0)
        return run_data_set(state, opened, data_set, false);
    open_model own;
    const bool ok = model_open_overriding(opened->path, state->call, &names, &own) &&
                    run_data_set(state, &own, data_set, true);
    model_close(&own);
    list_free(&names);
    return ok;
}

static void count_result(checker *state, const char *folder, bool ok) {
    state->passed += ok;
    state->failed += !ok;
    if (has_flag(state->call, "json")) {
        cJSON *object = cJSON_CreateObject();
        json_add_text(object, "test", folder);
        cJSON_AddBoolToObject(object, "ok", ok);
        if (!ok)
            json_add_text(object, "error", failure());
        json_print(object);
    } else if (!ok) {
        print(STYLE_BAD, "FAIL");
        print_line(" %s: %s", folder, failure());
    } else if (has_flag(state->call, "verbose")) {
        print(STYLE_GOOD, "ok");
        print_line("   %s", folder);
    }
    fflush(stdout);
}

/* False if the folder is no test: it has neither a model nor a data set. */
static bool check_folder(checker *state, const char *folder) {
    char *path = join_path(folder, "model.onnx");
    text_list data_sets = {0};
    list_numbered(folder, "test_data_set_", "", &data_sets); /* the walk reports a failure */
    bool is_test = is_file(path) || data_sets.count > 0;
    if (is_test) {
        open_model opened;
        bool ok = model_open(path, state->call, &opened) &&
                  (data_sets.count > 0 || FAIL("there is no test_data_set_N folder"));
        for (size_t i = 0; ok && i < data_sets.count; i++)
            ok = check_data_set(state, &opened, data_sets.items[i]);
        model_close(&opened);
        count_result(state, folder, ok);
    }
    list_free(&data_sets);
    free(path);
    return is_test;
}

static void check_tree(checker *state, char *root) {
    tree_walk walk = walk_start(root);
    for (walk_entry entry; walk_next(&walk, &entry);) {
        if (entry.error)
            count_result(state, entry.path, FAIL("%s", strerror(entry.error)));
        else if (entry.is_folder && check_folder(state, entry.path))
            walk_skip(&walk);
        else if (!entry.is_folder && entry.is_root)
            count_result(state, entry.path, FAIL("not a folder; pass the one with model.onnx"));
    }
}

static int check(const arguments *call) {
    if (call->operand_count == 0)
        wrong_call("check needs a folder");
    minfer_options_free(model_options(call)); /* a wrong one exits, even if no test is found */
    checker state = {.call = call,
                     .allowed = {.relative = flag_number(call, "rtol", 0, 1e30, 1e-3),
                                 .absolute = flag_number(call, "atol", 0, 1e30, 1e-7)}};
    for (size_t i = 0; i < call->operand_count; i++)
        check_tree(&state, call->operands[i]);

    if (state.passed + state.failed == 0)
        note("no test was found: a test is a folder with model.onnx and test_data_set_0");
    if (has_flag(call, "json")) {
        cJSON *totals = cJSON_CreateObject();
        json_add_count(totals, "passed", state.passed);
        json_add_count(totals, "failed", state.failed);
        json_print(totals);
    } else {
        print_line("%zu passed, %zu failed", state.passed, state.failed);
    }
    return state.passed > 0 && state.failed == 0 ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}

static const flag check_flags[] = {
    {"rtol", "R", "relative tolerance (default: 1e-3)"},
    {"atol", "A", "absolute tolerance (default: 1e-7)"},
    {"verbose", NULL, "also list the tests that pass"},
    {0},
};

const command check_command = {
    .name = "check",
    .usage = "minfer check DIR...",
    .summary = "run folders in ONNX's backend-test layout",
    .description =
        "Finds every folder that holds model.onnx and test_data_set_N, runs its data sets in\n"
        "order on one session, and compares the outputs with output_N.pb.",
    .examples = "  minfer check onnx/backend/test/data/node\n"
                "  minfer check my_export --atol 1e-4 --isa generic\n",
    .groups = {{"Checking", check_flags}, {"Running the model", model_flags}},
    .run = check,
};
