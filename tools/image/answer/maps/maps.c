/* Finds the photo's pixels in a coarse map, and enlarges the map on request. */
#include "answer/maps/maps.h"

#include <stdlib.h>

typedef struct axis {
    size_t photo, resized, canvas, map;
    ptrdiff_t offset;
    mfi_enlarging enlarging;
} axis;

/* The position of a pixel's centre among the centres of the map's cells. */
static double cell_position(const axis *along, size_t pixel, double on_canvas) {
    if (along->enlarging == MFI_NEAREST) {
        const double corner = (double)pixel * (double)along->resized / (double)along->photo;
        return floor((corner + (double)along->offset) * (double)along->map / (double)along->canvas);
    }
    if (along->enlarging == MFI_ALIGNED_CORNERS && along->resized == along->canvas &&
        along->photo > 1)
        return (double)pixel * (double)(along->map - 1) / (double)(along->photo - 1);
    return on_canvas * (double)along->map / (double)along->canvas - 0.5;
}

static void locate_along(axis along, mfi_neighbours *pixels) {
    for (size_t i = along.photo; i-- > 0;) {
        const double on_canvas =
            ((double)i + 0.5) * (double)along.resized / (double)along.photo + (double)along.offset;
        const double last = (double)along.map - 1;
        const double cell = fmin(fmax(cell_position(&along, i, on_canvas), 0), last);
        mfi_neighbours *pixel = &pixels[i];
        *pixel = (mfi_neighbours){(size_t)cell, (size_t)fmin(cell + 1, last),
                                  (float)(cell - floor(cell)),
                                  on_canvas < 0 || on_canvas > (double)along.canvas, i + 1};
        if (i + 1 < along.photo && pixel[1].before == pixel->before &&
            pixel[1].cropped == pixel->cropped)
            pixel->run_end = pixel[1].run_end;
    }
}

minfer_status mfi_keep_coarse_map(const minfer_frame *frame, mfi_numbers *output, mfi_map map,
                                  minfer_answer *answer) {
    const mfi_placement *placement = &frame->placement;
    const mfi_extent photo = placement->photo;
    if (map.width == 0 || map.height == 0)
        return mfi_unexpected_shape(&output->view);
    mfi_coarse_map *coarse = answer->coarse = malloc(sizeof *coarse);
    if (!coarse)
        return OUT_OF_MEMORY();
    *coarse = (mfi_coarse_map){
        .map = map,
        .values = output->values,
        .columns = mfi_allocate(photo.width + photo.height, sizeof(mfi_neighbours))};
    output->values = NULL;
    if (!coarse->columns)
        return OUT_OF_MEMORY();
    coarse->rows = coarse->columns + photo.width;
    const mfi_enlarging enlarging = frame->recipe->head.enlarging;
    locate_along((axis){photo.width, placement->resized.width, placement->canvas.width, map.width,
                        placement->left, enlarging},
                 coarse->columns);
    locate_along((axis){photo.height, placement->resized.height, placement->canvas.height,
                        map.height, placement->top, enlarging},
                 coarse->rows);
    return MINFER_OK;
}

void mfi_coarse_map_free(mfi_coarse_map *coarse) {
    if (!coarse)
        return;
    free(coarse->coefficients);
    free(coarse->winners);
    free(coarse->columns);
    free(coarse->values);
    free(coarse);
}

const minfer_image *minfer_answer_image(const minfer_answer *answer) {
    if (!answer)
        return NULL;
    minfer_image *image = answer->image, *earlier = NULL;
    if (image || !answer->coarse)
        return image;
    if (mfi_image_new(answer->photo, 1, &image) != MINFER_OK)
        return NULL;
    /* Of threads that ask at once, each paints an image, and all use the first that is done. */
    if (answer->coarse->kind->paint(answer, image) == MINFER_OK &&
        atomic_compare_exchange_strong(&((minfer_answer *)answer)->image, &earlier, image))
        return image;
    minfer_image_free(image);
    return earlier;
}

const char *minfer_answer_map_kind(const minfer_answer *answer) {
    return answer && answer->coarse ? answer->coarse->kind->name : NULL;
}

minfer_status minfer_answer_map(const minfer_answer *answer, float *values, size_t count) {
    if (!answer || !values)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    if (!answer->coarse)
        return IMAGE_FAIL(ARGUMENT, "the answer has no mask, matte or depth");
    const mfi_extent photo = answer->photo;
    if (count != photo.width * photo.height)
        return IMAGE_FAIL(ARGUMENT, "the map has %zux%zu values, not %zu", photo.height,
                          photo.width, count);
    const mfi_map_kind *kind = answer->coarse->kind;
    const minfer_image *mask = kind->value_at ? NULL : minfer_answer_image(answer);
    if (!kind->value_at && !mask)
        return OUT_OF_MEMORY();
    for (size_t y = 0, i = 0; y < photo.height; y++)
        for (size_t x = 0; x < photo.width; x++, i++)
            values[i] = mask ? (float)(mask->pixels[i] != 0) : kind->value_at(answer->coarse, x, y);
    return MINFER_OK;
}
