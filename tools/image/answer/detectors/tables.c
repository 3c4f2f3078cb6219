/* Detectors that give one table, with a row for each box:
 *
 *     yolov5       centre x, centre y, width, height, objectness, a score for each class
 *     yolox        the same, with the box still relative to its cell unless the export decodes it
 *     yolov8       centre x, centre y, width, height, a score for each class
 *     end-to-end   left, top, right, bottom, score, class
 *     rt-detr      as yolov8, or centre x, centre y, width, height, score, class; in fractions
 *
 * Mask coefficients, keypoints or an angle may follow. With an angle, the box is always a centre
 * and a size. */
#include "answer/detectors/detectors.h"

enum {
    /* YOLOv7 has batch, left, top, right, bottom, class, score. */
    YOLOV7_COLUMNS = 7
};

const size_t *mfi_yolo_strides(mfi_extent canvas, size_t cells) {
    static const size_t choices[][5] = {{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        size_t total = 0;
        for (const size_t *stride = choices[i]; *stride; stride++)
            total +=
                mfi_cells_along(canvas.width, *stride) * mfi_cells_along(canvas.height, *stride);
        if (total == cells)
            return choices[i];
    }
    return NULL;
}

/* Whether the boxes' centres are still offsets within their grid cells. Those average about 0.5,
 * where decoded centres average half the canvas. */
static bool is_relative_to_cells(const mfi_table *table, mfi_extent canvas) {
    double sum = 0;
    for (size_t row = 0; row < table->rows; row++)
        sum += mfi_cell(table, row, 0);
    return sum / (double)table->rows < (double)canvas.width / 8;
}

static void leave_cell(const size_t *stride, mfi_extent canvas, mfi_item *item) {
    size_t cell = item->row;
    for (;; stride++) {
        const size_t cells =
            mfi_cells_along(canvas.width, *stride) * mfi_cells_along(canvas.height, *stride);
        if (cell < cells)
            break;
        cell -= cells;
    }
    const size_t across = mfi_cells_along(canvas.width, *stride);
    const size_t corner[] = {cell % across, cell / across};
    for (size_t axis = 0; axis < 2; axis++) {
        item->box[axis] = (item->box[axis] + (float)corner[axis]) * (float)*stride;
        item->box[axis + 2] = expf(item->box[axis + 2]) * (float)*stride;
    }
}

/* For a box that holds a centre and a size. */
static void find_corners(const minfer_recipe *recipe, const mfi_table *table, mfi_item *item) {
    if (recipe->head.is_rotated)
        mfi_rotate_box(item, mfi_cell(table, item->row, table->columns - 1));
    else
        mfi_to_corners(item->box);
}

static minfer_status read_scored_rows(const mfi_reading *from, const mfi_table *table,
                                      minfer_answer *answer) {
    const minfer_recipe *recipe = from->recipe;
    const mfi_extent canvas = from->frame->placement.canvas;
    const bool is_yolox = mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_YOLOX);
    const bool has_objectness =
        is_yolox || mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_YOLOV5);
    const size_t first = MFI_BOX_COLUMNS + has_objectness;
    const size_t end = recipe->output.classes ? first + recipe->output.classes : table->columns;
    if (table->columns < end || end <= first)
        return mfi_unexpected_shape(&from->main.view);
    TRY(mfi_check_scores(from, &from->main.view, mfi_columns(table, MFI_BOX_COLUMNS, end)));
    const size_t *strides = is_yolox && is_relative_to_cells(table, canvas)
                                ? mfi_yolo_strides(canvas, table->rows)
                                : NULL;

    for (size_t row = 0; row < table->rows; row++) {
        const size_t best = mfi_best_column(table, row, first, end);
        const float objectness = has_objectness ? mfi_cell(table, row, MFI_BOX_COLUMNS) : 1;
        const float score = objectness * mfi_cell(table, row, best);
        if (!(score >= mfi_number(recipe, MFI_KEY_THRESHOLD)))
            continue;
        mfi_item *item = &answer->items[answer->count++];
        *item = (mfi_item){best - first, score, .row = row};
        for (size_t i = 0; i < MFI_BOX_COLUMNS; i++)
            item->box[i] = mfi_cell(table, row, i);
        if (strides)
            leave_cell(strides, canvas, item);
        find_corners(recipe, table, item);
    }
    return MINFER_OK;
}

static minfer_status read_final_rows(const mfi_reading *from, const mfi_table *table,
                                     minfer_answer *answer) {
    const minfer_recipe *recipe = from->recipe;
    if (table->columns < MFI_FINAL_COLUMNS)
        return mfi_unexpected_shape(&from->main.view);
    const bool is_yolov7 = table->columns == YOLOV7_COLUMNS && !recipe->head.is_rotated;
    const bool centred =
        recipe->head.is_rotated || mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_RT_DETR);
    const size_t score_column = is_yolov7 ? 6 : 4;
    TRY(mfi_check_scores(from, &from->main.view,
                         mfi_columns(table, score_column, score_column + 1)));
    if (recipe->settings[MFI_KEY_DETECTOR].source == mfi_from_shapes &&
        !mfi_is_whole_column(table, MFI_CLASS_COLUMN))
        return mfi_unexpected_values(recipe, &from->main.view, "its class numbers are not whole");

    for (size_t row = 0; row < table->rows; row++) {
        const float index = mfi_cell(table, row, MFI_CLASS_COLUMN);
        const float score = mfi_cell(table, row, score_column);
        if (!(score >= mfi_number(recipe, MFI_KEY_THRESHOLD) && index >= 0 && index < 1e9))
            continue;
        mfi_item *item = &answer->items[answer->count++];
        *item = (mfi_item){(size_t)index, score, .row = row};
        for (size_t i = 0; i < MFI_BOX_COLUMNS; i++)
            item->box[i] = mfi_cell(table, row, is_yolov7 + i);
        if (centred)
            find_corners(recipe, table, item);
    }
    return MINFER_OK;
}

minfer_status mfi_read_table(const mfi_reading *from, minfer_answer *answer, bool *overlapping) {
    const minfer_recipe *recipe = from->recipe;
    const mfi_table table = mfi_table_of(&from->main, recipe->output.transposed);
    TRY(mfi_reserve_items(answer, table.rows));
    const bool is_rt_detr = mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_RT_DETR);
    /* RT-DETR's two forms have the same shape if there are two classes. */
    const bool is_final = mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_END_TO_END) ||
                          (is_rt_detr && table.columns == MFI_FINAL_COLUMNS &&
                           mfi_is_whole_column(&table, MFI_CLASS_COLUMN));
    *overlapping = !is_final && !is_rt_detr;
    return (is_final ? read_final_rows : read_scored_rows)(from, &table, answer);
}
