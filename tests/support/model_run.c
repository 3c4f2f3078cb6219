/* Opens and runs a test's model, and compares its outputs. */
#include "tests/support/model_parts.h"

#include <stdlib.h>

void option(test_model *model, const char *key, const char *value) {
    setting **end = &model->settings;
    while (*end)
        end = &(*end)->next;
    *end = test_alloc(1, sizeof **end);
    **end = (setting){NULL, text("%s", key), text("%s", value)};
    model->current = NULL;
}

void custom_operator(test_model *model, const minfer_operator *custom) {
    model->custom = custom;
    model->current = NULL;
}

void *feed(test_model *model, const char *name, const char *shape, test_data data) {
    mf_tensor *fed = &find_part(model, name)->fed;
    *fed = parse_shape(fed->dtype, shape);
    fed->data = make_elements(fed, data);
    model->has_run = false;
    return fed->data;
}

static void close_opening(void *object) {
    opening *opened = object;
    minfer_session_free(opened->session);
    minfer_close(opened->model);
    *opened = (opening){0};
}

static void set_all(minfer_options *options, const setting *settings) {
    for (; settings; settings = settings->next)
        assert_ok(minfer_options_set(options, settings->key, settings->value));
}

/* The bytes are wiped afterwards, since the model promises to keep no hold on them. */
static minfer_status open_with(const test_model *model, const setting *extra, opening **opened) {
    *opened = test_alloc(1, sizeof **opened);
    at_test_end(close_opening, *opened);
    minfer_options *options = minfer_options_new();
    set_all(options, model->settings);
    set_all(options, extra);
    if (model->custom)
        assert_ok(minfer_options_add_operator(options, model->custom));
    const message file = model_bytes(model);
    minfer_status status = minfer_open_memory(file.bytes, file.size, options, &(*opened)->model);
    memset(file.bytes, 0xff, file.size);
    minfer_options_free(options);
    if (status == MINFER_OK)
        status = minfer_session_new((*opened)->model, NULL, &(*opened)->session);
    else
        save_seed(model);
    return status;
}

static minfer_status bind_strings(minfer_session *session, const char *name, const mf_tensor *fed) {
    const char **texts = test_alloc(mf_count(fed), sizeof *texts);
    size_t *sizes = test_alloc(mf_count(fed), sizeof *sizes);
    for (size_t i = 0; i < mf_count(fed); i++) {
        texts[i] = ((const mf_string *)fed->data)[i].text;
        sizes[i] = ((const mf_string *)fed->data)[i].size;
    }
    return minfer_bind_strings(session, name, fed->dims, (size_t)fed->rank, texts, sizes);
}

static minfer_status run_on(test_model *model, const opening *opened) {
    for (size_t i = 0; i < minfer_input_count(opened->model); i++) {
        const char *name = minfer_value_name(minfer_input_info(opened->model, i));
        const part *given = find_part(model, name);
        const mf_tensor *fed = &given->fed;
        const char *shape = given->declared_shape;
        if (!fed->data && shape[strspn(shape, "0123456789x")] == '\0')
            feed(model, name, shape, mf_dtype_in(fed->dtype, MF_FLOATS) ? RANDOM : RANDOM_IN(0, 1));
        if (fed->data && fed->dtype == MINFER_STRING)
            MF_TRY(bind_strings(opened->session, name, fed));
        else if (fed->data)
            MF_TRY(minfer_bind(opened->session, name, fed->dtype, fed->dims, (size_t)fed->rank,
                               fed->data, public_bytes(fed)));
    }
    save_seed(model);
    return minfer_run(opened->session);
}

minfer_status try_open(test_model *model) {
    if (model->current)
        return MINFER_OK;
    opening *opened;
    MF_TRY(open_with(model, NULL, &opened));
    model->current = opened;
    model->has_run = false;
    return MINFER_OK;
}

minfer_status try_run(test_model *model) {
    MF_TRY(try_open(model));
    const minfer_status status = run_on(model, model->current);
    model->has_run = status == MINFER_OK;
    return status;
}

minfer_model *opened_model(test_model *model) {
    assert_ok(try_open(model));
    return model->current->model;
}

minfer_session *opened_session(test_model *model) {
    assert_ok(try_open(model));
    return model->current->session;
}

