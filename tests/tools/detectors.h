/* Detectors with fixed outputs. The canvas is 64x64, so grids of stride 8, 16 and 32 have 84 cells,
 * and the photo is 128 wide and 64 high. */
#ifndef TESTS_TOOLS_DETECTORS_H
#define TESTS_TOOLS_DETECTORS_H

#include "tests/tools/recipes.h"

enum {
    CELLS = 84
};

typedef struct table {
    double *values;
    size_t rows, columns;
    bool transposed;
} table;

table new_table(size_t rows, size_t columns, bool transposed);
void set_row(table in, size_t row, test_data cells);
/* With a batch of one in front. */
void table_output(test_model *model, const char *name, table rows);

test_model *new_detector(void);
test_model *detector_of(table rows);
/* Adds the metadata of an export with two classes. */
test_model *by_ultralytics(test_model *model, const char *task);

const minfer_answer *detect(test_model *model, const char *settings);
/* "class score left,top,right,bottom" for each. */
const char *listed(const minfer_answer *answer);
void assert_finds(test_model *model, const char *settings, const char *expected);

#endif
