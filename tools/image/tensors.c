/* A frame's tensors: the photo's, and those that some detectors take beside it. */
#include <stdlib.h>
#include <string.h>

#include "frame.h"

typedef struct extra_input {
    int64_t dims[3];
    size_t rank, count, bytes;
    bool is_mask; /* 1 where the photo is; otherwise it holds the width and the height */
} extra_input;

/* False for an input that the frame does not fill. */
static bool describe_extra_input(const minfer_frame *frame, const minfer_value *info,
                                 extra_input *result) {
    const int64_t batch = frame->rank == 4 ? frame->dims[0] : 1;
    const int64_t width = (int64_t)frame->placement.canvas.width;
    const int64_t height = (int64_t)frame->placement.canvas.height;
    if (strcmp(minfer_value_name(info), "pixel_mask") == 0) /* DETR: where the photo is */
        *result = (extra_input){{batch, height, width}, 3, .is_mask = true};
    else if (strcmp(minfer_value_name(info), "orig_target_sizes") == 0) /* RT-DETR: for its boxes */
        *result = (extra_input){{batch, 2}, 2};
    else
        return false;
    result->count = 1;
    for (size_t axis = 0; axis < result->rank; axis++) {
        if (minfer_value_rank(info) == (int32_t)result->rank && minfer_value_dims(info)[axis] > 0)
            result->dims[axis] = minfer_value_dims(info)[axis];
        if (__builtin_mul_overflow(result->count, result->dims[axis], &result->count) ||
            result->count > MFI_DEFAULT_MAX_PIXELS)
            return false;
    }
    result->bytes = result->count * (minfer_dtype_bits(minfer_value_dtype(info)) / 8);
    return result->bytes > 0;
}

bool mfi_masks_padding(const minfer_recipe *recipe) {
    for (size_t i = 0; recipe->geometry.at_top_left && i < minfer_input_count(recipe->model); i++)
        if (strcmp(minfer_value_name(minfer_input_info(recipe->model, i)), "pixel_mask") == 0)
            return true;
    return false;
}

/* Only a processor's own padding is masked, which the model has met in training. A mask of another
 * size than the canvas is stretched over it. */
static bool is_on_photo(const minfer_frame *frame, const extra_input *mask, size_t index) {
    const mfi_placement *place = &frame->placement;
    const size_t height = (size_t)mask->dims[1], width = (size_t)mask->dims[2];
    const ptrdiff_t x = (ptrdiff_t)(index % width * place->canvas.width / width) - place->left;
    const ptrdiff_t y =
        (ptrdiff_t)(index / width % height * place->canvas.height / height) - place->top;
    return !frame->recipe->geometry.sizing ||
           (x >= 0 && y >= 0 && (size_t)x < place->resized.width &&
            (size_t)y < place->resized.height);
}

static minfer_status make_extra_input(const minfer_frame *frame, const extra_input *shape,
                                      minfer_dtype dtype, void **elements) {
    double *values = mfi_allocate(shape->count, sizeof(double));
    *elements = malloc(shape->bytes);
    for (size_t i = 0; values && i < shape->count; i++)
        values[i] = shape->is_mask ? is_on_photo(frame, shape, i)
                                   : (double)(i % 2 ? frame->placement.canvas.height
                                                    : frame->placement.canvas.width);
    const minfer_status status =
        values && *elements
            ? mfi_relay(minfer_convert(MINFER_FLOAT64, values, dtype, *elements, shape->count))
            : OUT_OF_MEMORY();
    free(values);
    return status;
}

