/* Pools and resampling. */
#include "backends/opencl/launches/launches.h"

#include <stdlib.h>

static matrix_strides pixel_strides(const mf_device_pool *pool, size_t pixels) {
    return pool->channels_last ? (matrix_strides){(int)pool->channels, 1}
                               : (matrix_strides){1, (int)pixels};
}

minfer_status mf_cl_launch_pool(mf_device_program *program, mf_command *command) {
    const mf_device_pool *pool = &command->pool;
    const mf_cl_variant variant = mf_cl_usual_variant(program, "pool");
    const size_t in_pixels = pool->window[0].input * pool->window[1].input * pool->window[2].input;
    const size_t pixels = mf_cl_window_outputs(pool->window);
    const size_t vectors = mf_divide_up(pool->channels, variant.width);
    const size_t items = pool->batch * pixels * vectors;
    const pool_arguments arguments = {.window = mf_cl_window(pool->window),
                                      .in = pixel_strides(pool, in_pixels),
                                      .out = pixel_strides(pool, pixels),
                                      .items = (unsigned)items,
                                      .channels = (unsigned)pool->channels,
                                      .in_pixels = (unsigned)in_pixels,
                                      .vectors = mf_cl_divisor(vectors),
                                      .pixels = mf_cl_divisor(pixels),
                                      .averages = pool->averages,
                                      .counts_padding = pool->counts_padding};
    return mf_cl_add_kernel(program, command,
                            &(mf_cl_kernel_call){variant, items, MF_CL_ARGUMENTS(arguments)}, NULL);
}

static minfer_status upload_taps(const mf_resampling *resampling, mf_device_buffer *table) {
    const size_t count = resampling->output * resampling->taps;
    struct tap {
        cl_int source;
        cl_float weight;
    } *taps = calloc(count, sizeof *taps);
    MF_ALLOCATED(taps);
    for (size_t i = 0; i < count; i++)
        taps[i] = (struct tap){(cl_int)resampling->sources[i],
                               resampling->weights ? (cl_float)resampling->weights[i] : 1};
    const minfer_status status = mf_cl_allocate(table, count * sizeof *taps, taps);
    free(taps);
    return status;
}

minfer_status mf_cl_launch_resampling(mf_device_program *program, mf_command *command) {
    const mf_resampling *resampling = &command->resampling;
    const mf_cl_variant variant = mf_cl_usual_variant(program, "resample");
    const size_t vectors = mf_divide_up(resampling->inner, variant.width);
    const size_t items = resampling->outer * resampling->output * vectors;
    const resample_arguments arguments = {.items = (unsigned)items,
                                          .input = (unsigned)resampling->input,
                                          .inner = (unsigned)resampling->inner,
                                          .taps = (unsigned)resampling->taps,
                                          .vectors = mf_cl_divisor(vectors),
                                          .output = mf_cl_divisor(resampling->output)};
    mf_cl_launch *launch;
    MF_TRY(mf_cl_add_kernel(program, command,
                            &(mf_cl_kernel_call){variant, items, MF_CL_ARGUMENTS(arguments)},
                            &launch));
    launch->operands[2] = (mf_device_address){&launch->table};
    return upload_taps(resampling, &launch->table);
}
