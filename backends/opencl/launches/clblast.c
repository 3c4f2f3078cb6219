/* Matrix products by CLBlast, which is tuned for many GPUs. */
#include "backends/opencl/launches/launches.h"

#include <clblast_c.h>

/* An operand as BLAS sees it. */
typedef struct form {
    CLBlastTranspose transposed;
    size_t pitch; /* zero if neither its rows nor its columns are runs of memory */
} form;

/* The stride of an axis of size 1 means nothing. */
static form form_of(mf_matrix_strides strides, size_t rows, size_t columns) {
    if ((columns == 1 || strides.column == 1) && (rows == 1 || strides.row >= columns))
        return (form){CLBlastTransposeNo, rows == 1 ? columns : strides.row};
    if ((rows == 1 || strides.row == 1) && strides.column >= rows)
        return (form){CLBlastTransposeYes, strides.column};
    return (form){CLBlastTransposeNo, 0};
}

static form form_of_a(const mf_product *product) {
    return form_of(product->strides[MF_PRODUCT_A], mf_cl_window_outputs(product->window),
                   product->k);
}

static form form_of_b(const mf_product *product) {
    return form_of(product->strides[MF_PRODUCT_B], product->k, product->n);
}

bool mf_cl_suits_clblast(const mf_command *command) {
    const mf_product *product = &command->product;
    return !command->operands[MF_PRODUCT_A].halves && !command->operands[MF_PRODUCT_B].halves &&
           mf_cl_is_pointwise(product->window) && product->groups == 1 &&
           product->batch.rank <= 1 && form_of_a(product).pitch && form_of_b(product).pitch;
}

static minfer_status enqueue(const mf_cl_launch *launch, cl_command_queue queue, cl_event *event) {
    const mf_product *product = &launch->command->product;
    const mf_device_address a = launch->operands[MF_PRODUCT_A], b = launch->operands[MF_PRODUCT_B];
    const mf_device_address c = launch->operands[MF_COMMAND_OUT];
    const form left = form_of_a(product), right = form_of_b(product);
    const size_t m = mf_cl_window_outputs(product->window), n = product->n, k = product->k;
    const struct mf_loop *batch = &product->batch.axes[0];
    const CLBlastStatusCode status =
        product->batch.rank == 0
            ? CLBlastSgemm(CLBlastLayoutRowMajor, left.transposed, right.transposed, m, n, k, 1,
                           a.buffer->memory, a.offset, left.pitch, b.buffer->memory, b.offset,
                           right.pitch, 0, c.buffer->memory, c.offset, launch->pitch, &queue, event)
            : CLBlastSgemmStridedBatched(
                  CLBlastLayoutRowMajor, left.transposed, right.transposed, m, n, k, 1,
                  a.buffer->memory, a.offset, left.pitch, (size_t)batch->strides[MF_PRODUCT_A],
                  b.buffer->memory, b.offset, right.pitch, (size_t)batch->strides[MF_PRODUCT_B], 0,
                  c.buffer->memory, c.offset, launch->pitch, m * launch->pitch, batch->count,
                  &queue, event);
    return mf_cl_check(status, "CLBlast was multiplying");
}

minfer_status mf_cl_add_clblast(mf_device_program *program, mf_command *command,
                                mf_device_address sums, size_t pitch) {
    mf_cl_launch *launch;
    MF_TRY(mf_cl_add_launch(program, command, &launch));
    launch->enqueue = enqueue;
    launch->operands[MF_COMMAND_OUT] = sums;
    launch->pitch = pitch;
    launch->starts_earlier = true;
    return MINFER_OK;
}
