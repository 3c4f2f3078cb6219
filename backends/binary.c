/* Where every row meets the same short operand, as pixels meet a bias, that operand is written out
 * several times, and the kernel takes that many rows as one. */
#include "backends/binary.h"

#include "core/sizes.h"

#include <string.h>

enum {
    SHORT_ROW = 64,   /* from this many elements on, a row's start and end cost little */
    ROWS_JOINED = 16, /* so that any width comes to whole vectors */
    LEAST_JOINED = 256,
    /* Writing the operand out pays once it is used this many times. */
    LEAST_USES = 4,
};

static bool is_dense(mf_operand operand, size_t width) {
    return !operand.repeats && operand.row_stride == width;
}

static bool is_one_row(mf_operand operand) {
    return !operand.repeats && operand.row_stride == 0;
}

static void run_joined(mf_binary_kernel *kernel, mf_binary_job job, size_t size, size_t joined) {
    _Alignas(MF_CACHE_LINE) char pattern[sizeof(float) * SHORT_ROW * ROWS_JOINED];
    mf_operand *row = is_one_row(job.a) ? &job.a : &job.b, *dense = row == &job.a ? &job.b : &job.a;
    const size_t width = job.width, rest = job.rows % joined, bytes = joined * width * size;
    memcpy(pattern, row->data, width * size);
    for (size_t done = width * size; done < bytes; done *= 2)
        memcpy(pattern + done, pattern, mf_min(done, bytes - done));
    row->data = pattern;

    job.rows /= joined;
    job.width = dense->row_stride = joined * width;
    kernel(&job);
    if (rest == 0)
        return;
    dense->data = (const char *)dense->data + job.rows * bytes;
    job.out = (char *)job.out + job.rows * bytes;
    job.rows = 1;
    job.width = rest * width;
    kernel(&job);
}

void mf_run_binary(const mf_kernels *kernels, mf_binary_kind kind, const mf_binary_job *job) {
    mf_binary_kernel *kernel = kernels->elementwise.binary[kind];
    const size_t width = job->width;
    if (width < SHORT_ROW && ((is_dense(job->a, width) && is_one_row(job->b)) ||
                              (is_one_row(job->a) && is_dense(job->b, width)))) {
        const size_t joined = ROWS_JOINED * mf_divide_up(LEAST_JOINED, ROWS_JOINED * width);
        if (job->rows >= LEAST_USES * joined) {
            run_joined(kernel, *job,
                       kind == MF_BINARY_ADD_HALVES ? sizeof(uint16_t) : sizeof(float), joined);
            return;
        }
    }
    kernel(job);
}
