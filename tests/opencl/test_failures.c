/* A driver that fails. This program defines some of OpenCL's functions, which the back end then
 * calls in place of the loader's: they count the objects that are alive, and fail when they are
 * told to. */
#include "tests/opencl/on_device.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>

static atomic_long alive;
static atomic_long calls_until_failure; /* none fails while it is zero or less */
static bool breaks_sources;

static bool fails(void) {
    return atomic_fetch_sub(&calls_until_failure, 1) == 1;
}

#define EXPORTED __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

/* The body of a function that makes an object, and of one that releases it. */
#define MAKE(function, ...)                                                                        \
    if (fails()) {                                                                                 \
        *errcode_ret = CL_OUT_OF_RESOURCES;                                                        \
        return NULL;                                                                               \
    }                                                                                              \
    void *made = REAL(function)(__VA_ARGS__, errcode_ret);                                         \
    alive += made != NULL;                                                                         \
    return made
#define RELEASE(function, object)                                                                  \
    alive--;                                                                                       \
    return REAL(function)(object)

EXPORTED cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                               cl_int *errcode_ret) {
    MAKE(clCreateBuffer, context, flags, size, host_ptr);
}

EXPORTED cl_int clReleaseMemObject(cl_mem memobj) {
    RELEASE(clReleaseMemObject, memobj);
}

EXPORTED cl_kernel clCreateKernel(cl_program program, const char *kernel_name,
                                  cl_int *errcode_ret) {
    MAKE(clCreateKernel, program, kernel_name);
}

EXPORTED cl_int clReleaseKernel(cl_kernel kernel) {
    RELEASE(clReleaseKernel, kernel);
}

EXPORTED cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                               cl_command_queue_properties properties,
                                               cl_int *errcode_ret) {
    MAKE(clCreateCommandQueue, context, device, properties);
}

EXPORTED cl_int clReleaseCommandQueue(cl_command_queue command_queue) {
    RELEASE(clReleaseCommandQueue, command_queue);
}

EXPORTED cl_int clFinish(cl_command_queue command_queue) {
    const cl_int status = REAL(clFinish)(command_queue);
    return fails() ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status;
}

EXPORTED cl_program clCreateProgramWithSource(cl_context context, cl_uint count,
                                              const char **strings, const size_t *lengths,
                                              cl_int *errcode_ret) {
    const char *broken = "kernel void run() { no_such_name; }";
    return REAL(clCreateProgramWithSource)(context, count, breaks_sources ? &broken : strings,
                                           lengths, errcode_ret);
}

/* Opens the file, runs it on zeros up to twice, and closes it. Gives the first failure. */
static minfer_status use(message file) {
    static const float x[3 * 6 * 6];
    minfer_options *options = minfer_options_new();
    assert_ok(minfer_options_set(options, "device", "opencl"));
    assert_ok(minfer_options_set(options, "optimize", "-small_regions"));
    minfer_model *model;
    minfer_session *session;
    minfer_status status = minfer_open_memory(file.bytes, file.size, options, &model);
    minfer_options_free(options);
    if (status != MINFER_OK)
        return status;
    assert_ok(minfer_session_new(model, NULL, &session));
    assert_ok(minfer_bind(session, "x", MINFER_FLOAT32, (int64_t[]){1, 3, 6, 6}, 4, x, sizeof x));
    if ((status = minfer_run(session)) != MINFER_OK)
        assert_ok(minfer_run(session)); /* the session has lost nothing */
    minfer_session_free(session);
    minfer_close(model);
    return status;
}

TEST(each_call_of_the_driver_may_fail_and_nothing_leaks) {
    const message file = model_bytes(device_case(
        "1x3x6x6",
        "c = Conv(x, w8x3x1x1, w8); r = Resize(c, , [1.0,1,2,2]); s = CumSum(r, 1); y = Exp(s)"));
    const long before = alive;
    long failures = 0;
    for (;; failures++) {
        calls_until_failure = failures + 1;
        const minfer_status status = use(file);
        ck_assert_int_eq(alive, before);
        if (calls_until_failure > 0)
            break;
        ck_assert_int_eq(status, MINFER_ERROR_MEMORY);
        assert_error(status, "the OpenCL device ran out of memory");
    }
    calls_until_failure = 0;
    ck_assert_int_ge(failures, 10);
}

TEST(a_failed_build_gives_the_compilers_words_and_is_tried_again) {
    set_variable("MINFER_CACHE", "");
    /* No other test here compiles this kernel. */
    test_model *m = device_case("1x2x4", "y = MaxPool(x) kernel_shape=[2]");
    breaks_sources = true;
    const minfer_status status = try_run(m);
    breaks_sources = false;
    assert_error(status, "failed to build the kernel pool", "no_such_name");
    ck_assert_ptr_null(strchr(minfer_last_error(), '\n'));
    expect_same_on_cpu(m);
}

TEST(tensors_beyond_the_devices_limit_are_refused) {
    test_model *m = device_case("?x1 2x1", "t = Transpose(x); p = Mul(x, t); y = ReduceMax(p)");
    feed(m, "x", "40000x1", RANDOM);
    const minfer_status status = try_run(m);
    ck_assert_int_eq(status, MINFER_ERROR_MEMORY);
    assert_error(status, "bytes are needed in one buffer", minfer_device_property(0, "name"));
    feed(m, "x", "3x1", RANDOM);
    expect_same_on_cpu(m);
}

TEST(a_device_that_is_not_there_is_named) {
    test_model *m = device_case("2", "y = Exp(x)");
    option(m, "device", "opencl:99");
    expect_error(m, "there is no device opencl:99");
    ck_assert_ptr_null(minfer_device_property(99, "name"));
    option(m, "device", "cpu");
    assert_ok(try_run(m));
}
