/* Compiles a variant of a kernel, or takes it from this process's earlier ones or from the disk. */
#include "backends/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTIONS_CAPACITY = 256,
    DEFINITIONS_CAPACITY = 4096,
};

typedef struct mf_cl_build {
    const char *name;
    char options[OPTIONS_CAPACITY];
    cl_program program;
    struct mf_cl_build *next;
} mf_cl_build;

/* ---- The source ---- */

#define NAMED(constant)                                                                            \
    { #constant, constant }
#define UNARY(kind) NAMED(MF_UNARY_##kind)
#define BINARY(kind) NAMED(MF_BINARY_##kind)
#define REDUCE(kind) NAMED(MF_REDUCE_##kind)
#define COMMAND(kind) NAMED(MF_COMMAND_##kind)

/* The host's constants that the kernels know by name. */
static const struct {
    const char *name;
    int value;
} constants[] = {
    UNARY(NONE),       UNARY(CLAMP),        UNARY(LEAKY_RELU),  UNARY(HARD_SIGMOID),
    UNARY(HARD_SWISH), UNARY(SIGMOID),      UNARY(SWISH),       UNARY(TANH),
    UNARY(GELU),       UNARY(GELU_TANH),    UNARY(ELU),         UNARY(CELU),
    UNARY(SOFTPLUS),   UNARY(SOFTSIGN),     UNARY(MISH),        UNARY(EXP),
    UNARY(EXPM1),      UNARY(LOG),          UNARY(LOG1P),       UNARY(ERF),
    UNARY(SIN),        UNARY(COS),          UNARY(SQRT),        UNARY(RECIPROCAL),
    UNARY(SQUARE),     UNARY(CUBE),         UNARY(ABS),         UNARY(NEGATE),
    UNARY(FLOOR),      UNARY(CEIL),         UNARY(ROUND),       UNARY(SIGN),
    UNARY(THRESHOLD),  UNARY(SHRINK),       UNARY(TAN),         UNARY(ASIN),
    UNARY(ACOS),       UNARY(ATAN),         UNARY(SINH),        UNARY(COSH),
    UNARY(ASINH),      UNARY(ACOSH),        UNARY(ATANH),       BINARY(ADD),
    BINARY(SUBTRACT),  BINARY(MULTIPLY),    BINARY(DIVIDE),     BINARY(MIN),
    BINARY(MAX),       BINARY(REMAINDER),   BINARY(MODULUS),    BINARY(POWER),
    REDUCE(SUM),       REDUCE(ABS_SUM),     REDUCE(SQUARE_SUM), REDUCE(PRODUCT),
    REDUCE(MAX),       REDUCE(MIN),         COMMAND(REDUCE),    COMMAND(SOFTMAX),
    COMMAND(NORM),     COMMAND(BATCH_NORM),
};

static const char *text_of(const char *name) {
    const mf_cl_source *source = mf_cl_sources;
    while (strcmp(source->name, name) != 0)
        source++;
    return source->text;
}

/* The whole source, for the caller to free, or null. Its first lines name the device, the driver
 * and the options, so that it is also the key of the binary in the cache. */
static char *write_source(const mf_backend_device *device, const mf_cl_build *build) {
    char head[DEFINITIONS_CAPACITY];
    size_t used = (size_t)snprintf(head, sizeof head, "// %s, %s, %s: %s\n", device->name,
                                   device->platform, device->driver, build->options);
    for (size_t i = 0; i < MF_COUNT_OF(constants); i++)
        used += (size_t)snprintf(head + used, sizeof head - used, "#define %s %d\n",
                                 constants[i].name, constants[i].value);
    const char *const parts[] = {head, text_of("arguments"), text_of("common"), text_of("product"),
                                 text_of(build->name)};
    size_t bytes = 1;
    for (size_t i = 0; i < MF_COUNT_OF(parts); i++)
        bytes += strlen(parts[i]);
    char *source = malloc(bytes);
    if (source)
        snprintf(source, bytes, "%s%s%s%s%s", parts[0], parts[1], parts[2], parts[3], parts[4]);
    return source;
}

/* ---- Building ---- */

/* A binary that the driver refuses is as good as none. */
static cl_program load_binary(const mf_backend_device *device, const char *source,
                              const char *options) {
    size_t size;
    unsigned char *binary = mf_cl_read_cache(source, &size);
    if (!binary)
        return NULL;
    cl_program program = clCreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                   &(const unsigned char *){binary}, NULL, NULL);
    free(binary);
    if (program && clBuildProgram(program, 1, &device->id, options, NULL, NULL) != CL_SUCCESS) {
        clReleaseProgram(program);
        return NULL;
    }
    return program;
}

