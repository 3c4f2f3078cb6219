/* Label files: lines, numbered or not, and JSON and Python literals, in UTF-8 and UTF-16. */
#include "tests/fuzz/fuzz.h"

#include "recipe/labels.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mfi_labels labels = {0};
    /* A model with a few more classes lets numbers with gaps count. */
    if (mfi_labels_parse((const char *)data, size, &labels) == MINFER_OK)
        mfi_labels_follow_numbers(&labels, labels.count + size % 4);
    mfi_labels_free(&labels);
    return 0;
}
