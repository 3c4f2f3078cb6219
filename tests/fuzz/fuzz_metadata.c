/* What a model and the files beside it say about photos, from the recipe to the answer.
 *
 * An input is lines of "key=value". The keys "config.json", "processor_config.json" and
 * "preprocessor_config.json" give those files, "input" and "output NAME" give the model's shapes,
 * and the rest are its metadata. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tree.h"

#include "core/names.h"
#include "frame.h"

#include <stdlib.h>
#include <string.h>

enum {
    PHOTO_WIDTH = 13,
    PHOTO_HEIGHT = 7,
    MAX_CANVAS_PIXELS = 128 * 128,
};

static MfOnnx__Tensor *shaped(char *name, const char *shape) {
    MfOnnx__Tensor *tensor = make_message(&mf_onnx__tensor__descriptor);
    tensor->name = name;
    tensor->data_type = MINFER_FLOAT32;
    for (char *end; *shape != '\0'; shape = end + (*end != '\0'))
        APPEND(tensor, dims, strtoll(shape, &end, 10));
    return tensor;
}

static MfOnnx__Attribute *add_attribute(MfOnnx__Node *node, char *name) {
    APPEND(node, attribute, make_message(&mf_onnx__attribute__descriptor));
    node->attribute[node->n_attribute - 1]->name = name;
    return node->attribute[node->n_attribute - 1];
}

static void add_random_output(MfOnnx__Graph *graph, const MfOnnx__Tensor *like) {
    MfOnnx__Node *node = make_message(&mf_onnx__node__descriptor);
    node->op_type = "RandomNormal";
    MfOnnx__Attribute *shape = add_attribute(node, "shape"), *scale = add_attribute(node, "scale");
    shape->ints = like->dims;
    shape->n_ints = like->n_dims;
    scale->f = ONE_IN(2) ? 1 : odd_float();
    scale->has_f = add_attribute(node, "seed")->has_f = true;
    APPEND(node, output, like->name);
    APPEND(graph, node, node);
    APPEND(graph, output, declaration(like->name));
}

static void read_line(char *line, MfOnnx__Model *model, minfer_recipe *recipe) {
    MfOnnx__Entry *entry = make_message(&mf_onnx__entry__descriptor);
    entry->key = strsep(&line, "=");
    entry->value = line ? line : "";
    if (strcmp(entry->key, "config.json") == 0) {
        mfi_offer_config(recipe, entry->value);
    } else if (strcmp(entry->key, "preprocessor_config.json") == 0) {
        mfi_offer_preprocessor_config(recipe, entry->value);
    } else if (strcmp(entry->key, "processor_config.json") == 0) {
        mfi_offer_processor_config(recipe, entry->value);
    } else if (strncmp(entry->key, "output", strlen("output")) == 0) {
        add_random_output(model->graph, shaped(entry->key, entry->value));
    } else if (strcmp(entry->key, "input") == 0) {
        MfOnnx__Declaration *input = declaration(entry->key);
        input->type = type_of(shaped(entry->key, entry->value));
        APPEND(model->graph, input, input);
    } else {
        APPEND(model, metadata_props, entry);
    }
}

static ProtobufCBinaryData read_lines(char *text, minfer_recipe *recipe) {
    MfOnnx__Model *model = make_message(&mf_onnx__model__descriptor);
    MfOnnx__Import *opset = make_message(&mf_onnx__import__descriptor);
    opset->has_version = model->has_ir_version = true;
    opset->version = model->ir_version = 10;
    APPEND(model, opset_import, opset);
    model->graph = make_message(&mf_onnx__graph__descriptor);
    while (text)
        read_line(strsep(&text, "\n"), model, recipe);
    return pack(model);
}

static void answer_for_a_photo(const minfer_recipe *recipe, minfer_model *model) {
    static const uint8_t photo[PHOTO_HEIGHT][PHOTO_WIDTH * MFI_RGB] = {{1, 2, 3}, {255}};
    const mfi_extent canvas =
        mfi_place_photo(recipe, (mfi_extent){PHOTO_WIDTH, PHOTO_HEIGHT}).canvas;
    if (mf_times(mf_times(canvas.width, canvas.height), mf_max(recipe->input.batch, 1)) >
        MAX_CANVAS_PIXELS)
        return;
    minfer_session *session = NULL;
    minfer_frame *frame = NULL;
    minfer_answer *answer = NULL;
    minfer_session_new(model, NULL, &session);
    minfer_frame_from_pixels(recipe, photo[0], PHOTO_WIDTH, PHOTO_HEIGHT, sizeof photo[0], &frame);
    minfer_frame_run(frame, session, &answer);
    for (size_t i = 0; i < minfer_answer_count(answer); i++)
        minfer_answer_label(answer, i);
    float map[PHOTO_WIDTH * PHOTO_HEIGHT];
    minfer_answer_map(answer, map, COUNT_OF(map));
    minfer_answer_image(answer);
    minfer_answer_free(answer);
    minfer_frame_free(frame);
    minfer_session_free(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    begin_edit(mf_hash(data, size));
    minfer_recipe *recipe = minfer_recipe_new();
    const ProtobufCBinaryData file = read_lines(memcpy(make(size + 1, 1), data, size), recipe);
    minfer_options *options = minfer_options_new();
    minfer_options_set(options, "memory", "128K");
    minfer_options_set(options, "threads", "1");
    minfer_model *model;
    if (minfer_open_memory(file.data, file.len, options, &model) == MINFER_OK &&
        minfer_recipe_complete(recipe, model, NULL) == MINFER_OK)
        answer_for_a_photo(recipe, model);
    minfer_recipe_free(recipe);
    minfer_close(model);
    minfer_options_free(options);
    begin_edit(0);
    return 0;
}
