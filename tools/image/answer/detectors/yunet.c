/* YuNet, OpenCV's face detector, gives its heads undecoded. For each stride S of 8, 16 and 32, four
 * outputs have a row for each cell of that grid:
 *
 *     cls_S, obj_S   two probabilities, whose geometric mean is the score
 *     bbox_S         the centre as an offset from the cell, and the logarithm of the size, in cells
 *     kps_S          five keypoints, as offsets from the cell */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "answer/detectors/detectors.h"

enum {
    CLASS,
    OBJECTNESS,
    BOX,
    KEYPOINTS,
    HEADS
};

enum {
    KEYPOINT_COLUMNS = 2 * MFI_YUNET_KEYPOINTS,
    COLUMNS = MFI_BOX_COLUMNS + 1 + KEYPOINT_COLUMNS
};

static const size_t strides[] = {8, 16, 32};
static const struct {
    const char *name;
    size_t columns;
} heads[HEADS] = {{"cls", 1}, {"obj", 1}, {"bbox", MFI_BOX_COLUMNS}, {"kps", KEYPOINT_COLUMNS}};

static size_t find_head(const minfer_model *model, size_t head, size_t stride) {
    char name[32];
    snprintf(name, sizeof name, "%s_%zu", heads[head].name, stride);
    for (size_t i = 0; i < minfer_output_count(model); i++)
        if (strcmp(minfer_value_name(minfer_output_info(model, i)), name) == 0)
            return i;
    return MFI_NO_OUTPUT;
}

bool mfi_has_yunet_heads(const minfer_model *model) {
    for (size_t i = 0; i < HEADS * COUNT_OF(strides); i++)
        if (find_head(model, i % HEADS, strides[i / HEADS]) == MFI_NO_OUTPUT)
            return false;
    return minfer_output_count(model) == HEADS * COUNT_OF(strides);
}

static size_t cell_count(mfi_extent canvas, size_t stride) {
    return mfi_cells_along(canvas.width, stride) * mfi_cells_along(canvas.height, stride);
}

static minfer_status read_heads(const mfi_reading *from, size_t stride, mfi_numbers *outputs) {
    const size_t cells = cell_count(from->frame->placement.canvas, stride);
    for (size_t head = 0; head < HEADS; head++) {
        const size_t index = find_head(from->recipe->model, head, stride);
        const mfi_view *view = &outputs[head].view;
        TRY(mfi_read_numbers(from->recipe, minfer_output(from->session, index), &outputs[head]));
        if (view->count != cells * heads[head].columns || view->dims[3] != heads[head].columns)
            return mfi_unexpected_shape(view);
        if (head <= OBJECTNESS)
            TRY(mfi_check_scores(from, view, mfi_table_of(&outputs[head], false)));
    }
    return MINFER_OK;
}

static void decode_cells(const mfi_numbers *outputs, mfi_extent canvas, size_t stride, float *row) {
    const size_t across = mfi_cells_along(canvas.width, stride);
    for (size_t cell = 0; cell < cell_count(canvas, stride); cell++, row += COLUMNS) {
        const size_t corner[] = {cell % across, cell / across};
        const float *box = outputs[BOX].values + cell * MFI_BOX_COLUMNS;
        const float *keypoints = outputs[KEYPOINTS].values + cell * KEYPOINT_COLUMNS;
        for (size_t axis = 0; axis < 2; axis++) {
            row[axis] = (box[axis] + (float)corner[axis]) * (float)stride;
            row[axis + 2] = expf(box[axis + 2]) * (float)stride;
        }
        row[MFI_BOX_COLUMNS] =
            sqrtf(outputs[CLASS].values[cell] * outputs[OBJECTNESS].values[cell]);
        for (size_t i = 0; i < KEYPOINT_COLUMNS; i++)
            row[MFI_BOX_COLUMNS + 1 + i] = (keypoints[i] + (float)corner[i % 2]) * (float)stride;
    }
}

minfer_status mfi_join_yunet_heads(mfi_reading *from) {
    const mfi_extent canvas = from->frame->placement.canvas;
    size_t rows = 0;
    for (size_t i = 0; i < COUNT_OF(strides); i++)
        rows += cell_count(canvas, strides[i]);
    free(from->main.values);
    from->main = (mfi_numbers){
        {from->main.view.name, MINFER_FLOAT32, 2, {1, 1, rows, COLUMNS}, rows * COLUMNS},
        mfi_allocate(rows, COLUMNS * sizeof(float))};
    minfer_status status = from->main.values ? MINFER_OK : OUT_OF_MEMORY();
    for (size_t i = 0, row = 0; status == MINFER_OK && i < COUNT_OF(strides); i++) {
        mfi_numbers outputs[HEADS] = {0};
        status = read_heads(from, strides[i], outputs);
        if (status == MINFER_OK)
            decode_cells(outputs, canvas, strides[i], from->main.values + row * COLUMNS);
        row += cell_count(canvas, strides[i]);
        for (size_t head = 0; head < HEADS; head++)
            free(outputs[head].values);
    }
    return status;
}