static minfer_status allocate_tensors(minfer_frame *frame) {
    const minfer_model *model = frame->recipe->model;
    const mfi_photo_input *input = &frame->recipe->input;
    const mfi_extent canvas = frame->placement.canvas;
    const size_t batch = input->batch ? input->batch : 1;
    const double limit = mfi_number(frame->recipe, MFI_KEY_MAX_PIXELS) > MFI_DEFAULT_MAX_PIXELS
                             ? mfi_number(frame->recipe, MFI_KEY_MAX_PIXELS)
                             : MFI_DEFAULT_MAX_PIXELS;
    if ((double)batch * (double)canvas.width * (double)canvas.height > limit)
        return IMAGE_FAIL(MEMORY, "an input of %zux%zux%zu is past the limit of %.0f pixels", batch,
                          canvas.height, canvas.width, limit);
    if (input->batch)
        frame->dims[frame->rank++] = (int64_t)batch;
    if (!input->channels_last)
        frame->dims[frame->rank++] = (int64_t)input->channels;
    frame->dims[frame->rank++] = (int64_t)canvas.height;
    frame->dims[frame->rank++] = (int64_t)canvas.width;
    if (input->channels_last)
        frame->dims[frame->rank++] = (int64_t)input->channels;
    frame->bytes = batch * input->channels * canvas.height * canvas.width *
                   (minfer_dtype_bits(minfer_value_dtype(input->info)) / 8);
    frame->data = malloc(frame->bytes);
    frame->extra_inputs = mfi_allocate(minfer_input_count(model), sizeof(void *));
    if (!frame->data || !frame->extra_inputs)
        return OUT_OF_MEMORY();

    extra_input shape;
    for (size_t i = 0; i < minfer_input_count(model); i++) {
        const minfer_value *info = minfer_input_info(model, i);
        if (info != input->info && describe_extra_input(frame, info, &shape))
            TRY(make_extra_input(frame, &shape, minfer_value_dtype(info), &frame->extra_inputs[i]));
    }
    return MINFER_OK;
}

minfer_status mfi_frame_allocate(const minfer_recipe *recipe, mfi_placement placement,
                                 minfer_frame **frame) {
    *frame = malloc(sizeof **frame);
    if (!*frame)
        return OUT_OF_MEMORY();
    **frame = (minfer_frame){recipe, placement};
    const minfer_status status = allocate_tensors(*frame);
    if (status != MINFER_OK) {
        minfer_frame_free(*frame);
        *frame = NULL;
    }
    return status;
}

minfer_status mfi_frame_new(const minfer_recipe *recipe, mfi_placement placement,
                            minfer_frame **frame) {
    TRY(mfi_frame_allocate(recipe, placement, frame));
    memset((*frame)->data, 0, (*frame)->bytes);
    return MINFER_OK;
}

void minfer_frame_free(minfer_frame *frame) {
    if (!frame)
        return;
    for (size_t i = 0; frame->extra_inputs && i < minfer_input_count(frame->recipe->model); i++)
        free(frame->extra_inputs[i]);
    free(frame->extra_inputs);
    free(frame->data);
    free(frame);
}

minfer_status mfi_frame_bind(const minfer_frame *frame, minfer_session *session) {
    const minfer_model *model = frame->recipe->model;
    extra_input shape;
    for (size_t i = 0; i < minfer_input_count(model); i++) {
        const minfer_value *info = minfer_input_info(model, i);
        const char *name = minfer_value_name(info);
        const minfer_dtype dtype = minfer_value_dtype(info);
        if (info == frame->recipe->input.info)
            TRY(mfi_relay(minfer_bind(session, name, dtype, frame->dims, (size_t)frame->rank,
                                      frame->data, frame->bytes)));
        else if (describe_extra_input(frame, info, &shape))
            TRY(mfi_relay(minfer_bind(session, name, dtype, shape.dims, shape.rank,
                                      frame->extra_inputs[i], shape.bytes)));
    }
    return MINFER_OK;
}

int32_t minfer_frame_rank(const minfer_frame *frame) {
    return frame ? frame->rank : 0;
}

const int64_t *minfer_frame_dims(const minfer_frame *frame) {
    return frame ? frame->dims : NULL;
}

const void *minfer_frame_data(const minfer_frame *frame) {
    return frame ? frame->data : NULL;
}

size_t minfer_frame_bytes(const minfer_frame *frame) {
    return frame ? frame->bytes : 0;
}
