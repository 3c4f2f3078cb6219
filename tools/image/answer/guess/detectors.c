/* The rules that recognise detectors. */
#include <string.h>

#include "answer/detectors/detectors.h"
#include "answer/guess/guess.h"

enum {
    COCO_CLASSES = 80,
    MASK_PROTOTYPES = 32,
    /* An end-to-end detector gives up to this many boxes; one with grids gives thousands. */
    MAX_FINAL_BOXES = 1000
};

/* Settles on the guess, unless a flag or metadata names the detector. */
static mfi_detector settle(const mfi_outputs *model, mfi_finding *found, mfi_detector guess) {
    found->detector = mfi_is_set(model->recipe, MFI_KEY_DETECTOR)
                          ? (mfi_detector)mfi_choice(model->recipe, MFI_KEY_DETECTOR)
                          : guess;
    return found->detector;
}

static bool has_scores_apart(mfi_detector detector) {
    return detector == MFI_DETECTOR_DETR || detector == MFI_DETECTOR_RF_DETR ||
           detector == MFI_DETECTOR_BOXES;
}

bool mfi_has_yunet(const mfi_outputs *model, mfi_finding *found) {
    found->layout.classes = 1;
    found->layout.is_confirmed = true;
    return mfi_has_yunet_heads(model->recipe->model) &&
           settle(model, found, MFI_DETECTOR_YUNET) == MFI_DETECTOR_YUNET;
}

const mfi_view *mfi_find_other_grid(const mfi_outputs *model, const mfi_output_layout *layout) {
    const mfi_view *main = &model->views[layout->main];
    for (size_t i = 0; i < model->count; i++) {
        const mfi_view *other = &model->views[i];
        const bool has_same_columns = other->dims[3] == main->dims[3] ||
                                      (layout->transposed && other->dims[2] == main->dims[2]);
        if (i == layout->scores || i == layout->ids || other->rank != main->rank ||
            !has_same_columns || !other->count || !main->count ||
            mfi_is_named(other, "raw anchor enc"))
            continue;
        /* A grid has four times the cells of the next, or a little less where sizes round up. */
        const double ratio = (double)main->count / (double)other->count;
        if (fmax(ratio, 1 / ratio) > 3 && fmax(ratio, 1 / ratio) <= 4)
            return other;
    }
    return NULL;
}

/* ---- Boxes and scores in outputs of their own ---- */

/* The higher, the likelier that the output has the scores. */
static int scores_rank(const mfi_view *view) {
    return mfi_is_named(view, "score") + mfi_is_named(view, "score logit conf label");
}

static void find_companions(const mfi_outputs *model, size_t rows, mfi_output_layout *layout) {
    const bool is_rf_detr = strcmp(model->views[layout->main].name, "dets") == 0;
    for (size_t i = 0; i < model->count; i++) {
        const mfi_view *other = &model->views[i];
        if (i == layout->main || other->rank == 0 || mfi_is_named(other, "num_"))
            continue;
        if (other->rank == 4 && mfi_is_named(other, "mask")) {
            /* Small masks that cover each box, and not the canvas, are not read. */
            const mfi_view one = {other->name, .rank = 4, {1, 1, other->dims[2], other->dims[3]}};
            if (other->dims[0] * other->dims[1] == rows && mfi_covers_canvas(model, &one, false) &&
                !mfi_is_named(other, "detection_"))
                layout->masks = i;
            continue;
        }
        if (other->count != rows && other->dims[2] != rows && other->dims[3] != rows)
            continue;
        /* RF-DETR calls its logits "labels". */
        const bool numbers = mfi_is_integral(other) || (mfi_is_named(other, "label class") &&
                                                        !(is_rf_detr && other->rank == 3));
        if (other->count == rows && numbers && !mfi_is_named(other, "score"))
            layout->ids = i;
        else if (layout->scores == MFI_NO_OUTPUT ||
                 scores_rank(other) > scores_rank(&model->views[layout->scores]))
            layout->scores = i;
    }
    layout->mask_per_box = true;
}

