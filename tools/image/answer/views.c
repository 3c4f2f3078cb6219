/* Ways of looking at an output: as a map of pixels, a table of boxes, or probabilities. */
#include <string.h>

#include "answer/answer.h"

mfi_view mfi_view_of(const minfer_recipe *recipe, const minfer_value *value) {
    mfi_view view = {minfer_value_name(value), minfer_value_dtype(value), .dims = {1, 1, 1, 1}};
    const int32_t rank = minfer_value_rank(value);
    if (minfer_value_kind(value) != MINFER_TENSOR || rank < 1 || rank > 4)
        return view;
    view.rank = (size_t)rank;
    view.count = 1;
    view.data = minfer_value_data(value);
    for (size_t axis = 0; axis < view.rank; axis++) {
        const int64_t size = minfer_value_dims(value)[axis];
        const bool is_batch = axis == 0 && size > 0 && (size_t)size == recipe->input.batch;
        view.dims[4 - view.rank + axis] = size < 0 || is_batch ? 1 : (size_t)size;
        view.count *= view.dims[4 - view.rank + axis];
    }
    return view;
}

bool mfi_is_named(const mfi_view *view, const char *parts) {
    for (size_t length; (length = strcspn(parts, " ")) > 0;
         parts += length + (parts[length] == ' '))
        for (const char *at = view->name; *at; at++)
            if (strncasecmp(at, parts, length) == 0)
                return true;
    return false;
}

mfi_map mfi_map_of(const mfi_view *view, bool channels_last) {
    const size_t *dims = view->dims;
    if (channels_last)
        return (mfi_map){dims[3], dims[1], dims[2], .channel_step = 1, .pixel_step = dims[3]};
    return (mfi_map){dims[1], dims[2], dims[3], .channel_step = dims[2] * dims[3], .pixel_step = 1};
}

minfer_status mfi_read_numbers(const minfer_recipe *recipe, const minfer_value *output,
                               mfi_numbers *numbers) {
    const mfi_view view = numbers->view = mfi_view_of(recipe, output);
    if (view.rank == 0)
        return mfi_unexpected_shape(&view);
    numbers->values = mfi_allocate(view.count, sizeof(float));
    if (!numbers->values)
        return OUT_OF_MEMORY();
    return mfi_relay(
        minfer_convert(view.dtype, view.data, MINFER_FLOAT32, numbers->values, view.count));
}

mfi_table mfi_table_of(const mfi_numbers *output, bool transposed) {
    const size_t *dims = output->view.dims;
    if (transposed)
        return (mfi_table){output->values, dims[3], dims[2], .row_step = 1, .column_step = dims[3]};
    return (mfi_table){output->values, dims[3] ? output->view.count / dims[3] : 0, dims[3],
                       .row_step = dims[3], .column_step = 1};
}

size_t mfi_best_column(const mfi_table *table, size_t row, size_t first, size_t end) {
    size_t best = first;
    for (size_t column = first + 1; column < end; column++)
        if (mfi_cell(table, row, column) > mfi_cell(table, row, best))
            best = column;
    return best;
}

const float *mfi_find_outside(const mfi_table *table, float least, float most) {
    /* The search follows the order in memory. */
    const bool by_rows = table->column_step == 1;
    const size_t lines = by_rows ? table->rows : table->columns;
    const size_t length = by_rows ? table->columns : table->rows;
    for (size_t line = 0; line < lines; line++) {
        const float *cells =
            table->values + line * (by_rows ? table->row_step : table->column_step);
        for (size_t i = 0; i < length; i++)
            if (cells[i] < least || cells[i] > most)
                return &cells[i];
    }
    return NULL;
}

bool mfi_is_whole_column(const mfi_table *table, size_t column) {
    for (size_t row = 0; row < table->rows; row++)
        if (mfi_cell(table, row, column) > floorf(mfi_cell(table, row, column)))
            return false;
    return true;
}

bool mfi_rows_sum_to_one(const mfi_table *table) {
    static const float slack = 0.02F; /* for float16 */
    for (size_t row = 0; row < table->rows; row++) {
        float sum = 0;
        for (size_t column = 0; column < table->columns; column++)
            sum += mfi_cell(table, row, column);
        if (fabsf(sum - 1) > slack)
            return false;
    }
    return !mfi_find_outside(table, 0, INFINITY);
}

bool mfi_has_centres(const mfi_table *boxes) {
    size_t inverted = 0, used = 0; /* spare rows are zeros */
    for (size_t row = 0; row < boxes->rows; row++) {
        inverted += mfi_cell(boxes, row, 2) < mfi_cell(boxes, row, 0) ||
                    mfi_cell(boxes, row, 3) < mfi_cell(boxes, row, 1);
        used += mfi_cell(boxes, row, 2) != 0 || mfi_cell(boxes, row, 3) != 0;
    }
    return inverted > used / 4;
}

bool mfi_all_within(const float *values, size_t count, float least, float most) {
    for (size_t i = 0; i < count; i++)
        if (values[i] < least || values[i] > most)
            return false;
    return true;
}

void mfi_softmax_in_place(float *values, size_t count) {
    float largest = -INFINITY;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, values[i]);
    for (size_t i = 0; i < count; i++) {
        /* The test avoids infinity - infinity, which is NaN. */
        values[i] = values[i] == largest ? 1 : expf(values[i] - largest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(values[i] / sum);
}
