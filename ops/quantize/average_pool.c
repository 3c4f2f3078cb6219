/* IntegerAveragePool(x, x_scale, x_zero, y_scale, y_zero). It has AveragePool's parameters, and in
 * its global form they are zero. */
#include "ops/engines/reduce.h"
#include "ops/pool/pool.h"
#include "ops/quantize/operands.h"
#include "ops/registry.h"

enum {
    X = 0,
    Y_SCALE = 3,
    INPUTS = 5
};

enum {
    /* Windows that are at most this many bytes apart are worth summing in the same vectors. */
    NEAR_WINDOWS = 32
};

/* com.microsoft's pools may have their channels last in the file. */
static minfer_status parse_global(mf_parser *parser, void *params) {
    (void)params;
    if (mf_attribute_flag(parser, "channels_last", false))
        parser->operation->layout = MF_LAYOUT_FIXED;
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *params) {
    MF_TRY(mf_parse_average_pool(parser, params));
    mf_pooling_params *pool = params;
    if (pool->divisor == MF_DIVIDE_BY_PADDED_TAPS)
        pool->divisor = MF_DIVIDE_BY_ALL_TAPS;
    return parse_global(parser, params);
}

static bool has_channels_last(const mf_step *step) {
    return step->operation->channels_last_in || step->operation->layout == MF_LAYOUT_FIXED;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_quantized_input(step, X));
    return mf_type_quantized_output(step, Y_SCALE, step->in[X]->dtype);
}

static minfer_status infer(mf_step *step) {
    const mf_pooling_params *params = step->params;
    const mf_tensor *x = step->in[X];
    const bool last = has_channels_last(step);
    mf_window *window = step->plan;
    MF_TRY(mf_check_per_tensor(step, X + 1));
    MF_TRY(mf_check_per_tensor(step, Y_SCALE));
    MF_TRY(mf_check_rank(step, X, 3, 2 + MF_WINDOW_AXES));
    if (params->window.kernel[0] > 0) {
        MF_TRY(mf_resolve_window(&params->window, x, last, NULL, window));
    } else if (step->symbolic) {
        mf_set_reduced_shape(step->out[0], x, ~(1U | 1U << mf_stored_axis(last, 1, x->rank)), true);
        return MINFER_OK;
    } else {
        MF_TRY(mf_resolve_window(&MF_PLAIN_WINDOW, x, last, &x->dims[last ? 1 : 2], window));
    }
    mf_set_window_output(window, window->dims.channels, last, step->out[0]);
    return MINFER_OK;
}

static minfer_status plan(mf_step *step) {
    step->flops = (double)mf_count(step->out[0]) * (double)mf_window_size(step->plan);
    return MINFER_OK;
}

/* Points the box at the window of one pixel of the output, counted over the whole batch. */
static void place_box(const mf_step *step, const mf_quantized_bytes *x, size_t channels,
                      size_t pixel, mf_byte_box *box) {
    const mf_pooling_params *params = step->params;
    const mf_window *window = step->plan;
    size_t rest = pixel, start = 0, stride = channels, divisor = 1;
    for (int i = MF_WINDOW_AXES - 1; i >= 0; i--) {
        const mf_window_axis *axis = &window->axes[i];
        const size_t position = rest % axis->output;
        const mf_range taps = mf_window_taps(axis, position);
        box->counts[i] = taps.end - taps.begin;
        box->strides[i] = axis->dilation * stride;
        start += box->counts[i] > 0 ? mf_window_source(axis, position, taps.begin) * stride : 0;
        divisor *= params->divisor == MF_DIVIDE_BY_ALL_TAPS ? axis->kernel
                   : params->divisor == MF_DIVIDE_BY_PADDED_TAPS
                       ? mf_window_padded_taps(*axis, position)
                       : box->counts[i];
        rest /= axis->output;
        stride *= axis->input;
    }
    box->in.data = (const char *)x->data + rest * stride + start;
    box->in.scale = x->scale / (mf_scale_at(step->in[Y_SCALE], 0) * (float)mf_max(divisor, 1));
    box->channels = channels;
    box->out = mf_element(step->out[0], pixel * channels);
}

/* How many pixels from this one on have windows that lie, along the row, wholly in the input. */
static size_t unpadded_pixels(const mf_window_axis *x, size_t pixel) {
    const size_t position = pixel % x->output, first = mf_window_source(x, position, 0);
    if (first >= x->input || x->input - first < mf_window_extent(x))
        return 0;
    return mf_min((x->input - first - mf_window_extent(x)) / x->stride + 1, x->output - position);
}