static const opening *finished_run(test_model *model) {
    if (!model->current || !model->has_run)
        assert_ok(try_run(model));
    return model->current;
}

static opening *run_with(test_model *model, const setting *extra) {
    opening *opened;
    assert_ok(open_with(model, extra, &opened));
    assert_ok(run_on(model, opened));
    return opened;
}

const minfer_value *result(test_model *model, const char *name) {
    const opening *opened = finished_run(model);
    for (size_t i = 0; i < minfer_output_count(opened->model); i++) {
        if (strcmp(minfer_value_name(minfer_output_info(opened->model, i)), name) == 0) {
            const minfer_value *value = minfer_output(opened->session, i);
            note_computed(minfer_value_data(value));
            return value;
        }
    }
    ck_abort_msg("the model has no output '%s'", name);
    abort();
}

static mf_tensor tensor_of(const minfer_value *value) {
    ck_assert_msg(value && minfer_value_kind(value) == MINFER_TENSOR, "the result is no tensor");
    mf_tensor tensor = {.dtype = minfer_value_dtype(value),
                        .rank = minfer_value_rank(value),
                        .data = (void *)minfer_value_data(value)};
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.dims[axis] = minfer_value_dims(value)[axis];
    if (tensor.dtype == MINFER_STRING) {
        mf_string *strings = tensor.data = test_alloc(mf_count(&tensor), sizeof *strings);
        for (size_t i = 0; i < mf_count(&tensor); i++)
            strings[i].text = minfer_value_string(value, i, &strings[i].size);
    }
    return tensor;
}

const double *result_numbers(test_model *model, const char *name) {
    const mf_tensor tensor = tensor_of(result(model, name));
    const double *numbers = make_numbers(&tensor, RAW(tensor.data));
    note_computed(numbers);
    return numbers;
}

static void assert_same_shape(const char *what, const mf_tensor *actual, const mf_tensor *wanted) {
    ck_assert_msg(mf_same_shape(actual, wanted), "%s has the shape %s, and should have %s", what,
                  mf_shape_text(actual).text, mf_shape_text(wanted).text);
}

static void assert_same_bits(const char *what, const mf_tensor *actual, const void *wanted) {
    const mf_string *these = actual->data, *those = wanted;
    for (size_t i = 0; actual->dtype == MINFER_STRING && i < mf_count(actual); i++)
        ck_assert_msg(mf_same_string(these[i], those[i]), "%s[%zu] is '%.*s', and should be '%.*s'",
                      what, i, MF_QUOTED(these[i]), MF_QUOTED(those[i]));
    const size_t bytes = public_bytes(actual);
    ck_assert_msg(bytes == 0 || memcmp(actual->data, wanted, bytes) == 0, "%s: the bits differ",
                  what);
}

static void assert_elements(const char *what, const mf_tensor *actual, test_data wanted,
                            double rtol, double atol) {
    if (actual->dtype == MINFER_STRING) {
        assert_same_bits(what, actual, make_elements(actual, wanted));
        return;
    }
    const bool exact = mf_dtype_in(actual->dtype, MF_INTEGERS | MF_TYPE(BOOL));
    assert_close_doubles(what, make_numbers(actual, RAW(actual->data)),
                         make_numbers(actual, wanted), mf_count(actual), exact ? 0 : rtol,
                         exact ? 0 : atol);
    /* Doubles cannot tell large integers apart. */
    if (exact && wanted.raw)
        assert_same_bits(what, actual, wanted.raw);
}

/* `value` is the output `name`, or an item of it. */
static void expect_value(test_model *model, const char *name, const char *what,
                         const minfer_value *value, const char *shape, test_data data) {
    const mf_tensor actual = tensor_of(value), wanted = parse_shape(actual.dtype, shape);
    assert_same_shape(what, &actual, &wanted);
    assert_elements(what, &actual, data, model->rtol, model->atol);
    if (mf_count(&actual) > 0)
        record_tested_operators(model, name, data);
}

void expect(test_model *model, const char *name, const char *shape, test_data data) {
    expect_value(model, name, name, result(model, name), shape, data);
}

void expect_item(test_model *model, const char *name, size_t index, const char *shape,
                 test_data data) {
    const minfer_value *item = minfer_value_item(result(model, name), index);
    expect_value(model, name, text("%s[%zu]", name, index), item, shape, data);
}

