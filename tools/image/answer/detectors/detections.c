/* The answer of any detector: its boxes without duplicates, in the photo's own pixels. */
#include "answer/detectors/detectors.h"
#include "answer/maps/maps.h"

/* Boxes that all lie within this are fractions of the canvas, not pixels. */
static const float largest_fraction = 2;
/* How far quantisation may take a probability past 0 or 1. */
static const float score_slack = 0.02F;

minfer_status mfi_check_scores(const mfi_reading *from, const mfi_view *view, mfi_table scores) {
    /* A model that suppresses duplicates itself may fill its spare rows with -1. */
    const float least = scores.columns == 1 ? -1 : -score_slack;
    const float *odd = mfi_find_outside(&scores, least, 1 + score_slack);
    if (!odd || mfi_chosen(from->recipe, MFI_KEY_ACTIVATION, MFI_ACTIVATION_NONE))
        return MINFER_OK;
    return mfi_unexpected_values(from->recipe, view, "it has %g where a probability belongs", *odd);
}

/* A DETR counts positions over the pixels that its mask leaves in, so its fractions are of those.
 */
static void scale_fractions(const minfer_frame *frame, minfer_answer *answer) {
    for (size_t i = 0; i < answer->count; i++)
        if (!mfi_all_within(answer->items[i].box, 4, -largest_fraction, largest_fraction))
            return;
    const mfi_placement *place = &frame->placement;
    const mfi_extent seen = mfi_masks_padding(frame->recipe) ? place->resized : place->canvas;
    const float sides[] = {fminf((float)seen.width, (float)place->canvas.width),
                           fminf((float)seen.height, (float)place->canvas.height)};
    for (size_t i = 0; i < answer->count; i++)
        for (size_t side = 0; side < 4; side++)
            answer->items[i].box[side] *= sides[side % 2];
}

/* It ends after it starts, and its centre is within half a canvas of the canvas. */
static bool is_plausible(const float *box, mfi_extent canvas) {
    const float sides[] = {(float)canvas.width, (float)canvas.height};
    for (size_t axis = 0; axis < 2; axis++)
        if (!(box[axis + 2] >= box[axis] &&
              fabsf(box[axis] + box[axis + 2] - sides[axis]) <= 2 * sides[axis]))
            return false;
    return true;
}

static minfer_status check_guessed_boxes(const mfi_reading *from, const minfer_answer *answer) {
    const minfer_recipe *recipe = from->recipe;
    if (recipe->settings[MFI_KEY_DETECTOR].source != mfi_from_shapes || recipe->head.is_ultralytics)
        return MINFER_OK;
    size_t odd = 0;
    for (size_t i = 0; i < answer->count; i++)
        odd += !is_plausible(answer->items[i].box, from->frame->placement.canvas);
    if (odd <= answer->count / 2)
        return MINFER_OK;
    return mfi_unexpected_values(recipe, &from->main.view,
                                 "%zu of %zu boxes are inside out or far from the photo", odd,
                                 answer->count);
}

/* ---- From the canvas to the photo ---- */

static void clip_to_photo(const minfer_frame *frame, float *point) {
    point[0] = fminf(fmaxf(point[0], 0), (float)frame->placement.photo.width);
    point[1] = fminf(fmaxf(point[1], 0), (float)frame->placement.photo.height);
}

static void move_to_photo(const minfer_frame *frame, mfi_item *item) {
    if (frame->recipe->head.is_rotated)
        mfi_locate_corners(frame, item);
    for (float *point = item->box; point < item->box + 4; point += 2) {
        if (!frame->recipe->head.is_rotated)
            minfer_frame_locate(frame, &point[0], &point[1]);
        clip_to_photo(frame, point);
    }
}