/* Windows that lie side by side are summed as if they were the channels of one. With a stride, so
 * are those between them, which are then dropped. */
static void sum_side_by_side(const mf_step *step, mf_byte_box *box, size_t pixels) {
    const size_t stride = ((const mf_window *)step->plan)->axes[2].stride, channels = box->channels;
    uint8_t all[MF_BLOCK];
    void *out = box->out;
    box->channels = ((pixels - 1) * stride + 1) * channels;
    box->out = stride > 1 ? all : out;
    step->kernels->quantized.sum_box(box);
    if (stride > 1)
        step->kernels->movement.copy(
            all, out, channels, &(mf_copy_axis){1},
            &(mf_copy_axis){pixels, (ptrdiff_t)(stride * channels), (ptrdiff_t)channels});
}

static bool is_global(const mf_window *window) {
    bool global = true;
    for (int i = 0; i < MF_WINDOW_AXES; i++) {
        const mf_window_axis *axis = &window->axes[i];
        global &= axis->output == 1 && axis->kernel == axis->input && axis->dilation == 1 &&
                  axis->pad_begin == 0;
    }
    return global;
}

/* Averages whole images of one channel each. */
static void average_images(const mf_step *step, mf_quantized_bytes x, mf_output_quantization to,
                           mf_range images) {
    const size_t size = mf_window_inputs(step->plan);
    const uint8_t flip = mf_flip(x.dtype);
    const uint32_t zeros = (uint32_t)size * (uint32_t)(x.zero + flip);
    const float scale = x.scale / (mf_scale_at(step->in[Y_SCALE], 0) * (float)mf_max(size, 1));
    const float one = 1, zero = (float)to.zero;
    float reals[MF_BLOCK];
    for (size_t first = images.begin; first < images.end; first += MF_BLOCK) {
        const size_t count = mf_min(images.end - first, MF_BLOCK);
        for (size_t i = 0; i < count; i++) {
            const char *image = (const char *)x.data + (first + i) * size;
            reals[i] =
                scale *
                (float)(int32_t)(step->kernels->quantized.sum_bytes(image, size, flip) - zeros);
        }
        step->kernels->elementwise.quantize(
            reals, mf_element(step->out[0], first), count,
            (mf_byte_scale){&one, &zero, .is_signed = to.dtype == MINFER_INT8});
    }
}

/* In ONNX's order, each channel is an image. */
static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_window *window = step->plan;
    const mf_window_axis *across = &window->axes[2];
    const mf_quantized_bytes x = mf_read_quantized_input(step, X);
    const size_t channels = has_channels_last(step) ? window->channels : 1;
    mf_byte_box box = {.in = x,
                       .end = (const char *)x.data + mf_bytes(step->in[X]),
                       .to = mf_read_output_quantization(step, Y_SCALE)};
    const mf_range own = mf_share(worker, mf_count(step->out[0]) / channels);
    if (channels == 1 && is_global(window)) {
        average_images(step, x, box.to, own);
        return MINFER_OK;
    }
    const size_t apart = mf_times(across->stride, channels);
    const size_t most = across->stride == 1     ? SIZE_MAX
                        : apart <= NEAR_WINDOWS ? MF_BLOCK / apart
                                                : 1;
    for (size_t pixel = own.begin, count; pixel < own.end; pixel += count) {
        count = mf_max(mf_min(mf_min(unpadded_pixels(across, pixel), most), own.end - pixel), 1);
        place_box(step, &x, channels, pixel, &box);
        if (count > 1)
            sum_side_by_side(step, &box, count);
        else
            step->kernels->quantized.sum_box(&box);
    }
    return MINFER_OK;
}

#define POOL                                                                                       \
    .name = "IntegerAveragePool", .domain = MF_DOMAIN_INTERNAL, .inputs = {2, INPUTS},             \
    .outputs = {1, 1}, .flags = MF_OP_KEEPS_RANK | MF_OP_SYMBOLIC, .layout = MF_LAYOUT_FOLLOWS,    \
    .computes = MF_TYPE(FLOAT32), .params_size = sizeof(mf_pooling_params),                        \
    .plan_size = sizeof(mf_window), .types = types, .infer = infer, .plan = plan, .run = run

const mf_op mf_op_integer_average_pool = {POOL, .parse = parse};
const mf_op mf_op_integer_global_average_pool = {POOL, .parse = parse_global};