void expect_dtype(test_model *model, const char *name, minfer_dtype dtype) {
    ck_assert_str_eq(minfer_dtype_name(minfer_value_dtype(result(model, name))),
                     minfer_dtype_name(dtype));
}

static double largest_magnitude(const mf_tensor *tensor) {
    const double *numbers = make_numbers(tensor, RAW(tensor->data));
    double largest = 0;
    for (size_t i = 0, count = mf_count(tensor); i < count; i++)
        if (isfinite(numbers[i]))
            largest = fmax(largest, fabs(numbers[i]));
    return largest;
}

/* Within the model's tolerance, or bit for bit if that is null. */
static void compare_values(const test_model *model, const char *what, const minfer_value *value,
                           const minfer_value *reference) {
    ck_assert_int_eq(minfer_value_kind(value), minfer_value_kind(reference));
    ck_assert_uint_eq(minfer_value_item_count(value), minfer_value_item_count(reference));
    for (size_t i = 0; i < minfer_value_item_count(value); i++)
        compare_values(model, what, minfer_value_item(value, i), minfer_value_item(reference, i));
    if (minfer_value_kind(value) != MINFER_TENSOR)
        return;
    const mf_tensor actual = tensor_of(value), wanted = tensor_of(reference);
    ck_assert_int_eq(actual.dtype, wanted.dtype);
    assert_same_shape(what, &actual, &wanted);
    if (model && actual.dtype != MINFER_STRING)
        assert_elements(what, &actual, RAW(wanted.data), 0,
                        model->atol + model->rtol * largest_magnitude(&wanted));
    else
        assert_same_bits(what, &actual, wanted.data);
}

static void compare_runs(const test_model *model, const char *how, const opening *run,
                         const opening *reference) {
    for (size_t i = 0; i < minfer_output_count(run->model); i++) {
        const char *name = minfer_value_name(minfer_output_info(run->model, i));
        compare_values(model, text("%s, %s", name, how), minfer_output(run->session, i),
                       minfer_output(reference->session, i));
    }
}

void expect_same_on_cpu(test_model *model) {
    setting plain[] = {{&plain[1], "device", "cpu"},
                       {&plain[2], "precision", "f32"},
                       {&plain[3], "isa", "generic"},
                       {NULL, "optimize", "0"}};
    opening *reference = run_with(model, plain);
    compare_runs(model, "on the device", finished_run(model), reference);
    close_opening(reference);
}

void expect_same_unoptimized(test_model *model) {
    opening *reference = run_with(model, &(setting){NULL, "optimize", "0"});
    compare_runs(model, "optimized", finished_run(model), reference);
    close_opening(reference);
}

static opening *run_on_isa(test_model *model, const char *isa, const char *threads) {
    return run_with(model, &(setting){&(setting){NULL, "threads", threads}, "isa", isa});
}

void expect_same_everywhere(test_model *model) {
    opening *reference =
        run_with(model, &(setting){&(setting){NULL, "optimize", "0"}, "isa", "generic"});
    EACH_ISA (kernels) {
        const char *isa = mf_isa_name(kernels->isa);
        opening *alone = run_on_isa(model, isa, "1");
        compare_runs(model, isa, alone, reference);
        for (int threads = 2; threads <= 3; threads++) {
            opening *team = run_on_isa(model, isa, text("%d", threads));
            compare_runs(NULL, text("%s, %d threads", isa, threads), team, alone);
            close_opening(team);
        }
        close_opening(alone);
    }
    close_opening(reference);
}

/* With tensors apart, the steps that sharing memory saves would be counted too. */
size_t count_steps(test_model *model, const char *op_type) {
    const bool apart = getenv("MINFER_TENSORS_APART") != NULL;
    unsetenv("MINFER_TENSORS_APART");
    opening *opened = run_with(model, &(setting){NULL, "profile", "1"});
    if (apart)
        setenv("MINFER_TENSORS_APART", "1", true);
    size_t count = 0;
    for (size_t i = 0; i < minfer_step_count(opened->session); i++) {
        const char *name = minfer_step_operator(minfer_step_at(opened->session, i));
        count += !op_type || strcmp(name, op_type) == 0;
    }
    close_opening(opened);
    return count;
}
