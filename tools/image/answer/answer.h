/* Reads a model's outputs as an answer. */
#ifndef IMAGE_ANSWER_H
#define IMAGE_ANSWER_H

#include <math.h>
#include <stdatomic.h>

#include "frame.h"

/* ---- views.c: ways of looking at an output ---- */

/* An output's shape, without the rest of the batch. The dimensions are padded in front with
 * ones. */
typedef struct mfi_view {
    const char *name;
    minfer_dtype dtype;
    size_t rank; /* also 0 for a sequence, or for more than four axes */
    size_t dims[4], count;
    const void *data;
} mfi_view;

mfi_view mfi_view_of(const minfer_recipe *recipe, const minfer_value *value);
/* Whether the name has one of the parts, which spaces separate, in any case. */
bool mfi_is_named(const mfi_view *view, const char *parts);

/* The axes of a view that is a map of pixels. */
typedef struct mfi_map {
    size_t channels, height, width;
    size_t channel_step, pixel_step;
} mfi_map;

mfi_map mfi_map_of(const mfi_view *view, bool channels_last);

/* An output's elements as floats. Without such an output, `values` is null. */
typedef struct mfi_numbers {
    mfi_view view;
    float *values;
} mfi_numbers;

/* The caller frees `values`, also after a failure. */
minfer_status mfi_read_numbers(const minfer_recipe *recipe, const minfer_value *output,
                               mfi_numbers *numbers);

/* A detector's output as a table with a row for each box, whichever way it is stored. */
typedef struct mfi_table {
    const float *values;
    size_t rows, columns, row_step, column_step;
} mfi_table;

enum {
    MFI_BOX_COLUMNS = 4,
    /* A row that needs no more decoding has a box, a score and a class number. */
    MFI_FINAL_COLUMNS = 6,
    MFI_CLASS_COLUMN = 5
};

mfi_table mfi_table_of(const mfi_numbers *output, bool transposed);
static inline float mfi_cell(const mfi_table *table, size_t row, size_t column) {
    return table->values[row * table->row_step + column * table->column_step];
}
/* The columns from `first` up to `end`. */
static inline mfi_table mfi_columns(const mfi_table *table, size_t first, size_t end) {
    return (mfi_table){table->values + (table->rows ? first * table->column_step : 0), table->rows,
                       end - first, table->row_step, table->column_step};
}
/* The column from `first` up to `end` with the row's largest value. */
size_t mfi_best_column(const mfi_table *table, size_t row, size_t first, size_t end);
/* The first cell outside the range, or null. NaN is not outside. */
const float *mfi_find_outside(const mfi_table *table, float least, float most);
bool mfi_is_whole_column(const mfi_table *table, size_t column);
/* Whether each row is the result of a softmax. */
bool mfi_rows_sum_to_one(const mfi_table *table);
/* Whether rows start with centres and sizes. If those are read as corners, many of the boxes end
 * before they start. */
bool mfi_has_centres(const mfi_table *boxes);

bool mfi_all_within(const float *values, size_t count, float least, float most);
void mfi_softmax_in_place(float *values, size_t count);
static inline float mfi_logistic(float logit) {
    return 1 / (1 + expf(-logit));
}
/* From centre, width and height to left, top, right and bottom. */
static inline void mfi_to_corners(float *box) {
    for (size_t axis = 0; axis < 2; axis++) {
        box[axis] -= box[axis + 2] / 2;
        box[axis + 2] += box[axis];
    }
}

/* ---- The answer ---- */

typedef struct mfi_item {
    size_t index;
    float score;
    float box[4];
    size_t row;       /* of the detector's output */
    float corners[8]; /* of a rotated box */
} mfi_item;

struct minfer_answer {
    const minfer_recipe *recipe;
    mfi_extent photo;
    mfi_item *items;
    size_t count;
    size_t first_labelled; /* 1 where the labels leave out a background class */
    float *keypoints;      /* x, y and score for each of each item's */
    float *embedding;
    struct mfi_coarse_map *coarse;
    /* The model's picture, or the coarse map at the photo's size once that has been asked for. */
    minfer_image *_Atomic image;
};

minfer_status mfi_reserve_items(minfer_answer *answer, size_t count);
/* Best first; a tie goes to the earlier row and class. */
void mfi_sort_items(minfer_answer *answer);

/* ---- The readers ---- */

/* What each reader gets. The outputs are those that the recipe's layout names. A reader may change
 * their values, or take them and leave null. */
typedef struct mfi_reading {
    const minfer_recipe *recipe;
    const minfer_frame *frame;
    const minfer_session *session;
    mfi_numbers main, scores, ids, masks;
} mfi_reading;

minfer_status mfi_read_classes(mfi_reading *from, minfer_answer *answer);
minfer_status mfi_read_detections(mfi_reading *from, minfer_answer *answer);
minfer_status mfi_read_segments(mfi_reading *from, minfer_answer *answer);
minfer_status mfi_read_picture(mfi_reading *from, minfer_answer *answer);
minfer_status mfi_read_embedding(const mfi_reading *from, minfer_answer *answer);

/* These fail. The second says that an output's values rule out the way in which it is read, and
 * what was seen: "a score is %g". */
minfer_status mfi_unexpected_shape(const mfi_view *view);
__attribute__((format(printf, 3, 4))) minfer_status
mfi_unexpected_values(const minfer_recipe *recipe, const mfi_view *view, const char *format, ...);

/* Whether nothing but a shape speaks for the task. The readers then check the values more closely.
 */
static inline bool mfi_is_bare_guess(const minfer_recipe *recipe) {
    return recipe->settings[MFI_KEY_TASK].source == mfi_from_shapes && !recipe->output.is_confirmed;
}

#endif
