/* One kernel at one shape, ready to be timed and checked. */
#ifndef CLI_KERNELS_WORKLOAD_H
#define CLI_KERNELS_WORKLOAD_H

#include <minfer_kernels.h>

#include "report.h"
#include "shapes.h"

/* What is asked for. Each kernel reads the fields that apply to it. */
typedef struct request {
    kernel_shape shape;
    minfer_dtype a_dtype, b_dtype;
    bool transposed_a, transposed_b, constant_b, paired;
    bool column_major, channels_last;
    bool on_device; /* which the options name */
    minfer_options *options;
} request;

/* A device converts what it is given, so there the host's operands are float32. */
static inline minfer_dtype host_dtype(const request *asked) {
    return asked->on_device ? MINFER_FLOAT32 : asked->a_dtype;
}

/* Memory that is aligned to a cache line. */
typedef struct operand {
    minfer_dtype dtype;
    size_t count;
    void *data;
} operand;

typedef struct workload {
    request asked;
    operand a, b, result, scratch;
    void *state;
    double flops, bytes; /* of one run; a kernel that is bound by memory has no flops */
    size_t terms;        /* in the sum that makes one result */
    minfer_dtype arithmetic;

    minfer_status (*run)(struct workload *);
    double (*own_seconds)(
        const struct workload *);     /* of the last run, if the host's clock will not do */
    void (*fetch)(struct workload *); /* copies to `result`, if runs write elsewhere */
    /* One element of the result, worked out plainly. */
    double (*expected)(const struct workload *, size_t index);
    void (*close)(void *state);
} workload;

/* These fill in a workload that has only `asked`. It is to be closed even if they fail. */
bool matmul_open(workload *work);
bool matmul_layer_open(workload *work); /* for a device */
bool brgemm_open(workload *work);
bool conv_open(workload *work);
bool bias_add_open(workload *work);
void workload_close(workload *work);

/* Seconds for one run: the fastest of as many groups of runs as fit in `seconds`, two at least. */
bool workload_time(workload *work, double seconds, double *fastest);
/* Checks that the last run wrote every element, and compares a sample with `expected`. */
bool workload_verify(workload *work);

/* The product of up to four sizes, or SIZE_MAX if that overflows. */
size_t count_of(size_t a, size_t b, size_t c, size_t d);
/* Filled with NaN, or with -1 for integers. */
bool operand_blank(operand *made, minfer_dtype dtype, size_t count);
/* Filled with numbers that every floating type holds exactly, or with any bytes for integers. */
bool operand_random(operand *made, minfer_dtype dtype, size_t count);
double operand_at(const operand *from, size_t index);

/* The parts of matmul_open that do not depend on who multiplies. */
bool matmul_prepare(workload *work);

#endif
