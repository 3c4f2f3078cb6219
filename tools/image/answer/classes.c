/* The answer of a classifier. */
#include "answer/answer.h"

/* How far from 1 a softmax's sum may be: one in float16, and one that was rounded to bytes, whose
 * small probabilities are all zero. */
static const double float_slack = 0.02, byte_slack = 0.25;

/* If the values are a softmax already, in any type, makes them probabilities. */
static bool take_as_probabilities(const mfi_numbers *output) {
    const minfer_dtype dtype = output->view.dtype;
    const bool bytes = dtype == MINFER_UINT8 || dtype == MINFER_INT8;
    const float zero = dtype == MINFER_INT8 ? INT8_MIN : 0, one = bytes ? UINT8_MAX : 1;
    double sum = 0;
    for (size_t i = 0; i < output->view.count; i++)
        sum += (output->values[i] - zero) / one;
    if (fabs(sum - 1) > (bytes ? byte_slack : float_slack) ||
        !mfi_all_within(output->values, output->view.count, zero, INFINITY))
        return false;
    for (size_t i = 0; i < output->view.count; i++)
        output->values[i] = (output->values[i] - zero) / one;
    return true;
}

/* Whether each class has had a sigmoid of its own. Logits seldom all lie between 0 and 1, unless
 * they are few. */
static bool are_separate_probabilities(const mfi_numbers *output) {
    enum {
        MANY_CLASSES = 8
    };
    const mfi_view *view = &output->view;
    return (view->count >= MANY_CLASSES || mfi_is_named(view, "prob sigmoid")) &&
           !mfi_is_named(view, "logit") && mfi_all_within(output->values, view->count, 0, 1) &&
           !mfi_all_within(output->values, view->count, 0, 0);
}

static void activate(const mfi_numbers *output, int activation) {
    const size_t count = output->view.count;
    if (activation == MFI_ACTIVATION_AUTO && count == 1)
        activation =
            mfi_all_within(output->values, 1, 0, 1) ? MFI_ACTIVATION_NONE : MFI_ACTIVATION_SIGMOID;
    if (activation == MFI_ACTIVATION_SOFTMAX ||
        (activation == MFI_ACTIVATION_AUTO && !take_as_probabilities(output) &&
         !are_separate_probabilities(output)))
        mfi_softmax_in_place(output->values, count);
    for (size_t i = 0; activation == MFI_ACTIVATION_SIGMOID && i < count; i++)
        output->values[i] = mfi_logistic(output->values[i]);
}

minfer_status mfi_read_classes(mfi_reading *from, minfer_answer *answer) {
    const mfi_numbers *output = &from->main;
    activate(output, mfi_choice(from->recipe, MFI_KEY_ACTIVATION));
    TRY(mfi_reserve_items(answer, output->view.count));
    for (size_t i = 0; i < output->view.count; i++)
        if (!(output->values[i] < mfi_number(from->recipe, MFI_KEY_THRESHOLD)) ||
            mfi_number(from->recipe, MFI_KEY_THRESHOLD) == 0)
            answer->items[answer->count++] = (mfi_item){i, output->values[i]};
    mfi_sort_items(answer);
    return MINFER_OK;
}
