/* Small vision models, and the image library's calls on them. */
#ifndef TESTS_TOOLS_RECIPES_H
#define TESTS_TOOLS_RECIPES_H

#include "tests/tools/pictures.h"
#include "tests/tools/program.h"

#include <minfer_image.h>

/* A model whose input is "image", and which has no output yet. */
test_model *image_model(minfer_dtype dtype, const char *shape);
/* Adds an output that is the same for every photo. */
void fixed_output(test_model *model, const char *name, minfer_dtype dtype, const char *shape,
                  test_data data);
/* Its logits are the means of the three channels, so it names a photo's colour. */
test_model *colour_classifier(const char *shape);

/* Single quotes stand for double ones. */
void save_json(const char *path, const char *contents);
/* Its output is its input. */
test_model *echo_model(minfer_dtype dtype, const char *shape);

/* `settings` is "key=value key=value". The model's path is "hub/onnx/model.onnx" in the test's
 * folder, and "labels.txt" there is given if it exists. */
minfer_status try_recipe(test_model *model, const char *settings, minfer_recipe **recipe);
minfer_recipe *recipe_for(test_model *model, const char *settings);
minfer_frame *frame_of(const minfer_recipe *recipe, picture photo);
const minfer_answer *answer_for(test_model *model, const char *settings, picture photo);
/* The status of a run on any photo, with a recipe that must succeed. */
minfer_status try_answer(test_model *model, const char *settings);

/* Fails unless the status is a failure whose message has each of the fragments. */
#define assert_image_error(status, ...)                                                            \
    do {                                                                                           \
        ck_assert_int_ne(status, MINFER_OK);                                                       \
        assert_has(minfer_image_last_error(), __VA_ARGS__);                                        \
    } while (0)
#define assert_image_ok(call) ck_assert_msg((call) == MINFER_OK, "%s", minfer_image_last_error())

#endif
