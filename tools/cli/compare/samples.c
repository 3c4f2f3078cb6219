/* Opens two models, and gives both the same photos or tensors. */
#include <stdlib.h>
#include <string.h>

#include "compare/compare.h"

static bool is_tensor_file(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && (strcmp(ending, ".npy") == 0 || strcmp(ending, ".pb") == 0);
}

static void add_file(photo_list *files, const char *path) {
    char *copy = format_text("%s", path);
    photos_add(files, copy);
    free(copy);
    files->items[files->count - 1].is_stream &= !is_tensor_file(path);
}

static bool list_below(char *folder, photo_list *files) {
    const size_t before = files->count;
    bool ok = true;
    tree_walk walk = walk_start(folder);
    for (walk_entry entry; walk_next(&walk, &entry);) {
        if (entry.error)
            ok = FAIL("cannot read %s: %s", entry.path, strerror(entry.error));
        else if (!entry.is_folder && (is_tensor_file(entry.path) || starts_as_image(entry.path)))
            add_file(files, entry.path);
    }
    return ok && (files->count > before || FAIL("%s has no images and no tensors", folder));
}

bool list_samples(const arguments *call, photo_list *files) {
    for (size_t i = SIDES; i < call->operand_count; i++) {
        if (!is_folder(call->operands[i]))
            add_file(files, call->operands[i]);
        else if (!list_below(call->operands[i], files))
            return false;
    }
    return true;
}

size_t counterpart(const model_pair *pair, value_list *list, size_t index) {
    const minfer_model *a = pair->sides[ORIGINAL].opened.model;
    const minfer_model *b = pair->sides[CHANGED].opened.model;
    const size_t named = find_value(b, list, minfer_value_name(list(a, index)));
    const bool renamed = named == SIZE_MAX && list(b, index) &&
                         find_value(a, list, minfer_value_name(list(b, index))) == SIZE_MAX;
    return renamed ? index : named;
}

/* A converter may leave out a shape, or some of its sizes. */
static bool shapes_agree(const minfer_value *one, const minfer_value *other) {
    const int32_t rank = minfer_value_rank(one);
    if (rank != minfer_value_rank(other))
        return rank < 0 || minfer_value_rank(other) < 0;
    const int64_t *first = minfer_value_dims(one), *second = minfer_value_dims(other);
    for (int32_t axis = 0; axis < rank; axis++)
        if (first[axis] >= 0 && second[axis] >= 0 && first[axis] != second[axis])
            return false;
    return true;
}

/* Whether B can be given A's frames, and read as A is. */
static bool shares_recipe(const model_pair *pair) {
    const minfer_model *a = pair->sides[ORIGINAL].opened.model;
    const minfer_model *b = pair->sides[CHANGED].opened.model;
    for (size_t i = 0; i < minfer_input_count(a); i++) {
        const tensor given = tensor_of(minfer_input_info(a, i));
        const tensor taken = tensor_of(minfer_input_info(b, i));
        if (find_value(b, minfer_input_info, minfer_value_name(minfer_input_info(a, i))) != i ||
            given.dtype != taken.dtype || !same_shape(&given, &taken))
            return false;
    }
    for (size_t i = 0; i < minfer_output_count(a); i++)
        if (find_value(b, minfer_output_info, minfer_value_name(minfer_output_info(a, i))) != i ||
            !shapes_agree(minfer_output_info(a, i), minfer_output_info(b, i)))
            return false;
    return true;
}

/* The files that say how to prepare a photo are those beside A, as a copy may lie anywhere. */
static bool make_recipe(model_pair *pair, side *made) {
    made->recipe = minfer_recipe_new();
    if (!made->recipe)
        return FAIL("out of memory");
    apply_flags(pair->call, made->recipe);
    open_model beside_original = made->opened;
    beside_original.path = pair->sides[ORIGINAL].opened.path;
    return complete_recipe(pair->call, &beside_original, &pair->inputs, made->recipe);
}

static bool make_recipes(model_pair *pair) {
    side *a = &pair->sides[ORIGINAL], *b = &pair->sides[CHANGED];
    if (!make_recipe(pair, a))
        return false;
    note("%s", minfer_recipe_summary(a->recipe));
    if (shares_recipe(pair))
        return true;
    if (!make_recipe(pair, b))
        return FAIL("%s, read with the settings of %s", b->opened.path, failure());
    if (strcmp(minfer_recipe_summary(a->recipe), minfer_recipe_summary(b->recipe)) != 0)
        note("but for %s, %s", b->opened.path, minfer_recipe_summary(b->recipe));
    return true;
}

