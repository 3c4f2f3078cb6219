/* A mask for each detection. It is a channel of its own, as in RF-DETR and Mask R-CNN, or a
 * weighted sum of prototype masks that counts only within the box, as in YOLOv8. */
#include <stdlib.h>

#include "answer/maps/maps.h"

typedef struct region {
    size_t left, top, right, bottom;
} region;

/* The pixels in which an item's mask counts. */
static region region_of(const minfer_answer *answer, size_t item) {
    const float *box = answer->items[item].box;
    const mfi_extent photo = answer->photo;
    if (!answer->coarse->coefficients)
        return (region){0, 0, photo.width, photo.height};
    return (region){(size_t)box[0], (size_t)box[1], (size_t)fmin(box[2], (double)photo.width),
                    (size_t)fmin(box[3], (double)photo.height)};
}

/* The item's scores. If they are mixed, that is in `scratch`, and only under the region. */
static const float *scores_of(const minfer_answer *answer, size_t item, region within,
                              float *scratch) {
    const mfi_coarse_map *from = answer->coarse;
    const mfi_map map = from->map;
    if (!from->coefficients)
        return from->values + answer->items[item].row * map.channel_step;
    const size_t left = from->columns[within.left].before;
    const size_t right = from->columns[within.right - 1].after;
    for (size_t y = from->rows[within.top].before; y <= from->rows[within.bottom - 1].after; y++) {
        float *sums = scratch + y * map.width;
        for (size_t channel = 0; channel < map.channels; channel++) {
            const float weight = from->coefficients[item * map.channels + channel];
            const float *prototype = from->values + channel * map.channel_step + y * map.width;
            for (size_t x = left; x <= right; x++)
                sums[x] = (channel ? sums[x] : 0) + weight * prototype[x];
        }
    }
    return scratch;
}

/* Paints the item's number where its mask is. With no image, stops at the first such pixel, and
 * tells whether there is one. */
static bool trace_mask(const minfer_answer *answer, size_t item, float *scratch,
                       minfer_image *image) {
    const mfi_coarse_map *from = answer->coarse;
    const region within = region_of(answer, item);
    if (within.left >= within.right || within.top >= within.bottom)
        return false;
    const float *scores = scores_of(answer, item, within, scratch);
    for (size_t y = within.top; y < within.bottom; y++) {
        for (size_t x = within.left; x < within.right; x++) {
            const mfi_corners around = mfi_corners_of(from, x, y);
            if (!(mfi_interpolate(&around, scores, 1) > from->threshold))
                continue;
            if (!image)
                return true;
            image->pixels[y * image->width + x] = (uint8_t)(item + 1);
        }
    }
    return false;
}

static minfer_status paint_instances(const minfer_answer *answer, minfer_image *image) {
    float *scratch = mfi_allocate(answer->coarse->map.channel_step, sizeof(float));
    if (!scratch)
        return OUT_OF_MEMORY();
    /* The best is painted last, on top. */
    for (size_t item = answer->count < UINT8_MAX ? answer->count : UINT8_MAX; item-- > 0;)
        trace_mask(answer, item, scratch, image);
    free(scratch);
    return MINFER_OK;
}

/* The coefficients end each row of the table. Ultralytics counts a box with an empty mask as no
 * detection. */
static minfer_status keep_coefficients(const mfi_reading *from, minfer_answer *answer) {
    const mfi_table rows = mfi_table_of(&from->main, from->recipe->output.transposed);
    mfi_coarse_map *masks = answer->coarse;
    const size_t channels = masks->map.channels;
    if (channels == 0 || channels > rows.columns)
        return mfi_unexpected_shape(&from->masks.view);
    masks->coefficients = mfi_allocate(answer->count, channels * sizeof(float));
    float *scratch = mfi_allocate(masks->map.channel_step, sizeof(float));
    const minfer_status status = masks->coefficients && scratch ? MINFER_OK : OUT_OF_MEMORY();
    size_t kept = 0;
    for (size_t item = 0; status == MINFER_OK && item < answer->count; item++) {
        answer->items[kept] = answer->items[item];
        for (size_t i = 0; i < channels; i++)
            masks->coefficients[kept * channels + i] =
                mfi_cell(&rows, answer->items[kept].row, rows.columns - channels + i);
        kept += !from->recipe->head.is_ultralytics || trace_mask(answer, kept, scratch, NULL);
    }
    answer->count = kept;
    free(scratch);
    return status;
}

minfer_status mfi_read_instance_masks(mfi_reading *from, minfer_answer *answer) {
    static const mfi_map_kind instances = {"mask", paint_instances};
    const mfi_view *view = &from->masks.view;
    TRY(mfi_keep_coarse_map(from->frame, &from->masks, mfi_map_of(view, false), answer));
    mfi_coarse_map *masks = answer->coarse;
    masks->kind = &instances;
    if (!from->recipe->output.mask_per_box)
        return view->count ? keep_coefficients(from, answer) : mfi_unexpected_shape(view);
    if (view->dims[0] * view->dims[1] != from->main.view.count / MFI_BOX_COLUMNS)
        return mfi_unexpected_shape(view);
    masks->threshold = mfi_all_within(masks->values, view->count, 0, 1) ? 0.5F : 0;
    return MINFER_OK;
}
