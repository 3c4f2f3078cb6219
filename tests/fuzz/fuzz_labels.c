/* Label files: lines, JSON and Python literals, in UTF-8 and UTF-16. */
#include "tests/fuzz/fuzz.h"

#include <minfer_image.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    minfer_recipe *recipe = minfer_recipe_new();
    minfer_recipe_set_labels(recipe, data, size);
    minfer_recipe_free(recipe);
    return 0;
}
