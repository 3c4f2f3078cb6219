/* Detectors that give their boxes and their scores as separate outputs:
 *
 *     detr      centres and sizes, with logits, of which the last may mean "no object"
 *     rf-detr   the same, with logits that always take a sigmoid
 *     boxes     corners or centres, with a probability for each class, of which the first may be a
 *               background; or with one score and one class number for each box */
#include <string.h>

#include "answer/detectors/detectors.h"

/* A detector's scores, and the columns that are real classes. */
typedef struct class_scores {
    mfi_table table;
    size_t first, end;
    bool independent; /* so one box may be of several classes */
} class_scores;

/* Most of a DETR's queries find nothing. With a softmax they say so by their last logit, and with a
 * sigmoid by logits that are all below zero. */
static bool logits_suit_sigmoid(const mfi_table *logits) {
    size_t last_wins = 0, all_negative = 0;
    for (size_t row = 0; row < logits->rows; row++) {
        const size_t best = mfi_best_column(logits, row, 0, logits->columns);
        last_wins += best + 1 == logits->columns && mfi_cell(logits, row, best) > 0;
        all_negative += mfi_cell(logits, row, best) < 0;
    }
    return all_negative > logits->rows / 2 && last_wins <= logits->rows / 4;
}

/* DETR's softmax has one logit more than it has labels. Later models of that family take a sigmoid,
 * and have a label for every logit. */
static int activation_of(const minfer_recipe *recipe, const mfi_table *scores) {
    if (mfi_choice(recipe, MFI_KEY_ACTIVATION) != MFI_ACTIVATION_AUTO)
        return mfi_choice(recipe, MFI_KEY_ACTIVATION);
    if (mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_BOXES))
        return MFI_ACTIVATION_NONE;
    const bool sigmoid = mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_RF_DETR) ||
                         recipe->labels.count == scores->columns ||
                         (recipe->labels.count == 0 && logits_suit_sigmoid(scores));
    return sigmoid ? MFI_ACTIVATION_SIGMOID : MFI_ACTIVATION_SOFTMAX;
}

static void activate(const mfi_reading *from, bool is_detr, class_scores *scores) {
    const mfi_table *table = &scores->table;
    const int activation = activation_of(from->recipe, table);
    float *values = from->scores.values;
    const bool softmax = activation == MFI_ACTIVATION_SOFTMAX && table->column_step == 1;
    for (size_t row = 0; softmax && row < table->rows; row++)
        mfi_softmax_in_place(values + row * table->columns, table->columns);
    for (size_t i = 0; activation == MFI_ACTIVATION_SIGMOID && i < from->scores.view.count; i++)
        values[i] = mfi_logistic(values[i]);
    /* Scores that sum to 1 include a class for nothing. DETR has it last, and SSD first. */
    scores->first = !is_detr && table->columns > 1 && mfi_rows_sum_to_one(table);
    scores->end = table->columns - (is_detr && softmax && table->columns > 1);
    scores->independent = is_detr && activation == MFI_ACTIVATION_SIGMOID;
}

/* Boxes that are offsets from anchors, as RetinaFace's are, scatter round zero. */
static bool has_negative_sizes(const mfi_table *boxes) {
    size_t negative = 0;
    for (size_t row = 0; row < boxes->rows; row++)
        negative += mfi_cell(boxes, row, 2) < 0 || mfi_cell(boxes, row, 3) < 0;
    return negative > boxes->rows / 4;
}

/* Gives the number of classes that pass the threshold, row by row, and lists them unless `items` is
 * null. */
static size_t list_classes(const mfi_reading *from, const class_scores *scores, mfi_item *items) {
    const double threshold = mfi_number(from->recipe, MFI_KEY_THRESHOLD);
    size_t count = 0;
    for (size_t row = 0; row < scores->table.rows; row++) {
        const size_t best = mfi_best_column(&scores->table, row, scores->first, scores->end);
        const size_t end = scores->independent ? scores->end : best + 1;
        for (size_t column = scores->independent ? scores->first : best; column < end; column++) {
            const float index = from->ids.values ? from->ids.values[row] : (float)column;
            const float score = mfi_cell(&scores->table, row, column);
            const bool passes = column == best ? score >= threshold : score > threshold;
            if (!(passes && index >= 0 && index < 1e9))
                continue;
            if (items)
                items[count] = (mfi_item){(size_t)index, score, .row = row};
            count++;
        }
    }
    return count;
}

minfer_status mfi_read_boxes(const mfi_reading *from, minfer_answer *answer, bool *overlapping) {
    const minfer_recipe *recipe = from->recipe;
    const mfi_table boxes = mfi_table_of(&from->main, recipe->output.transposed);
    const size_t rows = boxes.rows, count = from->scores.view.count;
    if (rows == 0)
        return mfi_reserve_items(answer, 0);
    if (boxes.columns != MFI_BOX_COLUMNS)
        return mfi_unexpected_shape(&from->main.view);
    if (count == 0 || count % rows != 0)
        return mfi_unexpected_shape(&from->scores.view);
    if (from->ids.values && from->ids.view.count != rows)
        return mfi_unexpected_shape(&from->ids.view);

    const bool is_detr = !mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_BOXES);
    const bool centred = is_detr || mfi_has_centres(&boxes);
    if (centred && has_negative_sizes(&boxes))
        return mfi_unexpected_values(recipe, &from->main.view,
                                     "many boxes have a negative size, as offsets from anchors do");
    const size_t classes = count / rows;
    const bool transposed = recipe->output.scores_transposed;
    class_scores scores = {
        {from->scores.values, rows, classes, transposed ? 1 : classes, transposed ? rows : 1}};
    activate(from, is_detr, &scores);
    TRY(mfi_check_scores(from, &from->scores.view, scores.table));
    answer->first_labelled = !is_detr && recipe->labels.count + 1 == classes;
    *overlapping = !is_detr && !from->ids.values;

    TRY(mfi_reserve_items(answer, list_classes(from, &scores, NULL)));
    answer->count = list_classes(from, &scores, answer->items);
    /* TensorFlow's detectors give y before x. */
    const bool swapped = strstr(from->main.view.name, "detection_boxes") != NULL;
    for (mfi_item *item = answer->items; item < answer->items + answer->count; item++) {
        for (size_t i = 0; i < MFI_BOX_COLUMNS; i++)
            item->box[i ^ swapped] = mfi_cell(&boxes, item->row, i);
        if (centred)
            mfi_to_corners(item->box);
    }
    return MINFER_OK;
}
