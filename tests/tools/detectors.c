/* Detectors with fixed outputs. */
#include "tests/tools/detectors.h"

table new_table(size_t rows, size_t columns, bool transposed) {
    return (table){test_alloc(rows * columns, sizeof(double)), rows, columns, transposed};
}

void set_row(table in, size_t row, test_data cells) {
    for (size_t i = 0; i < cells.count; i++)
        in.values[in.transposed ? i * in.rows + row : row * in.columns + i] = cells.values[i];
}

test_model *new_detector(void) {
    return image_model(MINFER_FLOAT32, "1x3x64x64");
}

void table_output(test_model *model, const char *name, table rows) {
    fixed_output(model, name, MINFER_FLOAT32,
                 text("1x%zux%zu", rows.transposed ? rows.columns : rows.rows,
                      rows.transposed ? rows.rows : rows.columns),
                 NUMBERS(rows.values, rows.rows * rows.columns));
}

test_model *detector_of(table rows) {
    test_model *model = new_detector();
    table_output(model, "output0", rows);
    return model;
}

test_model *by_ultralytics(test_model *model, const char *task) {
    metadata(model, "task", task);
    metadata(model, "names", "{0: 'cat', 1: 'dog'}");
    return model;
}

const minfer_answer *detect(test_model *model, const char *settings) {
    return answer_for(model, settings, ramp_picture(128, 64));
}

const char *listed(const minfer_answer *answer) {
    const char *list = "";
    for (size_t i = 0; i < minfer_answer_count(answer); i++) {
        const float *box = minfer_answer_box(answer, i);
        list = text("%s%s%zu %.2f %.0f,%.0f,%.0f,%.0f", list, i ? "; " : "",
                    minfer_answer_index(answer, i), minfer_answer_score(answer, i), box[0], box[1],
                    box[2], box[3]);
    }
    return list;
}

void assert_finds(test_model *model, const char *settings, const char *expected) {
    ck_assert_str_eq(listed(detect(model, settings)), expected);
}
