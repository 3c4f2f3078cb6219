/* Operands, timing and checking for the kernel benchmarks. */
#include "workload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing.h"

enum {
    ALIGNMENT = 64,
    CHUNK = 1024, /* elements converted at a time */
    SAMPLES = 257,
    WARM_UP_RUNS = 5,
};

/* Short runs are timed in groups that last this long, so that reading the clock does not count. */
static const double group_seconds = 20e-6;

size_t count_of(size_t a, size_t b, size_t c, size_t d) {
    size_t count;
    bool overflows = __builtin_mul_overflow(a, b, &count) ||
                     __builtin_mul_overflow(count, c, &count) ||
                     __builtin_mul_overflow(count, d, &count);
    return overflows ? SIZE_MAX : count;
}

static void *address_of(const operand *in, size_t index) {
    return (char *)in->data + index * (minfer_dtype_bits(in->dtype) / 8);
}

bool operand_blank(operand *made, minfer_dtype dtype, size_t count) {
    size_t bytes = count_of(count, minfer_dtype_bits(dtype) / 8, 1, 1);
    *made = (operand){dtype, count, NULL};
    if (bytes > PTRDIFF_MAX || !(made->data = os_allocate_aligned(ALIGNMENT, bytes)))
        return FAIL("the operands do not fit in memory");
    memset(made->data, 0xff, bytes);
    return true;
}

bool operand_random(operand *made, minfer_dtype dtype, size_t count) {
    static uint64_t state = 1;
    if (!operand_blank(made, dtype, count))
        return false;
    float scale = minfer_dtype_bits(dtype) == 8 ? 1 : 1.0F / 128, values[CHUNK];
    int lowest = dtype == MINFER_UINT8 ? 0 : -128;
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t length = count - done < CHUNK ? count - done : CHUNK;
        for (size_t i = 0; i < length; i++) {
            state = state * 6364136223846793005U + 1;
            values[i] = (float)(lowest + (int)(state >> 56)) * scale;
        }
        minfer_convert(MINFER_FLOAT32, values, dtype, address_of(made, done), length);
    }
    return true;
}

double operand_at(const operand *from, size_t index) {
    if (from->dtype == MINFER_FLOAT32)
        return ((const float *)from->data)[index];
    double value = 0;
    minfer_convert(from->dtype, address_of(from, index), MINFER_FLOAT64, &value, 1);
    return value;
}

void workload_close(workload *work) {
    if (work->close)
        work->close(work->state);
    os_free_aligned(work->a.data);
    os_free_aligned(work->b.data);
    os_free_aligned(work->result.data);
    os_free_aligned(work->scratch.data);
    *work = (workload){0};
}

static bool time_group(workload *work, size_t runs, double *seconds) {
    double start = now(), own = 0;
    for (size_t i = 0; i < runs; i++) {
        if (!succeeded(work->run(work)))
            return false;
        own += work->own_seconds ? work->own_seconds(work) : 0;
    }
    *seconds = (work->own_seconds ? own : now() - start) / (double)runs;
    return true;
}

bool workload_time(workload *work, double seconds, double *fastest) {
    double deadline = now() + seconds, taken = 0;
    if (work->flops == 0 && !time_group(work, WARM_UP_RUNS, &taken))
        return false;
    *fastest = INFINITY;
    for (size_t groups = 0; groups < 2 || now() < deadline; groups++) {
        size_t runs = work->own_seconds ? 1 : 1 + (size_t)(group_seconds / fmax(*fastest, 1e-9));
        if (!time_group(work, runs, &taken))
            return false;
        *fastest = fmin(*fastest, taken);
    }
    return true;
}

static bool all_written(const operand *result) {
    float values[CHUNK];
    for (size_t done = 0; done < result->count; done += CHUNK) {
        size_t length = result->count - done < CHUNK ? result->count - done : CHUNK;
        minfer_convert(result->dtype, address_of(result, done), MINFER_FLOAT32, values, length);
        for (size_t i = 0; i < length; i++)
            if (isnan(values[i]))
                return FAIL("element %zu of the result is not a number", done + i);
    }
    return true;
}

bool workload_verify(workload *work) {
    if (work->fetch)
        work->fetch(work);
    const operand *result = &work->result;
    minfer_dtype rounded_to = work->asked.on_device ? work->asked.a_dtype : result->dtype;
    double precision = rounded_to == MINFER_FLOAT16 ? 3e-3 : 1e-4;
    double tolerance = result->dtype == MINFER_INT32 ? 0 : precision * sqrt((double)work->terms);
    /* A large prime stride visits every position in a tile, starting from the last element. */
    size_t index = result->count - 1;
    for (size_t i = 0; i < SAMPLES && i < result->count; i++) {
        double actual = operand_at(result, index), expected = work->expected(work, index);
        if (!(fabs(actual - expected) <= tolerance))
            return FAIL("element %zu of the result is %g, not %g", index, actual, expected);
        index = (index + 2654435761U) % result->count;
    }
    return all_written(result);
}
