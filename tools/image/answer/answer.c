/* Runs a frame, and hands the outputs to the reader of the recipe's task. */
#include "answer/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "answer/maps/maps.h"

minfer_status mfi_unexpected_shape(const mfi_view *view) {
    return IMAGE_FAIL(INVALID, "the output '%s' has a shape that does not suit the task",
                      view->name);
}

minfer_status mfi_unexpected_values(const minfer_recipe *recipe, const mfi_view *view,
                                    const char *format, ...) {
    char seen[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(seen, sizeof seen, format, arguments);
    va_end(arguments);
    const mfi_key key =
        mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT) ? MFI_KEY_DETECTOR : MFI_KEY_TASK;
    return IMAGE_FAIL(INVALID,
                      "the output '%s' does not suit the %s '%s' (%s): %s; the task 'raw' shows it "
                      "as it is",
                      view->name, mfi_key_name(key), mfi_key_word(key, mfi_choice(recipe, key)),
                      recipe->settings[key].source, seen);
}

minfer_status mfi_reserve_items(minfer_answer *answer, size_t count) {
    answer->items = mfi_allocate(count, sizeof(mfi_item));
    return answer->items ? MINFER_OK : OUT_OF_MEMORY();
}

static int best_first(const void *one, const void *other) {
    const mfi_item *first = one, *second = other;
    if (first->score != second->score)
        return first->score < second->score ? 1 : -1;
    if (first->row != second->row)
        return first->row > second->row ? 1 : -1;
    return (first->index > second->index) - (first->index < second->index);
}

void mfi_sort_items(minfer_answer *answer) {
    qsort(answer->items, answer->count, sizeof(mfi_item), best_first);
}

/* Readers pass over a NaN here and there, but many would leave an answer that only looks empty. */
static minfer_status read_output(const mfi_reading *from, size_t index, mfi_numbers *numbers) {
    if (index == MFI_NO_OUTPUT)
        return MINFER_OK;
    TRY(mfi_read_numbers(from->recipe, minfer_output(from->session, index), numbers));
    const size_t count = numbers->view.count;
    const size_t tolerated =
        mfi_chosen(from->recipe, MFI_KEY_TASK, MFI_TASK_CLASSIFY) ? 0 : count / 2;
    size_t missing = 0;
    for (size_t i = 0; i < count && missing <= tolerated; i++)
        missing += isnan(numbers->values[i]) != 0;
    if (missing > tolerated)
        return IMAGE_FAIL(INVALID, "the output '%s' holds NaN; check the scale, mean and std",
                          numbers->view.name);
    return MINFER_OK;
}

static minfer_status read_outputs(mfi_reading *from, minfer_answer *answer) {
    static minfer_status (*const readers[])(mfi_reading *, minfer_answer *) = {
        [MFI_TASK_CLASSIFY] = mfi_read_classes,
        [MFI_TASK_DETECT] = mfi_read_detections,
        [MFI_TASK_SEGMENT] = mfi_read_segments,
        [MFI_TASK_IMAGE] = mfi_read_picture};
    const minfer_recipe *recipe = from->recipe;
    TRY(mfi_read_embedding(from, answer));
    if (mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_RAW))
        return MINFER_OK;
    TRY(read_output(from, recipe->output.main, &from->main));
    TRY(read_output(from, recipe->output.scores, &from->scores));
    TRY(read_output(from, recipe->output.ids, &from->ids));
    TRY(read_output(from, recipe->output.masks, &from->masks));
    TRY(readers[mfi_choice(recipe, MFI_KEY_TASK)](from, answer));
    if ((double)answer->count > mfi_number(recipe, MFI_KEY_TOP))
        answer->count = (size_t)mfi_number(recipe, MFI_KEY_TOP);
    return MINFER_OK;
}

minfer_status minfer_frame_run(const minfer_frame *frame, minfer_session *session,
                               minfer_answer **answer) {
    if (answer)
        *answer = NULL;
    if (!frame || !session)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    TRY(mfi_frame_bind(frame, session));
    TRY(mfi_relay(minfer_run(session)));
    if (!answer)
        return MINFER_OK;
    minfer_answer *result = malloc(sizeof *result);
    if (!result)
        return OUT_OF_MEMORY();
    *result = (minfer_answer){frame->recipe, frame->placement.photo};
    mfi_reading from = {frame->recipe, frame, session};
    const minfer_status status = read_outputs(&from, result);
    free(from.main.values);
    free(from.scores.values);
    free(from.ids.values);
    free(from.masks.values);
    if (status == MINFER_OK)
        *answer = result;
    else
        minfer_answer_free(result);
    return status;
}

void minfer_answer_free(minfer_answer *answer) {
    if (!answer)
        return;
    minfer_image_free(answer->image);
    mfi_coarse_map_free(answer->coarse);
    free(answer->embedding);
    free(answer->keypoints);
    free(answer->items);
    free(answer);
}

size_t minfer_answer_count(const minfer_answer *answer) {
    return answer ? answer->count : 0;
}

size_t minfer_answer_index(const minfer_answer *answer, size_t item) {
    return item < minfer_answer_count(answer) ? answer->items[item].index : 0;
}

const char *minfer_answer_label(const minfer_answer *answer, size_t item) {
    if (item >= minfer_answer_count(answer))
        return NULL;
    const mfi_labels *labels = &answer->recipe->labels;
    /* A class below the first labelled one wraps to a huge number, and so has no label. */
    const size_t line = answer->items[item].index - answer->first_labelled;
    return line < labels->count ? labels->names[line] : NULL;
}

float minfer_answer_score(const minfer_answer *answer, size_t item) {
    return item < minfer_answer_count(answer) ? answer->items[item].score : 0;
}

const float *minfer_answer_box(const minfer_answer *answer, size_t item) {
    if (item >= minfer_answer_count(answer) ||
        mfi_chosen(answer->recipe, MFI_KEY_TASK, MFI_TASK_CLASSIFY))
        return NULL;
    return answer->items[item].box;
}

size_t minfer_recipe_keypoint_count(const minfer_recipe *recipe) {
    return recipe && mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT) ? recipe->head.keypoints : 0;
}

const float *minfer_answer_keypoints(const minfer_answer *answer, size_t item) {
    if (item >= minfer_answer_count(answer) || !answer->keypoints)
        return NULL;
    return answer->keypoints + item * 3 * answer->recipe->head.keypoints;
}

int minfer_recipe_has_corners(const minfer_recipe *recipe) {
    return recipe && mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT) && recipe->head.is_rotated;
}

const float *minfer_answer_corners(const minfer_answer *answer, size_t item) {
    if (item >= minfer_answer_count(answer) || !minfer_recipe_has_corners(answer->recipe))
        return NULL;
    return answer->items[item].corners;
}

size_t minfer_answer_width(const minfer_answer *answer) {
    return answer ? answer->photo.width : 0;
}

size_t minfer_answer_height(const minfer_answer *answer) {
    return answer ? answer->photo.height : 0;
}
