/* Guesses a model's task, and which outputs hold the answer, from the outputs' shapes and names.
 * Each task has a rule, which is tried with each output in turn as the main one. */
#ifndef IMAGE_GUESS_H
#define IMAGE_GUESS_H

#include "answer/answer.h"

typedef struct mfi_outputs {
    const minfer_recipe *recipe;
    mfi_view *views;
    size_t count;
    mfi_extent canvas;
    bool task_is_given; /* so the rules accept unusual names and shapes */
    struct mfi_trial *trial;
} mfi_outputs;

/* What an output holds after a run on a blank photo, for shapes that have several meanings. The
 * values are null if the model cannot be run, and hold until the next call. */
const mfi_numbers *mfi_trial_values(const mfi_outputs *model, size_t output);

/* A rule's result. It is given `layout.main`. */
typedef struct mfi_finding {
    mfi_output_layout layout;
    mfi_detector detector;
} mfi_finding;

typedef bool mfi_rule(const mfi_outputs *model, mfi_finding *found);

/* detectors.c */
mfi_rule mfi_has_yunet, mfi_has_boxes_and_scores, mfi_has_rows_of_boxes;
/* The output with the next grid's boxes, if the main one has those of only one grid. */
const mfi_view *mfi_find_other_grid(const mfi_outputs *model, const mfi_output_layout *layout);

/* maps.c */
mfi_rule mfi_has_picture, mfi_has_segments;
bool mfi_covers_canvas(const mfi_outputs *model, const mfi_view *view, bool channels_last);
bool mfi_names_depth(const mfi_view *view);

/* ending.c */
typedef enum mfi_ending {
    MFI_ENDS_OTHERWISE, /* as a rule in a linear layer, which may give logits or an embedding */
    MFI_ENDS_IN_SOFTMAX,
    MFI_ENDS_IN_FEATURES, /* an activation, pooled or not, or a projection that has no bias */
    MFI_ENDS_NORMALISED
} mfi_ending;

mfi_ending mfi_ending_of(const minfer_model *model, const char *output);

/* vectors.c */
mfi_rule mfi_has_classes;
/* Whether a classifier may well have this output beside its main one. */
bool mfi_is_another_head(const mfi_view *view, const mfi_view *main);
/* For a recipe whose task is known. */
void mfi_find_embedding(const mfi_outputs *model, minfer_recipe *recipe);

static inline bool mfi_is_named_as_features(const mfi_view *view) {
    return mfi_is_named(view, "embed feat hidden pooler");
}

static inline bool mfi_holds_features(const mfi_outputs *model, const mfi_view *view) {
    return !model->task_is_given && mfi_is_named_as_features(view);
}

static inline bool mfi_is_integral(const mfi_view *view) {
    return view->dtype == MINFER_INT64 || view->dtype == MINFER_INT32 || view->dtype == MINFER_BOOL;
}

#endif
