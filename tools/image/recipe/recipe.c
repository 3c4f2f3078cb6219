/* Makes a recipe, and completes it from each source in turn. */
#include "recipe/recipe.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char mfi_given[] = "given", mfi_from_shapes[] = "from the model's shapes",
           mfi_assumed[] = "assumed";

minfer_recipe *minfer_recipe_new(void) {
    return calloc(1, sizeof(minfer_recipe));
}

void minfer_recipe_free(minfer_recipe *recipe) {
    if (!recipe)
        return;
    mfi_labels_free(&recipe->labels);
    free(recipe->summary);
    free(recipe);
}

static minfer_status check_open(const minfer_recipe *recipe, bool has_arguments) {
    if (!recipe || !has_arguments)
        return IMAGE_FAIL(ARGUMENT, "an argument is null");
    if (recipe->model)
        return IMAGE_FAIL(ARGUMENT, "minfer_recipe_complete has been called on this recipe");
    return MINFER_OK;
}

minfer_status minfer_recipe_set(minfer_recipe *recipe, const char *key, const char *value) {
    TRY(check_open(recipe, key && value));
    for (mfi_key known = 0; known < MFI_KEY_COUNT; known++) {
        if (strcmp(mfi_key_name(known), key) != 0)
            continue;
        mfi_setting parsed[MFI_KEY_COUNT] = {0};
        mfi_source caller = {parsed, mfi_given};
        mfi_offer_text(&caller, known, value);
        if (caller.status != MINFER_OK)
            return MINFER_ERROR_ARGUMENT;
        recipe->settings[known] = parsed[known];
        return MINFER_OK;
    }
    return IMAGE_FAIL(ARGUMENT, "there is no setting '%s'", key);
}

minfer_status minfer_recipe_set_labels(minfer_recipe *recipe, const void *bytes, size_t size) {
    TRY(check_open(recipe, bytes != NULL));
    mfi_labels labels = {.source = mfi_given};
    TRY(mfi_labels_parse(bytes, size, &labels));
    mfi_labels_free(&recipe->labels);
    recipe->labels = labels;
    return MINFER_OK;
}

void mfi_warn(minfer_recipe *recipe, const char *format, ...) {
    char warning[sizeof recipe->warning];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning, sizeof warning, format, arguments);
    va_end(arguments);
    const size_t used = strlen(recipe->warning);
    snprintf(recipe->warning + used, sizeof recipe->warning - used, "%s%s",
             used ? "; warning: " : "", warning);
}

/* Labels that are off by one name every class wrongly, so none that do not fit are used. */
static minfer_status check_labels(minfer_recipe *recipe) {
    mfi_labels *labels = &recipe->labels;
    const size_t classes = recipe->output.classes;
    const bool detecting = mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT);
    /* A background, or DETR's "no object", needs no label. */
    const bool spare = (detecting && recipe->output.scores != MFI_NO_OUTPUT) ||
                       (mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_SEGMENT) && classes == 2);
    if (labels->count == 0) {
        const bool no_object =
            mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_DETR) && classes == 92;
        labels->source = mfi_assumed;
        return mfi_labels_assume(detecting, classes - no_object, labels);
    }
    TRY(mfi_labels_follow_numbers(labels, classes));
    if (labels->has_unused_numbers)
        mfi_warn(recipe,
                 "the labels are taken line by line, as their numbers are not 0 to %zu, once each",
                 labels->count - 1);
    if (labels->guessed_column)
        mfi_warn(recipe, "the labels are those in column %zu; the heading 'name' chooses another",
                 labels->guessed_column);
    if (classes > 0 && labels->count == classes + 1 && mfi_is_name_heading(labels->names[0])) {
        free(labels->names[0]);
        memmove(labels->names, labels->names + 1, --labels->count * sizeof *labels->names);
    }
    if (classes == 0 || labels->count == classes || (spare && labels->count + 1 == classes))
        return MINFER_OK;
    if (labels->source == mfi_given)
        return IMAGE_FAIL(INVALID, "there are %zu labels, but the model has %zu classes%s",
                          labels->count, classes,
                          labels->count + 1 == classes || labels->count == classes + 1
                              ? "; one of the two may start with a background class"
                              : "");
    mfi_warn(recipe, "the %zu labels %s are not used, since the model has %zu classes",
             labels->count, labels->source, classes);
    mfi_labels_free(labels);
    return MINFER_OK;
}

minfer_status minfer_recipe_complete(minfer_recipe *recipe, minfer_model *model,
                                     const char *model_path) {
    TRY(check_open(recipe, model != NULL));
    recipe->model = model;
    TRY(mfi_find_photo_input(recipe));
    TRY(mfi_add_context("the model's metadata", mfi_offer_metadata(recipe)));
    if (model_path)
        TRY(mfi_offer_config_files(recipe, model_path));
    TRY(mfi_recognise_outputs(recipe));
    mfi_offer_defaults(recipe);
    TRY(check_labels(recipe));
    return mfi_write_summary(recipe);
}

const char *minfer_recipe_task(const minfer_recipe *recipe) {
    if (!minfer_recipe_summary(recipe))
        return NULL;
    return mfi_key_word(MFI_KEY_TASK, mfi_choice(recipe, MFI_KEY_TASK));
}

const char *minfer_recipe_summary(const minfer_recipe *recipe) {
    return recipe ? recipe->summary : NULL;
}