bool mfi_has_boxes_and_scores(const mfi_outputs *model, mfi_finding *found) {
    mfi_output_layout *layout = &found->layout;
    const mfi_view *boxes = &model->views[layout->main];
    const bool is_named = mfi_is_named(boxes, "box dets");
    layout->transposed =
        boxes->dims[3] != MFI_BOX_COLUMNS && boxes->rank == 3 && boxes->dims[2] == MFI_BOX_COLUMNS;
    if ((boxes->dims[3] != MFI_BOX_COLUMNS && !layout->transposed) ||
        (!is_named && (scores_rank(boxes) > 0 || (boxes->rank < 3 && !model->task_is_given))) ||
        model->recipe->head.is_rotated)
        return false;
    const size_t rows = boxes->count / MFI_BOX_COLUMNS;
    find_companions(model, rows, layout);
    if (layout->scores == MFI_NO_OUTPUT)
        return false;
    const mfi_view *scores = &model->views[layout->scores];
    const mfi_detector guess =
        mfi_is_named(boxes, "dets") && mfi_is_named(scores, "label")         ? MFI_DETECTOR_RF_DETR
        : mfi_is_named(scores, "logit") || mfi_is_named(boxes, "pred_boxes") ? MFI_DETECTOR_DETR
                                                                             : MFI_DETECTOR_BOXES;
    settle(model, found, guess);
    layout->scores_transposed = scores->dims[2] != rows && found->detector == MFI_DETECTOR_BOXES;
    layout->classes = layout->ids == MFI_NO_OUTPUT && rows > 0 ? scores->count / rows : 0;
    layout->is_confirmed = is_named && scores_rank(scores) > 0;
    return has_scores_apart(found->detector);
}

/* ---- One table ---- */

typedef struct table_shape {
    size_t rows, columns;          /* without the columns of masks, keypoints or an angle */
    bool one_a_cell, three_a_cell; /* of a YOLO's grids */
} table_shape;

static size_t likely_classes(const mfi_outputs *model) {
    return model->recipe->labels.count ? model->recipe->labels.count : COCO_CLASSES;
}

static bool has_three_a_cell(const mfi_outputs *model, size_t rows) {
    return rows % 3 == 0 && mfi_yolo_strides(model->canvas, rows / 3);
}

/* `extra` is the number of columns after the classes. */
static bool is_transposed(const mfi_outputs *model, const mfi_view *table, size_t extra) {
    const minfer_recipe *recipe = model->recipe;
    const size_t down = table->dims[2], across = table->dims[3], classes = likely_classes(model);
    if (table->rank == 2 || down < 5 ||
        mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_END_TO_END) ||
        mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_RT_DETR))
        return false;
    const bool has_scores_down = down == MFI_BOX_COLUMNS + classes + extra;
    if (has_scores_down && recipe->head.is_ultralytics)
        return true;
    if (mfi_yolo_strides(model->canvas, down) || has_three_a_cell(model, down))
        return false;
    if (mfi_yolo_strides(model->canvas, across) || has_scores_down)
        return true;
    return down < across && across != MFI_FINAL_COLUMNS + extra && across != classes + 4 &&
           across != classes + 5;
}

/* A few hundred rows are a model's final boxes or a DETR's queries, but on a small canvas they may
 * also be the cells of grids. Their values tell. */
static bool has_final_boxes(const mfi_outputs *model, table_shape shape, mfi_finding *found) {
    const bool has_six = shape.columns == MFI_FINAL_COLUMNS;
    const bool has_scores = shape.columns == MFI_BOX_COLUMNS + likely_classes(model);
    const bool is_yolov7 = shape.columns == 7 && model->views[found->layout.main].rank == 2;
    if (found->layout.transposed || shape.rows > MAX_FINAL_BOXES ||
        !(has_six || has_scores || is_yolov7))
        return false;
    bool has_class_numbers = false;
    const mfi_numbers *trial = mfi_trial_values(model, found->layout.main);
    if (trial->values && !is_yolov7) {
        const mfi_table table = mfi_table_of(trial, false);
        const mfi_table boxes = mfi_columns(&table, 0, MFI_BOX_COLUMNS);
        has_class_numbers = has_six && mfi_is_whole_column(&table, MFI_CLASS_COLUMN);
        found->detector = MFI_DETECTOR_RT_DETR;
        /* Ultralytics' other heads give pixels. */
        const bool has_fractions =
            !mfi_find_outside(&boxes, 0, 1) && mfi_find_outside(&boxes, 0, 0);
        if ((has_class_numbers || has_scores) && has_fractions &&
            (model->recipe->head.is_ultralytics || mfi_has_centres(&boxes)))
            return true;
    }
    found->detector = MFI_DETECTOR_END_TO_END;
    return (has_six || is_yolov7) &&
           (has_class_numbers || !(shape.one_a_cell || shape.three_a_cell));
}