static void save_binary(cl_program program, const char *source) {
    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size > 0 ? malloc(size) : NULL;
    if (binary &&
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        mf_cl_write_cache(source, binary, size);
    free(binary);
}

/* The message has the compiler's log, on one line. */
static minfer_status explain_failure(const mf_backend_device *device, const mf_cl_build *build) {
    size_t size = 0;
    clGetProgramBuildInfo(build->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    MF_ALLOCATED(log);
    clGetProgramBuildInfo(build->program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    for (char *end = log; (end = strpbrk(end, "\r\n"));)
        *end = ' ';
    mf_error_set("the compiler of %s failed to build the kernel %s: %s", device->name, build->name,
                 log);
    free(log);
    return MINFER_ERROR_UNSUPPORTED;
}

static minfer_status compile(const mf_backend_device *device, const char *source,
                             mf_cl_build *build) {
    MF_ALLOCATED(source);
    if ((build->program = load_binary(device, source, build->options)))
        return MINFER_OK;
    cl_int status;
    build->program = clCreateProgramWithSource(device->context, 1, &source, NULL, &status);
    if (status == CL_SUCCESS)
        status = clBuildProgram(build->program, 1, &device->id, build->options, NULL, NULL);
    if (status == CL_BUILD_PROGRAM_FAILURE)
        return explain_failure(device, build);
    MF_TRY(mf_cl_check(status, "building a kernel"));
    save_binary(build->program, source);
    return MINFER_OK;
}

static minfer_status find_program(mf_backend_device *device, const mf_cl_build *wanted,
                                  cl_program *program) {
    for (const mf_cl_build *build = atomic_load(&device->builds); build; build = build->next) {
        *program = build->program;
        if (strcmp(build->name, wanted->name) == 0 && strcmp(build->options, wanted->options) == 0)
            return MINFER_OK;
    }
    mf_cl_build *build = malloc(sizeof *build);
    MF_ALLOCATED(build);
    *build = *wanted;
    char *source = write_source(device, build);
    const minfer_status status = compile(device, source, build);
    free(source);
    if (status != MINFER_OK) {
        if (build->program)
            clReleaseProgram(build->program);
        free(build);
        return status;
    }
    *program = build->program;
    while (!atomic_compare_exchange_weak(&device->builds, &build->next, build))
        continue;
    return MINFER_OK;
}

minfer_status mf_cl_new_kernel(mf_backend_device *device, const mf_cl_variant *variant,
                               cl_kernel *kernel) {
    mf_cl_build wanted = {variant->name};
    /* -w, since some drivers print the count of warnings. */
    snprintf(wanted.options, sizeof wanted.options,
             "-w %s-DHALVES=%u -DWIDTH=%zu -DGROUP=%zu -DUNALIGNED=%d %s",
             device->rounds_division ? "-cl-fp32-correctly-rounded-divide-sqrt " : "",
             variant->halves, variant->width, variant->group, mf_cl_is_cpu(device),
             variant->options);
    cl_program program;
    MF_TRY(find_program(device, &wanted, &program));
    cl_int status;
    *kernel = clCreateKernel(program, "run", &status);
    return mf_cl_check(status, "making a kernel");
}
