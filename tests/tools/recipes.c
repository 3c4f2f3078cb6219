/* Small vision models, and the image library's calls on them. */
#include "tests/tools/recipes.h"

#include <unistd.h>

test_model *image_model(minfer_dtype dtype, const char *shape) {
    test_model *model = new_model(17);
    input(model, "image", dtype, shape);
    return model;
}

void fixed_output(test_model *model, const char *name, minfer_dtype dtype, const char *shape,
                  test_data data) {
    weight(model, text("%s_values", name), dtype, shape, data);
    node(model, "%s = Identity(%s_values)", name, name);
    typed_output(model, name, dtype, shape);
}

test_model *colour_classifier(const char *shape) {
    test_model *model = image_model(MINFER_FLOAT32, shape);
    node(model, "logits = ReduceMean(image) axes=[2,3] keepdims=0");
    typed_output(model, "logits", MINFER_FLOAT32, "1x3");
    return model;
}

test_model *echo_model(minfer_dtype dtype, const char *shape) {
    test_model *model = image_model(dtype, shape);
    node(model, "y = Identity(image)");
    output(model, "y");
    return model;
}

void save_json(const char *path, const char *contents) {
    char *json = text("%s", contents);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    save_text(path, json);
}

static void free_recipe(void *recipe) {
    minfer_recipe_free(recipe);
}

static void free_frame(void *frame) {
    minfer_frame_free(frame);
}

static void free_answer(void *answer) {
    minfer_answer_free(answer);
}

minfer_status try_recipe(test_model *model, const char *settings, minfer_recipe **recipe) {
    minfer_model *opened = opened_model(model);
    *recipe = minfer_recipe_new();
    at_test_end(free_recipe, *recipe);
    minfer_status status = MINFER_OK;
    for (char *rest = text("%s", settings); status == MINFER_OK && rest && *rest;) {
        const char *key = strsep(&rest, "=");
        status = minfer_recipe_set(*recipe, key, strsep(&rest, " "));
    }
    if (status == MINFER_OK && access(temporary_path("labels.txt"), F_OK) == 0) {
        const message labels = load("labels.txt");
        status = minfer_recipe_set_labels(*recipe, labels.bytes, labels.size);
    }
    save_text("hub/onnx/model.onnx", "");
    return status ? status
                  : minfer_recipe_complete(*recipe, opened, temporary_path("hub/onnx/model.onnx"));
}

minfer_recipe *recipe_for(test_model *model, const char *settings) {
    minfer_recipe *recipe;
    assert_image_ok(try_recipe(model, settings, &recipe));
    return recipe;
}

minfer_frame *frame_of(const minfer_recipe *recipe, picture photo) {
    minfer_frame *frame;
    assert_image_ok(minfer_frame_from_pixels(recipe, photo.pixels, photo.width, photo.height,
                                             3 * photo.width, &frame));
    at_test_end(free_frame, frame);
    return frame;
}

const minfer_answer *answer_for(test_model *model, const char *settings, picture photo) {
    const minfer_frame *frame = frame_of(recipe_for(model, settings), photo);
    minfer_answer *answer;
    assert_image_ok(minfer_frame_run(frame, opened_session(model), &answer));
    at_test_end(free_answer, answer);
    return answer;
}

minfer_status try_answer(test_model *model, const char *settings) {
    const minfer_frame *frame = frame_of(recipe_for(model, settings), ramp_picture(128, 64));
    minfer_answer *answer;
    const minfer_status status = minfer_frame_run(frame, opened_session(model), &answer);
    minfer_answer_free(answer);
    return status;
}
