/* Reads a detector's outputs. Each family's reader lists the boxes that pass the threshold, as
 * corners on the canvas, and detections.c makes an answer of those. */
#ifndef IMAGE_DETECTORS_H
#define IMAGE_DETECTORS_H

#include "answer/answer.h"

/* For one table, and for boxes with their scores apart. Each also says whether the boxes still need
 * non-maximum suppression. */
minfer_status mfi_read_table(const mfi_reading *from, minfer_answer *answer, bool *overlapping);
minfer_status mfi_read_boxes(const mfi_reading *from, minfer_answer *answer, bool *overlapping);
/* Fails unless all of the scores are probabilities. */
minfer_status mfi_check_scores(const mfi_reading *from, const mfi_view *view, mfi_table scores);

/* The strides of a YOLO's grids if they have this many cells in all, or null. A zero ends them. */
const size_t *mfi_yolo_strides(mfi_extent canvas, size_t cells);
static inline size_t mfi_cells_along(size_t pixels, size_t stride) {
    return (pixels + stride - 1) / stride;
}

/* ---- yunet.c ---- */

enum {
    MFI_YUNET_KEYPOINTS = 5
};

bool mfi_has_yunet_heads(const minfer_model *model);
/* Replaces the main output with one table of all heads, decoded, in YOLOv8's form. */
minfer_status mfi_join_yunet_heads(mfi_reading *from);

/* ---- rotated.c ---- */

/* Sets the corners from a box that holds centre, width and height, and the box to their bounds. The
 * angle is in radians, clockwise on the screen. */
void mfi_rotate_box(mfi_item *item, float angle);
float mfi_rotated_overlap(const mfi_item *one, const mfi_item *other);
/* Moves the corners from the canvas to the photo, and sets the box to their bounds. */
void mfi_locate_corners(const minfer_frame *frame, mfi_item *item);

#endif
