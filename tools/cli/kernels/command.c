/* `minfer bench --op`: times one kernel over shapes, beside what the machine can do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "model.h"
#include "timing.h"
#include "workload.h"

enum {
    /* The kernel and the peak are timed alternately, so that other load slows both alike. */
    TURNS = 3,
};
static const double turn_seconds = 0.01, most_seconds = 0.15;

/* Lists are words with a space after each. */
typedef struct kernel {
    const char *name, *notation;
    const kernel_shape *shapes;
    size_t least_sizes, most_sizes;
    bool ones_go_first; /* omitted sizes, which are 1, are the first ones, not the last */
    const char *types, *usual_types;
    const char *form_flag, *forms, *usual_forms;
    bool (*open)(workload *);
} kernel;

static const kernel kernels[] = {
    {"matmul", "[BATCHx]MxKxN", matmul_shapes, 3, 4, true, "f32 paired f16 ", "f32 paired f16 ",
     "transpose", "none a b ab ", "none ab ", matmul_open},
    {"brgemm", "[BLOCKSx]MxKxN", brgemm_shapes, 3, 4, true, "f32 bf16 u8s8 s8u8 s8s8 u8u8 ",
     "f32 bf16 u8s8 ", "layout", "row column ", "row ", brgemm_open},
    {"conv", "NxCxHxWxFILTERSxKERNEL[xSTRIDE[xGROUPS]]", conv_shapes, 6, 8, false, "f32 bf16 f16 ",
     "f32 ", "layout", "nchw nhwc ", "nhwc ", conv_open},
    {"bias-add", "NxCxHxW", bias_add_shapes, 4, 4, false, "f32 f16 ", "f32 f16 ", "layout",
     "nchw nhwc ", "nchw nhwc ", bias_add_open},
};

static const struct {
    const char *name;
    minfer_dtype a, b;
} types[] = {
    {"f32", MINFER_FLOAT32, MINFER_FLOAT32}, {"paired", MINFER_FLOAT32, MINFER_FLOAT32},
    {"f16", MINFER_FLOAT16, MINFER_FLOAT16}, {"bf16", MINFER_BFLOAT16, MINFER_BFLOAT16},
    {"u8s8", MINFER_UINT8, MINFER_INT8},     {"s8u8", MINFER_INT8, MINFER_UINT8},
    {"s8s8", MINFER_INT8, MINFER_INT8},      {"u8u8", MINFER_UINT8, MINFER_UINT8},
};

/* Those that every kernel has on a device. */
static const char device_types[] = "f32 f16 ";

/* The transpositions and layouts of all kernels. */
static const char *const forms[] = {"none", "a", "b", "ab", "row", "column", "nchw", "nhwc"};

typedef struct measurement {
    double seconds, rate, peak; /* rates are operations or bytes a second */
} measurement;

typedef struct benchmark {
    const arguments *call;
    const kernel *kernel;
    minfer_options *options;
    const char *device; /* null for the CPU */
    cJSON *results;     /* null for a table */
} benchmark;

static bool is_listed(const char *list, const char *word) {
    for (; *list; list = strchr(list, ' ') + 1)
        if (strcspn(list, " ") == strlen(word) && strncmp(list, word, strlen(word)) == 0)
            return true;
    return false;
}

static void check_choices(const benchmark *bench, const char *name, const char *choices) {
    const char *value;
    for (size_t i = 0; (value = flag_at(bench->call, name, i)); i++)
        if (!*choices)
            wrong_call("--%s does not apply to %s", name, bench->kernel->name);
        else if (!is_listed(choices, value))
            wrong_call("--%s for %s is one of %s(not '%s')", name, bench->kernel->name, choices,
                       value);
}

/* Whether a flag was given with this value or, if it was not given at all, the value is usual. */
static bool is_chosen(const arguments *call, const char *name, const char *value,
                      const char *usual) {
    const char *given;
    for (size_t i = 0; (given = flag_at(call, name, i)); i++)
        if (strcmp(given, value) == 0)
            return true;
    return !has_flag(call, name) && is_listed(usual, value);
}

static const kernel *find_kernel(const char *name) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (strcmp(kernels[i].name, name) == 0)
            return &kernels[i];
    wrong_call("--op is matmul, brgemm, conv or bias-add, not '%s'", name);
}

static kernel_shape parse_shape(const kernel *of, const char *text) {
    int64_t sizes[MAX_SIZES];
    size_t count = 0;
    bool ok = parse_sizes(text, sizes, of->most_sizes, &count) && count >= of->least_sizes;
    kernel_shape shape = {"given", {1, 1, 1, 1, 1, 1, 1, 1}};
    for (size_t i = 0; ok && i < count; i++) {
        shape.sizes[i + (of->ones_go_first ? of->most_sizes - count : 0)] = (size_t)sizes[i];
        ok = sizes[i] > 0;
    }
    if (!ok)
        wrong_call("a shape for %s is %s, with sizes from 1, not '%s'", of->name, of->notation,
                   text);
    return shape;
}

