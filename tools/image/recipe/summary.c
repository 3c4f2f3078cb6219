/* The line that says what a recipe does, with its settings grouped by source. */
#include <math.h>

#include "recipe/recipe.h"

/* For the sizings that no setting describes. */
static const char *sizing_words(const mfi_geometry *geometry) {
    if (geometry->canvas.height > 0)
        return NULL;
    return geometry->sizing == MFI_SIZING_WITHIN    ? "within"
           : geometry->sizing == MFI_SIZING_CLOSEST ? "close to"
                                                    : NULL;
}

/* Only what bears on the tensor, or on how the outputs are read. */
static bool is_shown(const minfer_recipe *recipe, mfi_key key) {
    const mfi_geometry *geometry = &recipe->geometry;
    const bool letterboxes = mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_LETTERBOX);
    switch (key) {
    case MFI_KEY_DETECTOR: return mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT);
    case MFI_KEY_ANCHOR: return letterboxes;
    case MFI_KEY_PAD: return letterboxes || geometry->canvas_multiple > 0;
    case MFI_KEY_SHORT_SIDE:
    case MFI_KEY_LONG_SIDE:
        return mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_FIT) && !sizing_words(geometry);
    case MFI_KEY_MULTIPLE:
        return mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_FIT) && mfi_number(recipe, key) > 1;
    case MFI_KEY_CHANNELS: return recipe->input.channels > 1;
    case MFI_KEY_THRESHOLD:
    case MFI_KEY_IOU:
    case MFI_KEY_TOP:
    case MFI_KEY_MAX_PIXELS: return false;
    default: return true;
    }
}

/* The labels count as one more setting, after the last. */
static const char *source_of(const minfer_recipe *recipe, mfi_key key) {
    if (key == MFI_KEY_COUNT)
        return recipe->labels.count && !mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_RAW) &&
                       !mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_IMAGE)
                   ? recipe->labels.source
                   : NULL;
    return is_shown(recipe, key) ? recipe->settings[key].source : NULL;
}

static void print_group(byte_buffer *line, const minfer_recipe *recipe, const char *source) {
    buffer_print(line, "%s%s", line->size > 0 ? "; " : "", source);
    const char *separator = ": ";
    for (mfi_key key = 0; key <= MFI_KEY_COUNT; key++) {
        if (source_of(recipe, key) != source)
            continue;
        buffer_print(line, "%s", separator);
        separator = ", ";
        if (key < MFI_KEY_COUNT)
            mfi_print_setting(line, key, &recipe->settings[key]);
        else if (source == mfi_assumed)
            buffer_print(line, "%s labels",
                         mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT) ? "COCO" : "ImageNet");
        else
            buffer_print(line, "%zu label%s", recipe->labels.count,
                         recipe->labels.count > 1 ? "s" : "");
        const mfi_geometry *geometry = &recipe->geometry;
        if (key == MFI_KEY_RESIZE && sizing_words(geometry))
            buffer_print(line, " %s %gx%g", sizing_words(geometry), geometry->size.height,
                         geometry->size.width);
    }
}

static void print_summary(byte_buffer *line, const minfer_recipe *recipe) {
    bool assumes = false;
    for (mfi_key key = 0; key <= MFI_KEY_COUNT; key++) {
        const char *source = source_of(recipe, key);
        mfi_key first = 0;
        while (source_of(recipe, first) != source)
            first++;
        assumes |= source == mfi_assumed;
        if (source && source != mfi_assumed && first == key)
            print_group(line, recipe, source);
    }
    if (assumes)
        print_group(line, recipe, mfi_assumed);
    if (recipe->warning[0])
        buffer_print(line, "; warning: %s", recipe->warning);
    if (mfi_number(recipe, MFI_KEY_MEAN) > 2 * 255 * fabs(mfi_number(recipe, MFI_KEY_SCALE)))
        buffer_print(line,
                     "; warning: the mean is far above any scaled pixel, so the scale should be 1");
}

minfer_status mfi_write_summary(minfer_recipe *recipe) {
    byte_buffer line = {0};
    print_summary(&line, recipe);
    if (!line.bytes)
        return OUT_OF_MEMORY();
    mfi_make_printable(line.bytes);
    recipe->summary = line.bytes;
    return MINFER_OK;
}
