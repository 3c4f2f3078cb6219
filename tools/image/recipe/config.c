/* Settings in the files that come with a model from the Hugging Face hub: transformers'
 * processor_config.json, preprocessor_config.json and config.json, and timm's config.json. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os.h"
#include "recipe/transformers/processor.h"

static bool mentions(const cJSON *object, const char *key, const char *word) {
    const char *text = cJSON_GetStringValue(mfi_field(object, key));
    return text && strcasestr(text, word);
}

/* ---- config.json ---- */

static void offer_timm(minfer_recipe *recipe, mfi_source *from, const cJSON *config) {
    const cJSON *shape = mfi_field(config, "input_size"); /* channels, height, width */
    const double sides[] = {cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 1)),
                            cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 2))};
    if (shape)
        mfi_offer_values(from, MFI_KEY_SIZE, sides, 2);
    mfi_offer(from, MFI_KEY_RESIZE,
              mentions(config, "crop_mode", "squash") ? MFI_RESIZE_STRETCH : MFI_RESIZE_CROP);
    if (mentions(config, "crop_mode", "border"))
        mfi_warn(recipe, "the crop_mode border is not known, so the middle is cropped");
    /* An export at the larger size for testing has a crop of its own. */
    const double height = from->settings[MFI_KEY_SIZE].values[0];
    const cJSON *test_height = cJSON_GetArrayItem(mfi_field(config, "test_input_size"), 1);
    if (height != sides[0] && height == cJSON_GetNumberValue(test_height))
        mfi_offer_json(from, MFI_KEY_CROP_FRACTION, mfi_field(config, "test_crop_pct"));
    if (mfi_number_field(config, "crop_pct") > 0)
        mfi_offer(from, MFI_KEY_CROP_FRACTION, fmin(mfi_number_field(config, "crop_pct"), 1));
    mfi_offer_text(from, MFI_KEY_INTERPOLATION,
                   cJSON_GetStringValue(mfi_field(config, "interpolation")));
    mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_RGB);
    mfi_offer(from, MFI_KEY_SCALE, 1 / 255.0);
    mfi_offer_json(from, MFI_KEY_MEAN, mfi_field(config, "mean"));
    mfi_offer_json(from, MFI_KEY_STD, mfi_field(config, "std"));
}

minfer_status mfi_offer_config(minfer_recipe *recipe, const char *text) {
    /* Any program may have a config.json, in any dialect. */
    if (!strstr(text, "\"id2label\"") && !strstr(text, "\"input_size\"") &&
        !strstr(text, "\"label_names\""))
        return MINFER_OK;
    cJSON *config = mfi_parse_literal(text);
    mfi_source file = {recipe->settings, "from config.json"};
    if (!cJSON_IsObject(config))
        file.status = IMAGE_FAIL(INVALID, "the file is not a valid JSON object");
    if (mfi_field(config, "pretrained_cfg"))
        offer_timm(recipe, &file, mfi_field(config, "pretrained_cfg"));
    else if (mfi_field(config, "architecture") && mfi_field(config, "input_size"))
        offer_timm(recipe, &file, config); /* as older releases wrote it */
    if (mentions(config, "problem_type", "multi_label"))
        mfi_offer(&file, MFI_KEY_ACTIVATION, MFI_ACTIVATION_SIGMOID);

    const cJSON *names =
        mfi_field(config, mfi_field(config, "id2label") ? "id2label" : "label_names");
    if (names && file.status == MINFER_OK && recipe->labels.count == 0) {
        recipe->labels.source = file.name;
        file.status = mfi_labels_from_json(names, &recipe->labels);
    }
    cJSON_Delete(config);
    return file.status;
}

/* ---- processor_config.json and preprocessor_config.json ---- */

static minfer_status offer_processor(minfer_recipe *recipe, const cJSON *file, const char *name) {
    if (!cJSON_IsObject(file))
        return IMAGE_FAIL(INVALID, "the file is not a valid JSON object");
    recipe->has_processor = true;
    mfi_source from = {recipe->settings, name};
    if (mfi_field(file, "data_config")) { /* transformers' wrapper of a timm model */
        offer_timm(recipe, &from, mfi_field(file, "data_config"));
        return from.status;
    }
    mfi_processor processor;
    from.status = mfi_find_processor(recipe, file, &processor);
    if (from.status == MINFER_OK) {
        mfi_offer_processor_geometry(recipe, &from, processor);
        mfi_offer_processor_pixels(recipe, &from, processor);
    }
    cJSON_Delete(processor.settings);
    return from.status;
}

minfer_status mfi_offer_processor_config(minfer_recipe *recipe, const char *text) {
    cJSON *file = mfi_parse_literal(text);
    /* In older releases, this file has only a processor's own few settings. */
    const cJSON *inner = mfi_field(file, "image_processor");
    const bool has_settings = inner || (!file && strstr(text, "\"image_processor\""));
    if (!file && !has_settings)
        mfi_warn(recipe, "processor_config.json is not valid JSON, and is left out");
    const minfer_status status =
        has_settings ? offer_processor(recipe, inner, "from processor_config.json") : MINFER_OK;
    cJSON_Delete(file);
    return status;
}

minfer_status mfi_offer_preprocessor_config(minfer_recipe *recipe, const char *text) {
    cJSON *file = mfi_parse_literal(text);
    const minfer_status status = offer_processor(recipe, file, "from preprocessor_config.json");
    cJSON_Delete(file);
    return status;
}

/* ---- Finding them ---- */

typedef minfer_status reader(minfer_recipe *recipe, const char *text);

static minfer_status read_with(reader *offer, const char *path, minfer_recipe *recipe) {
    char *bytes, *text;
    size_t size;
    TRY(mfi_read_file(path, &bytes, &size));
    minfer_status status = mfi_decode_text(bytes, size, &text);
    if (status == MINFER_OK)
        status = offer(recipe, text);
    free(bytes);
    free(text);
    return mfi_add_context(path, status);
}

/* Links are not resolved: in the hub's cache, the model's name is a link to a blob elsewhere. */
static minfer_status offer_file(minfer_recipe *recipe, const char *model_path, const char *name,
                                reader *offer) {
    const int folder_length = (int)(os_file_name(model_path) - model_path);
    for (int up = 0; up < 2; up++) {
        char *path;
        if (asprintf(&path, "%.*s%s%s", folder_length, model_path, up ? "../" : "", name) < 0)
            return OUT_OF_MEMORY();
        const bool found = os_status(path, &(os_file_status){0});
        const minfer_status status = found ? read_with(offer, path, recipe) : MINFER_OK;
        free(path);
        if (found)
            return status;
    }
    return MINFER_OK;
}

minfer_status mfi_offer_config_files(minfer_recipe *recipe, const char *model_path) {
    TRY(offer_file(recipe, model_path, "processor_config.json", mfi_offer_processor_config));
    if (!recipe->has_processor)
        TRY(offer_file(recipe, model_path, "preprocessor_config.json",
                       mfi_offer_preprocessor_config));
    return offer_file(recipe, model_path, "config.json", mfi_offer_config);
}