/* The operands and the values of --shape, ending like a standard list. */
static kernel_shape *given_shapes(const arguments *call, const kernel *of) {
    kernel_shape *shapes = allocate(call->operand_count + call->flag_count + 1, sizeof *shapes);
    const char *text;
    for (size_t i = 0; i < call->operand_count; i++)
        shapes[i] = parse_shape(of, call->operands[i]);
    for (size_t i = 0; (text = flag_at(call, "shape", i)); i++)
        shapes[call->operand_count + i] = parse_shape(of, text);
    return shapes;
}

static minfer_status measure_peak(const workload *work, double *peak) {
    const minfer_options *options = work->asked.options;
    const size_t bytes = (size_t)work->bytes / 2;
    if (work->flops > 0)
        return minfer_measure_peak(work->arithmetic, options, peak);
    return work->asked.on_device
               ? minfer_measure_bandwidth(bytes, options, peak)
               : minfer_measure_copy(work->a.data, work->result.data, bytes, options, peak);
}

static bool measure(workload *work, measurement *best) {
    *best = (measurement){.seconds = INFINITY};
    double deadline = now() + most_seconds;
    for (size_t turn = 0; turn == 0 || (turn < TURNS && now() < deadline); turn++) {
        double seconds, peak;
        /* The peak is measured first, because measuring a copy overwrites the result. */
        if (!succeeded(measure_peak(work, &peak)) || !workload_time(work, turn_seconds, &seconds))
            return false;
        best->seconds = fmin(best->seconds, seconds);
        best->peak = fmax(best->peak, peak);
    }
    best->rate = (work->flops + work->bytes) / best->seconds;
    return workload_verify(work);
}

static void add_result(const benchmark *bench, const workload *work, const char *type,
                       const char *form, measurement measured) {
    cJSON *row = json_append_object(bench->results), *sizes = cJSON_AddArrayToObject(row, "shape");
    for (size_t i = 0; i < bench->kernel->most_sizes; i++)
        cJSON_AddItemToArray(sizes, cJSON_CreateNumber((double)work->asked.shape.sizes[i]));
    json_add_text(row, "family", work->asked.shape.family);
    json_add_text(row, "type", type);
    json_add_text(row, bench->kernel->form_flag, form);
    json_add_number(row, "ms", 1e3 * measured.seconds);
    json_add_number(row, work->flops > 0 ? "gflops" : "gb_per_second", 1e-9 * measured.rate);
    json_add_number(row, "peak", 1e-9 * measured.peak);
    json_add_number(row, "share_of_peak", measured.rate / measured.peak);
}

static char *shape_text(const kernel *of, const kernel_shape *shape) {
    char *text = NULL;
    for (size_t i = of->ones_go_first && shape->sizes[0] == 1; i < of->most_sizes; i++)
        append_text(&text, "%s%zu", text ? "x" : "", shape->sizes[i]);
    return text;
}

static bool has_paired_kernel(const minfer_options *options) {
    minfer_matmul *matmul;
    const minfer_status status = minfer_matmul_new(MINFER_FLOAT32, MINFER_PAIRED, options, &matmul);
    minfer_matmul_free(matmul);
    return status == MINFER_OK;
}

static bool run_one(const benchmark *bench, const kernel_shape *shape, size_t type,
                    const char *form) {
    const bool paired = strcmp(types[type].name, "paired") == 0;
    if (paired && !has_flag(bench->call, "type") && !has_paired_kernel(bench->options))
        return true;
    workload work = {.asked = {.shape = *shape,
                               .a_dtype = types[type].a,
                               .b_dtype = types[type].b,
                               .transposed_a = is_listed("a ab ", form),
                               .transposed_b = is_listed("b ab ", form),
                               .constant_b = paired || has_flag(bench->call, "constant-b"),
                               .paired = paired,
                               .column_major = strcmp(form, "column") == 0,
                               .channels_last = strcmp(form, "nhwc") == 0,
                               .on_device = bench->device != NULL,
                               .options = bench->options}};
    char *sizes = shape_text(bench->kernel, shape);
    measurement measured = {0};
    bool (*open)(workload *) = bench->kernel->open;
    if (bench->device && open == matmul_open)
        open = matmul_layer_open;
    bool ok = (open(&work) && measure(&work, &measured)) || FAIL_IN(sizes);
    if (ok && bench->results)
        add_result(bench, &work, types[type].name, form, measured);
    else if (ok)
        print_line("%-13s %-26s %-6s %-9s %11.3f %9.1f %7.0f%%", shape->family, sizes,
                   types[type].name, form, 1e6 * measured.seconds, 1e-9 * measured.rate,
                   100 * measured.rate / measured.peak);
    fflush(stdout);
    free(sizes);
    workload_close(&work);
    return ok;
}

