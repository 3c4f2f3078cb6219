/* Settings in the files that come with a model from the Hugging Face hub: transformers'
 * preprocessor_config.json and config.json, and timm's config.json. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "os.h"
#include "recipe/recipe.h"

static const cJSON *field(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

/* NaN unless it is a number. */
static double number(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(field(object, key));
}

static bool mentions(const cJSON *object, const char *key, const char *word) {
    const char *text = cJSON_GetStringValue(field(object, key));
    return text && strcasestr(text, word);
}

/* ---- preprocessor_config.json ---- */

static bool processor_is(const cJSON *config, const char *family) {
    return mentions(config, "image_processor_type", family) ||
           mentions(config, "feature_extractor_type", family);
}

/* A size is a number, a pair, or an object with a height and a width. */
static void read_size(const cJSON *size, double *sides) {
    static const char *const names[] = {"height", "width"};
    for (int axis = 0; axis < 2; axis++)
        sides[axis] = cJSON_GetNumberValue(cJSON_IsArray(size)    ? cJSON_GetArrayItem(size, axis)
                                           : cJSON_IsObject(size) ? field(size, names[axis])
                                                                  : size);
}

/* What older files mean by a bare number depends on the processor. NaN if there is none. */
static double shortest_edge(const cJSON *config) {
    static const char *const keep_aspect[] = {"ConvNext",   "CLIP",      "Bit",
                                              "MobileNet",  "MobileViT", "Detr",
                                              "PoolFormer", "Yolos",     "Levit"};
    const cJSON *size = field(config, "size");
    double edge = number(size, "shortest_edge");
    for (size_t i = 0; i < COUNT_OF(keep_aspect) && cJSON_IsNumber(size); i++)
        if (processor_is(config, keep_aspect[i]))
            edge = cJSON_GetNumberValue(size);
    if (cJSON_IsTrue(field(config, "keep_aspect_ratio")))
        edge = cJSON_IsNumber(size) ? cJSON_GetNumberValue(size) : number(size, "height");
    return processor_is(config, "Levit") ? floor(edge * 256 / 224) : edge;
}

/* Either side may be NaN, and without both the photo keeps its size. */
static void offer_fit(mfi_source *from, const cJSON *config, double shortest, double longest) {
    mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_FIT);
    if (shortest > 0 || longest > 0)
        mfi_offer(from, MFI_KEY_SHORT_SIDE, shortest > 0 ? shortest : longest);
    if (longest > 0)
        mfi_offer(from, MFI_KEY_LONG_SIDE, longest);
    mfi_offer_json(from, MFI_KEY_MULTIPLE, field(config, "ensure_multiple_of"));
    mfi_offer_json(from, MFI_KEY_MULTIPLE, field(config, "size_divisor"));
    mfi_offer(from, MFI_KEY_MULTIPLE, processor_is(config, "Yolos") ? 16 : 1);
}

static void offer_geometry(mfi_source *from, const cJSON *config) {
    enum {
        CONVNEXT_STRETCHES_FROM = 384
    };
    const cJSON *size = field(config, "size"), *crop = field(config, "crop_size");
    const double shortest = shortest_edge(config), fraction = number(config, "crop_pct");
    const double longest = fmin(number(size, "longest_edge"), number(config, "max_size"));
    double sides[2], cropped[2];
    read_size(size, sides);
    read_size(crop, cropped);

    if (crop && !cJSON_IsFalse(field(config, "do_center_crop")) && (shortest > 0 || sides[0] > 0) &&
        (field(config, "do_center_crop") || shortest > 0)) {
        const double kept = cropped[0] / (shortest > 0 ? shortest : sides[0]);
        mfi_offer_values(from, MFI_KEY_SIZE, cropped, 2);
        mfi_offer(from, MFI_KEY_RESIZE, shortest > 0 ? MFI_RESIZE_CROP : MFI_RESIZE_STRETCH);
        mfi_offer(from, MFI_KEY_CROP_FRACTION, fmin(kept, 1) * (fraction > 0 ? fraction : 1));
    } else if (shortest > 0 && (fraction > 0 || processor_is(config, "ConvNext"))) {
        const bool crops = shortest < CONVNEXT_STRETCHES_FROM;
        mfi_offer(from, MFI_KEY_SIZE, shortest);
        mfi_offer(from, MFI_KEY_RESIZE, crops ? MFI_RESIZE_CROP : MFI_RESIZE_STRETCH);
        if (crops)
            mfi_offer(from, MFI_KEY_CROP_FRACTION, fraction > 0 ? fraction : 0.875);
    } else if (shortest > 0 || longest > 0 || (!size && field(config, "size_divisor"))) {
        offer_fit(from, config, shortest, longest);
    } else if (sides[0] > 0) {
        mfi_offer_values(from, MFI_KEY_SIZE, sides, 2);
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH);
    }
}

static void offer_filter(mfi_source *from, const cJSON *config) {
    /* Indexed by Pillow's filter numbers. Its box and Hamming filters are replaced by bilinear. */
    static const mfi_filter filters[] = {MFI_FILTER_NEAREST, MFI_FILTER_LANCZOS,
                                         MFI_FILTER_BILINEAR, MFI_FILTER_BICUBIC};
    const double resample = number(config, "resample");
    const bool listed = resample >= 0 && resample <= 3;
    mfi_offer(from, MFI_KEY_INTERPOLATION, listed ? filters[(int)resample] : MFI_FILTER_BILINEAR);
}