static minfer_status read_keypoints(const mfi_reading *from, minfer_answer *answer) {
    const mfi_head *head = &from->recipe->head;
    const mfi_table table = mfi_table_of(&from->main, from->recipe->output.transposed);
    const size_t width = head->keypoints * head->keypoint_columns;
    if (table.columns < width)
        return mfi_unexpected_shape(&from->main.view);
    float *point = answer->keypoints =
        mfi_allocate(answer->count * head->keypoints, 3 * sizeof(float));
    if (!point)
        return OUT_OF_MEMORY();
    for (const mfi_item *item = answer->items; item < answer->items + answer->count; item++) {
        for (size_t column = table.columns - width; column < table.columns;
             column += head->keypoint_columns, point += 3) {
            for (size_t i = 0; i < 3; i++)
                point[i] = i < head->keypoint_columns ? mfi_cell(&table, item->row, column + i) : 1;
            minfer_frame_locate(from->frame, &point[0], &point[1]);
            clip_to_photo(from->frame, point);
        }
    }
    return MINFER_OK;
}

/* ---- Non-maximum suppression ---- */

static float area(const float *box) {
    return fmaxf(box[2] - box[0], 0) * fmaxf(box[3] - box[1], 0);
}

static float upright_overlap(const mfi_item *first, const mfi_item *second) {
    const float *one = first->box, *other = second->box;
    const float common = area((const float[]){fmaxf(one[0], other[0]), fmaxf(one[1], other[1]),
                                              fminf(one[2], other[2]), fminf(one[3], other[3])});
    return common / (area(one) + area(other) - common);
}

static bool repeats(const minfer_recipe *recipe, const mfi_item *item, const mfi_item *better,
                    size_t count) {
    for (size_t i = 0; i < count; i++)
        if (better[i].index == item->index &&
            (recipe->head.is_rotated ? mfi_rotated_overlap : upright_overlap)(&better[i], item) >
                mfi_number(recipe, MFI_KEY_IOU))
            return true;
    return false;
}

static bool is_on_photo(const minfer_frame *frame, mfi_item item) {
    move_to_photo(frame, &item);
    return area(item.box) > 0;
}

/* Moves the boxes to keep to the front, in order, until enough of them are on the photo. The others
 * end up behind them, since a rotated box that is dropped still suppresses worse ones, as in the
 * Fast NMS that its models come with. */
static void keep_best(const mfi_reading *from, minfer_answer *answer, bool overlapping) {
    const minfer_recipe *recipe = from->recipe;
    mfi_item *items = answer->items;
    size_t kept = 0, shown = 0;
    for (size_t i = 0; i < answer->count && (double)shown < mfi_number(recipe, MFI_KEY_TOP); i++) {
        const mfi_item item = items[i];
        if (overlapping && repeats(recipe, &item, items, recipe->head.is_rotated ? i : kept))
            continue;
        items[i] = items[kept];
        items[kept++] = item;
        shown += is_on_photo(from->frame, item);
    }
    answer->count = kept;
}

/* Those that lie wholly in a letterbox's bars go. */
static void move_all_to_photo(const minfer_frame *frame, minfer_answer *answer) {
    size_t kept = 0;
    for (size_t i = 0; i < answer->count; i++) {
        move_to_photo(frame, &answer->items[i]);
        if (area(answer->items[i].box) > 0)
            answer->items[kept++] = answer->items[i];
    }
    answer->count = kept;
}

minfer_status mfi_read_detections(mfi_reading *from, minfer_answer *answer) {
    const minfer_recipe *recipe = from->recipe;
    if (mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_YUNET))
        TRY(mfi_join_yunet_heads(from));
    bool overlapping = false;
    TRY((from->scores.values ? mfi_read_boxes : mfi_read_table)(from, answer, &overlapping));
    scale_fractions(from->frame, answer);
    TRY(check_guessed_boxes(from, answer));
    mfi_sort_items(answer);
    keep_best(from, answer, overlapping);
    move_all_to_photo(from->frame, answer);
    if (from->masks.values)
        TRY(mfi_read_instance_masks(from, answer));
    return recipe->head.keypoints ? read_keypoints(from, answer) : MINFER_OK;
}