static bool run_all(const benchmark *bench, const kernel_shape *shapes) {
    const kernel *of = bench->kernel;
    for (const kernel_shape *shape = shapes; shape->family; shape++)
        for (size_t form = 0; form < COUNT_OF(forms); form++)
            for (size_t type = 0; type < COUNT_OF(types); type++)
                if (is_chosen(bench->call, of->form_flag, forms[form], of->usual_forms) &&
                    is_chosen(bench->call, "type", types[type].name,
                              bench->device ? device_types : of->usual_types) &&
                    !run_one(bench, shape, type, forms[form]))
                    return false;
    return true;
}

static bool report(benchmark *bench, const kernel_shape *shapes) {
    const kernel *of = bench->kernel;
    const char *isa = NULL;
    size_t threads = 0;
    /* A batch-reduce product runs on the thread that calls it. */
    if ((of->open == brgemm_open &&
         !succeeded(minfer_options_set(bench->options, "threads", "1"))) ||
        !succeeded(minfer_resolve_options(bench->options, &isa, &threads)))
        return false;
    if (!has_flag(bench->call, "json")) {
        bool copies = of->open == bias_add_open;
        if (bench->device)
            print_line("%s, %s, by its own clock and without transfers; shapes are %s", of->name,
                       bench->device, of->notation);
        else
            print_line("%s, %s, %zu thread%s; shapes are %s", of->name, isa, threads,
                       plural(threads), of->notation);
        print(STYLE_BOLD, "%-13s %-26s %-6s %-9s %11s %9s %8s", "family", "shape", "type",
              of->form_flag, "us", copies ? "GB/s" : "GFLOP/s", copies ? "of copy" : "of peak");
        putchar('\n');
        return run_all(bench, shapes);
    }
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "op", of->name);
    json_add_text(object, "device", bench->device ? bench->device : "cpu");
    json_add_text(object, "isa", isa);
    json_add_count(object, "threads", threads);
    bench->results = cJSON_AddArrayToObject(object, "results");
    bool ok = run_all(bench, shapes);
    if (ok)
        json_print(object);
    else
        cJSON_Delete(object);
    return ok;
}

static int bench_kernel(const arguments *call) {
    const kernel *of = find_kernel(flag_text(call, "op"));
    const char *device = flag_text(call, "device");
    benchmark bench = {call, of, .device = device && strcmp(device, "cpu") != 0 ? device : NULL};
    if (bench.device && of->open == brgemm_open)
        wrong_call("brgemm runs on the CPU only");
    bool is_matmul = of->open == matmul_open;
    check_choices(&bench, "type", bench.device ? device_types : of->types);
    check_choices(&bench, of->form_flag, of->forms);
    check_choices(&bench, is_matmul ? "layout" : "transpose", "");
    if (!is_matmul)
        check_choices(&bench, "constant-b", "");
    kernel_shape *given = given_shapes(call, of);
    bench.options = model_options(call);
    bool ok =
        bench.options ? report(&bench, given->family ? given : of->shapes) : FAIL("out of memory");
    minfer_options_free(bench.options);
    free(given);
    return exit_status(ok);
}

static const flag kernel_flags[] = {
    {"op", "NAME", "matmul, brgemm, conv or bias-add"},
    {"shape", "SIZES", "a shape to measure, like an operand; may be repeated"},
    {"type", "NAME", "f32, f16, bf16, paired, or u8s8, s8u8, s8s8, u8u8; may be repeated"},
    {"transpose", "WHICH", "matmul: none, a, b or ab; may be repeated"},
    {"constant-b", NULL, "matmul: pack B once, outside the timing, as paired always does"},
    {"layout", "NAME", "nchw or nhwc; for brgemm row or column; may be repeated"},
    {"device", "NAME", "cpu (default), or opencl or opencl:N; not for brgemm"},
    {"threads", "N", "threads (default: OMP_NUM_THREADS, or the cores); brgemm uses one"},
    {"isa", "NAME", "highest instruction set: generic, avx2, avx512, neon, ..."},
    {0},
};

const command kernel_bench_command = {
    .name = "bench",
    .selector = "op",
    .usage = "minfer bench --op NAME [SHAPE...]",
    .summary = "measure one kernel against the machine's peak",
    .description =
        "Times one kernel on its standard shapes or on those given, checks each result, "
        "and\nholds it against the machine's peak (bias-add: against a copy). Shapes:\n\n"
        "  matmul    [BATCHx]MxKxN\n"
        "  brgemm    [BLOCKSx]MxKxN\n"
        "  conv      NxCxHxWxFILTERSxKERNEL[xSTRIDE[xGROUPS]]\n"
        "  bias-add  NxCxHxW",
    .examples = "  minfer bench --op matmul --threads 1\n"
                "  minfer bench --op brgemm 1024x1024x1024 --type bf16 --type u8s8\n"
                "  minfer bench --op conv 1x64x56x56x64x3 --json\n",
    .groups = {{"What to measure", kernel_flags}},
    .run = bench_kernel,
};