/* False if the table is none of a YOLO's. */
static bool guess_yolo(const mfi_outputs *model, table_shape shape, mfi_finding *found) {
    const size_t labels = model->recipe->labels.count, columns = shape.columns;
    const bool lacks_objectness = columns == 5 || columns == labels + 4 ||
                                  (columns != labels + 5 && !shape.three_a_cell &&
                                   (found->layout.transposed || columns == COCO_CLASSES + 4));
    found->detector = lacks_objectness   ? MFI_DETECTOR_YOLOV8
                      : shape.one_a_cell ? MFI_DETECTOR_YOLOX
                                         : MFI_DETECTOR_YOLOV5;
    const size_t classes = columns - (lacks_objectness ? 4 : 5);
    found->layout.is_confirmed =
        shape.one_a_cell || shape.three_a_cell || (labels > 0 && classes == labels);
    return model->task_is_given || found->layout.is_confirmed || classes == COCO_CLASSES;
}

/* The number of columns that follow a row's classes. */
static size_t find_extra_columns(const mfi_outputs *model, mfi_output_layout *layout) {
    const mfi_head *head = &model->recipe->head;
    const size_t *dims = model->views[layout->main].dims;
    for (size_t i = 0; i < model->count; i++) {
        const mfi_view *other = &model->views[i];
        const size_t prototypes = other->dims[1];
        const bool is_usual = prototypes == MASK_PROTOTYPES ||
                              (head->is_ultralytics && strcmp(other->name, "output1") == 0);
        if (other->rank == 4 && is_usual &&
            fmax((double)dims[2], (double)dims[3]) > (double)prototypes + 4) {
            layout->masks = i;
            return prototypes;
        }
    }
    return head->keypoints * head->keypoint_columns + head->is_rotated;
}

bool mfi_has_rows_of_boxes(const mfi_outputs *model, mfi_finding *found) {
    mfi_output_layout *layout = &found->layout;
    const mfi_view *table = &model->views[layout->main];
    if ((table->rank != 3 && !(table->rank == 2 && model->task_is_given)) || table->dims[1] != 1 ||
        mfi_holds_features(model, table))
        return false;
    const size_t extra = find_extra_columns(model, layout);
    layout->transposed = is_transposed(model, table, extra);
    const size_t rows = table->dims[layout->transposed ? 3 : 2];
    const size_t columns = table->dims[layout->transposed ? 2 : 3];
    if (columns <= extra + MFI_BOX_COLUMNS)
        return false;
    const table_shape shape = {rows, columns - extra, mfi_yolo_strides(model->canvas, rows) != NULL,
                               has_three_a_cell(model, rows)};
    if (!mfi_is_set(model->recipe, MFI_KEY_DETECTOR) && !has_final_boxes(model, shape, found) &&
        !guess_yolo(model, shape, found))
        return false;
    switch (settle(model, found, found->detector)) {
    case MFI_DETECTOR_END_TO_END: return shape.columns >= MFI_FINAL_COLUMNS;
    case MFI_DETECTOR_YOLOV5:
    case MFI_DETECTOR_YOLOX: layout->classes = shape.columns - 5; return layout->classes > 0;
    case MFI_DETECTOR_YOLOV8: layout->classes = shape.columns - MFI_BOX_COLUMNS; return true;
    /* Six columns do not tell how many classes there are. */
    case MFI_DETECTOR_RT_DETR:
        layout->classes = shape.columns == MFI_FINAL_COLUMNS ? 0 : shape.columns - MFI_BOX_COLUMNS;
        return true;
    default: return false;
    }
}
