/* CropAndResize, TensorFlow's: samples boxes of images on a grid that reaches their corners. */
#include "ops/registry.h"

#include <math.h>

enum {
    IMAGES,
    BOXES,  /* y1, x1, y2, x2, from 0 to 1 */
    OWNERS, /* each box's image */
    SIZE,
    INPUTS
};

typedef struct crop_params {
    bool nearest;
    float outside;
} crop_params;

/* Along one axis: the pixels on both sides of a sample, and the second one's share. */
typedef struct sample {
    bool inside;
    size_t low, high;
    float share;
} sample;

static minfer_status parse(mf_parser *parser, void *params) {
    *(crop_params *)params =
        (crop_params){mf_attribute_choice(parser, "mode", MF_CHOICES("bilinear", "nearest")) == 1,
                      mf_attribute_float(parser, "extrapolation_value", 0)};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, BOXES, IMAGES));
    MF_TRY(mf_check_type(step, OWNERS, MF_INDICES));
    return mf_check_type(step, SIZE, MF_INDICES);
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *boxes = step->in[BOXES], *size = step->in[SIZE];
    MF_TRY(mf_check_rank(step, IMAGES, 4, 4));
    MF_REQUIRE(boxes->rank == 2 && boxes->dims[1] == 4 &&
                   mf_count(step->in[OWNERS]) == (size_t)boxes->dims[0],
               "the boxes have the shape %s, and should have four numbers and an image each",
               mf_shape_text(boxes).text);
    MF_REQUIRE(mf_count(size) == 2 && mf_read_int(size, 0) > 0 && mf_read_int(size, 1) > 0,
               "crop_size should be two positive numbers");
    mf_copy_shape(step->out[0], &(mf_tensor){.rank = 4,
                                             .dims = {boxes->dims[0], step->in[IMAGES]->dims[1],
                                                      mf_read_int(size, 0), mf_read_int(size, 1)}});
    MF_TRY(mf_check_shape(step->out[0]));
    step->worker_bytes =
        mf_times(mf_saturate((uint64_t)step->out[0]->dims[2] + (uint64_t)step->out[0]->dims[3]),
                 sizeof(sample));
    step->flops = 16 * (double)mf_count(step->out[0]);
    return MINFER_OK;
}

static sample locate(const mf_step *step, const float *box, int axis, size_t index) {
    const int64_t pixels = step->in[IMAGES]->dims[2 + axis], samples = step->out[0]->dims[2 + axis];
    const float first = box[axis], last = box[2 + axis], reach = (float)(pixels - 1);
    float at = samples == 1 ? 0.5F * (first + last) * reach
               : (int64_t)index == samples - 1
                   ? last * reach
                   : first * reach + (float)index * ((last - first) * reach / (float)(samples - 1));
    if (!(at >= 0 && at <= reach))
        return (sample){0};
    if (((const crop_params *)step->params)->nearest)
        at = roundf(at);
    const size_t end = (size_t)pixels - 1;
    return (sample){true, mf_min((size_t)at, end), mf_min((size_t)ceilf(at), end), at - floorf(at)};
}

static float between(float low, float high, float share) {
    return share > 0 ? low + (high - low) * share : low;
}

/* `samples` has those of each row, and then those of each column. */
static void crop_plane(const mf_step *step, const sample *samples, const float *plane, float *out) {
    const size_t width = (size_t)step->in[IMAGES]->dims[3];
    const size_t rows = (size_t)step->out[0]->dims[2], columns = (size_t)step->out[0]->dims[3];
    for (size_t row = 0; row < rows; row++) {
        const sample y = samples[row];
        const float *top = plane + y.low * width, *bottom = plane + y.high * width;
        for (size_t column = 0; column < columns; column++) {
            const sample x = samples[rows + column];
            *out++ = x.inside && y.inside
                         ? between(between(top[x.low], top[x.high], x.share),
                                   between(bottom[x.low], bottom[x.high], x.share), y.share)
                         : ((const crop_params *)step->params)->outside;
        }
    }
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *images = step->in[IMAGES], *out = step->out[0];
    const size_t channels = (size_t)images->dims[1];
    const mf_range planes = mf_share(worker, mf_span(out, 0, 2));
    for (size_t i = planes.begin; i < planes.end; i++) {
        const int64_t image = mf_read_int(step->in[OWNERS], i / channels);
        MF_REQUIRE(image >= 0 && image < images->dims[0],
                   "a box names image %" PRId64 ", and there are %" PRId64, image, images->dims[0]);
        const size_t plane = (size_t)image * channels + i % channels;
        const float *box = (const float *)step->in[BOXES]->data + i / channels * 4;
        sample *next = worker->scratch;
        for (int axis = 0; axis < 2 && (i == planes.begin || i % channels == 0); axis++)
            for (size_t j = 0; j < (size_t)out->dims[2 + axis]; j++)
                *next++ = locate(step, box, axis, j);
        crop_plane(step, worker->scratch,
                   (const float *)images->data + plane * mf_span(images, 2, 4),
                   (float *)out->data + i * mf_span(out, 2, 4));
    }
    return MINFER_OK;
}

const mf_op mf_op_crop_and_resize = {
    .name = "CropAndResize",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {INPUTS, INPUTS},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .shape_inputs = MF_INPUT(SIZE),
    .accepts = MF_FLOATS,
    .computes = MF_TYPE(FLOAT32),
    .params_size = sizeof(crop_params),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