static bool generate_inputs(model_pair *pair) {
    if (!inputs_generate(&pair->inputs))
        return false;
    if (pair->open_input) {
        char *shapes = inputs_text(&pair->inputs);
        note("generated the inputs that no file gave (%s); real ones tell more", shapes);
        free(shapes);
    }
    return true;
}

bool pair_open(const arguments *call, const photo_list *files, model_pair *pair) {
    *pair = (model_pair){.call = call};
    for (int which = 0; which < SIDES; which++)
        if (!model_open(call->operands[which], call, &pair->sides[which].opened))
            return false;
    if (!inputs_read(pair->sides[ORIGINAL].opened.model, call, &pair->inputs))
        return false;
    for (int which = 0; which < SIDES; which++)
        pair->sides[which].converted = allocate(pair->inputs.count, sizeof(tensor));
    for (size_t i = pair->inputs.count; i-- > 0;)
        if (!pair->inputs.items[i].path)
            pair->open_input = &pair->inputs.items[i];

    if (files->count == 0)
        return generate_inputs(pair);
    if (!pair->open_input)
        return FAIL("--input gives every input, so none is left for %s", files->items[0].path);
    for (size_t i = 0; i < files->count; i++)
        if (!is_tensor_file(files->items[i].path))
            return make_recipes(pair);
    return true;
}

void pair_close(model_pair *pair) {
    for (side *each = pair->sides; each < pair->sides + SIDES; each++) {
        for (size_t i = 0; each->converted && i < pair->inputs.count; i++)
            tensor_free(&each->converted[i]);
        free(each->converted);
        minfer_frame_free(each->frame);
        minfer_recipe_free(each->recipe);
        model_close(&each->opened);
    }
    inputs_free(&pair->inputs);
}

bool sample_read(model_pair *pair, sample *read) {
    if (!read->path)
        return true;
    if (is_tensor_file(read->path))
        return input_read(pair->open_input, read->path);
    if (!read->photo && !photo_read(&(photo){.path = read->path}, &read->photo, &read->photo_size))
        return false;
    for (side *each = pair->sides; each < pair->sides + SIDES && each->recipe; each++) {
        minfer_frame_free(each->frame);
        if (!image_succeeded(minfer_frame_from_memory(each->recipe, read->photo, read->photo_size,
                                                      &each->frame)))
            return FAIL_IN(read->path);
    }
    return true;
}

/* Under B's name for it, and in B's type if both are floats or both integers. */
static bool bind_input(model_pair *pair, int which, size_t index, minfer_session *session) {
    const input *item = &pair->inputs.items[index];
    const minfer_value *taken =
        minfer_input_info(pair->sides[which].opened.model,
                          which == ORIGINAL ? index : counterpart(pair, minfer_input_info, index));
    if (!taken || !(item->parsed || item->elements.data || item->elements.strings))
        return true;
    const char *name = minfer_value_name(taken);
    const minfer_dtype from = item->elements.dtype, to = minfer_value_dtype(taken);
    if (!item->elements.data || !is_convertible(from, to))
        return item->parsed ? succeeded(minfer_bind_value(session, name, item->parsed))
                            : tensor_bind(&item->elements, session, name);
    tensor *copy = &pair->sides[which].converted[index];
    tensor_free(copy);
    *copy = item->elements;
    copy->owned = NULL;
    return tensor_convert(copy, to) && tensor_bind(copy, session, name);
}

bool sample_run(model_pair *pair, const sample *read, int which, minfer_session *session,
                minfer_answer **answer) {
    const side *own = &pair->sides[which];
    const minfer_frame *frame = own->recipe ? own->frame : pair->sides[ORIGINAL].frame;
    bool ok = true;
    for (size_t i = 0; ok && i < pair->inputs.count; i++)
        if (!read->photo || &pair->inputs.items[i] != pair->open_input)
            ok = bind_input(pair, which, i, session);
    ok = ok && (read->photo ? image_succeeded(minfer_frame_run(frame, session, answer))
                            : succeeded(minfer_run(session)));
    if (ok)
        return true;
    return read->path ? FAIL("%s on %s: %s", own->opened.path, read->path, failure())
                      : FAIL_IN(own->opened.path);
}