/* EfficientNet's processor may subtract 1 first, and divide by the deviation twice. */
static void adjust_for_efficientnet(mfi_source *from, const cJSON *config) {
    mfi_setting *mean = &from->settings[MFI_KEY_MEAN], *std = &from->settings[MFI_KEY_STD];
    for (size_t channel = 0; channel < MFI_RGB; channel++) {
        if (mean->source == from->name && cJSON_IsTrue(field(config, "rescale_offset")))
            mean->values[channel] += 1;
        if (std->source == from->name && cJSON_IsTrue(field(config, "include_top")))
            std->values[channel] *= std->values[channel];
    }
}

static void offer_pixels(mfi_source *from, const cJSON *config) {
    const bool flips = cJSON_IsTrue(field(config, "do_flip_channel_order")) ||
                       cJSON_IsTrue(field(config, "do_flip_channels"));
    mfi_offer(from, MFI_KEY_CHANNELS, flips ? MFI_CHANNELS_BGR : MFI_CHANNELS_RGB);
    if (cJSON_IsFalse(field(config, "do_rescale")))
        mfi_offer(from, MFI_KEY_SCALE, 1);
    mfi_offer_json(from, MFI_KEY_SCALE, field(config, "rescale_factor"));
    /* MobileViT's files may have a mean that its processor never uses. */
    if (!cJSON_IsFalse(field(config, "do_normalize")) && !processor_is(config, "MobileViT")) {
        mfi_offer_json(from, MFI_KEY_MEAN, field(config, "image_mean"));
        mfi_offer_json(from, MFI_KEY_STD, field(config, "image_std"));
    }
    /* A file that normalises, but does not say how, leaves that to the defaults. */
    if (field(config, "image_mean") || !cJSON_IsTrue(field(config, "do_normalize")))
        mfi_offer_range(from, 1 / 255.0, 0, 1);
    adjust_for_efficientnet(from, config);
}

minfer_status mfi_offer_preprocessor(minfer_recipe *recipe, const char *text) {
    cJSON *config = mfi_parse_literal(text);
    mfi_source file = {recipe->settings, "from preprocessor_config.json"};
    if (!cJSON_IsObject(config))
        file.status = IMAGE_FAIL(INVALID, "the file is not a valid JSON object");
    if (!cJSON_IsFalse(field(config, "do_resize")))
        offer_geometry(&file, config);
    offer_filter(&file, config);
    offer_pixels(&file, config);
    if (recipe->settings[MFI_KEY_RESIZE].source == file.name)
        recipe->rounding =
            field(config, "ensure_multiple_of") ? MFI_TO_NEAREST : MFI_AS_TRANSFORMERS;
    cJSON_Delete(config);
    return file.status;
}

/* ---- config.json ---- */

static void offer_timm(mfi_source *from, const cJSON *config) {
    const cJSON *shape = field(config, "input_size"); /* channels, height, width */
    const double sides[] = {cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 1)),
                            cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 2))};
    if (shape)
        mfi_offer_values(from, MFI_KEY_SIZE, sides, 2);
    mfi_offer(from, MFI_KEY_RESIZE,
              mentions(config, "crop_mode", "squash") ? MFI_RESIZE_STRETCH : MFI_RESIZE_CROP);
    /* An export at the larger size for testing has a crop of its own. */
    const double height = from->settings[MFI_KEY_SIZE].values[0];
    const cJSON *test_height = cJSON_GetArrayItem(field(config, "test_input_size"), 1);
    if (height != sides[0] && height == cJSON_GetNumberValue(test_height))
        mfi_offer_json(from, MFI_KEY_CROP_FRACTION, field(config, "test_crop_pct"));
    if (number(config, "crop_pct") > 0)
        mfi_offer(from, MFI_KEY_CROP_FRACTION, fmin(number(config, "crop_pct"), 1));
    mfi_offer_text(from, MFI_KEY_INTERPOLATION,
                   cJSON_GetStringValue(field(config, "interpolation")));
    mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_RGB);
    mfi_offer(from, MFI_KEY_SCALE, 1 / 255.0);
    mfi_offer_json(from, MFI_KEY_MEAN, field(config, "mean"));
    mfi_offer_json(from, MFI_KEY_STD, field(config, "std"));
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
    if (field(config, "pretrained_cfg"))
        offer_timm(&file, field(config, "pretrained_cfg"));
    else if (field(config, "architecture") && field(config, "input_size"))
        offer_timm(&file, config); /* as older releases wrote it */
    if (mentions(config, "problem_type", "multi_label"))
        mfi_offer(&file, MFI_KEY_ACTIVATION, MFI_ACTIVATION_SIGMOID);

    const cJSON *names = field(config, field(config, "id2label") ? "id2label" : "label_names");
    if (names && file.status == MINFER_OK && recipe->labels.count == 0) {
        recipe->labels.source = file.name;
        file.status = mfi_labels_from_json(names, &recipe->labels);
    }
    cJSON_Delete(config);
    return file.status;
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
    TRY(offer_file(recipe, model_path, "preprocessor_config.json", mfi_offer_preprocessor));
    return offer_file(recipe, model_path, "config.json", mfi_offer_config);
}
