/* Settings in a model's metadata: minfer's own keys, then ONNX's, then those that the exporters
 * of Ultralytics and RF-DETR write. */
#include <string.h>

#include "recipe/recipe.h"

static minfer_status offer_labels(minfer_recipe *recipe, const mfi_source *from, const char *key) {
    const char *text = minfer_metadata(recipe->model, key);
    if (!text || recipe->labels.count > 0)
        return MINFER_OK;
    recipe->labels.source = from->name;
    return mfi_add_context(key, mfi_labels_parse(text, strlen(text), &recipe->labels));
}

/* A model may not raise the limit on pixels, and cannot know a camera's colours. */
static void offer_own(const minfer_model *model, mfi_source *from) {
    for (mfi_key key = 0; key < MFI_KEY_COUNT; key++) {
        char name[64];
        snprintf(name, sizeof name, "minfer.%s", mfi_key_name(key));
        if (key != MFI_KEY_MAX_PIXELS && key != MFI_KEY_YUV)
            mfi_offer_text(from, key, minfer_metadata(model, name));
    }
}

/* The standard has the keys and values of its image metadata ignore case. */
static bool says(const minfer_model *model, const char *key, const char *start) {
    for (size_t i = 0; i < minfer_metadata_count(model); i++) {
        const char *name = minfer_metadata_key(model, i);
        if (strcasecmp(name, key) == 0)
            return strncasecmp(minfer_metadata(model, name), start, strlen(start)) == 0;
    }
    return false;
}

static void offer_standard(const minfer_model *model, mfi_source *from) {
    static const char format[] = "Image.BitmapPixelFormat", range[] = "Image.NominalPixelRange";
    if (says(model, format, "Bgr"))
        mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_BGR);
    if (says(model, format, "Rgb"))
        mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_RGB);
    if (says(model, range, "NominalRange_0_255"))
        mfi_offer_range(from, 1, 0, 1);
    if (says(model, range, "NominalRange_16_235"))
        mfi_offer_range(from, (235 - 16) / 255.0, -16, 1);
    if (says(model, range, "Normalized_0_1"))
        mfi_offer_range(from, 1 / 255.0, 0, 1);
    if (says(model, range, "Normalized_1_1"))
        mfi_offer_range(from, 1 / 255.0, 0.5, 0.5);
}

/* ---- Ultralytics, whose values are Python literals ---- */

/* Null if the key is missing. The caller deletes it. */
static cJSON *literal_at(const minfer_model *model, const char *key) {
    const char *text = minfer_metadata(model, key);
    return text ? mfi_parse_literal(text) : NULL;
}

static bool mentions(const minfer_model *model, const char *key, const char *part) {
    return minfer_metadata(model, key) && strcasestr(minfer_metadata(model, key), part);
}

static minfer_status read_keypoint_shape(minfer_recipe *recipe) {
    const char *text = minfer_metadata(recipe->model, "kpt_shape");
    cJSON *shape = literal_at(recipe->model, "kpt_shape");
    const double count = cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 0));
    const double columns = cJSON_GetNumberValue(cJSON_GetArrayItem(shape, 1));
    cJSON_Delete(shape);
    if (!(count >= 1 && count < UINT16_MAX && (columns == 2 || columns == 3)))
        return IMAGE_FAIL(INVALID, "a pose model's kpt_shape must be [N, 2] or [N, 3], not '%s'",
                          text ? text : "");
    recipe->head.keypoints = (size_t)count;
    recipe->head.keypoint_columns = (size_t)columns;
    return MINFER_OK;
}

/* Its "segment", "pose" and "obb" models are detectors with more columns. */
static void offer_ultralytics_task(minfer_recipe *recipe, mfi_source *from, const char *name) {
    static const struct {
        const char *name;
        mfi_task task;
    } tasks[] = {{"classify", MFI_TASK_CLASSIFY}, {"detect", MFI_TASK_DETECT},
                 {"segment", MFI_TASK_DETECT},    {"pose", MFI_TASK_DETECT},
                 {"obb", MFI_TASK_DETECT},        {"semantic", MFI_TASK_SEGMENT},
                 {"depth", MFI_TASK_IMAGE}};
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        if (strcasecmp(name, tasks[i].name) == 0)
            mfi_offer(from, MFI_KEY_TASK, tasks[i].task);
    if (!mfi_is_set(recipe, MFI_KEY_TASK))
        mfi_warn(recipe, "the metadata's task '%s' is not known, so nothing is decoded", name);
    mfi_offer(from, MFI_KEY_TASK, MFI_TASK_RAW);

    mfi_head *head = &recipe->head;
    head->is_ultralytics = true;
    head->is_rotated = strcasecmp(name, "obb") == 0;
    head->gives_depth = strcasecmp(name, "depth") == 0;
    if (head->gives_depth)
        head->enlarging = MFI_ALIGNED_CORNERS;
    if (strcasecmp(name, "semantic") == 0 &&
        minfer_value_rank(minfer_output_info(recipe->model, 0)) == 3)
        head->enlarging = MFI_NEAREST; /* it gives class numbers, and not scores */
    if (strcasecmp(name, "pose") == 0 && from->status == MINFER_OK &&
        mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT))
        from->status = read_keypoint_shape(recipe);
}

static bool is_rt_detr(const minfer_model *model) {
    return says(model, "head", "RTDETR") || mentions(model, "description", "rtdetr") ||
           mentions(model, "description", "rt-detr");
}

/* An export is end to end if its head needs no NMS, or if that was put into the graph. */
static void offer_ultralytics_detector(const minfer_model *model, mfi_source *from) {
    cJSON *arguments = literal_at(model, "args");
    if (is_rt_detr(model))
        mfi_offer(from, MFI_KEY_DETECTOR, MFI_DETECTOR_RT_DETR);
    if (says(model, "end2end", "True") || cJSON_IsTrue(cJSON_GetObjectItem(arguments, "nms")))
        mfi_offer(from, MFI_KEY_DETECTOR, MFI_DETECTOR_END_TO_END);
    cJSON_Delete(arguments);
}

/* Older exports do not name their head. One with more rows than columns may then be an RT-DETR,
 * and its output has to tell. */
static bool may_be_rt_detr(const minfer_model *model) {
    const minfer_value *output = minfer_output_info(model, 0);
    return !minfer_metadata(model, "head") && says(model, "task", "detect") &&
           (minfer_value_rank(output) != 3 ||
            minfer_value_dims(output)[1] >= minfer_value_dims(output)[2]);
}

static void offer_ultralytics_geometry(minfer_recipe *recipe, mfi_source *from) {
    const minfer_model *model = recipe->model;
    const bool is_dynamic = !mfi_is_set(recipe, MFI_KEY_SIZE) && !recipe->input.fixed.width &&
                            !recipe->input.fixed.height;
    mfi_offer_text(from, MFI_KEY_SIZE, minfer_metadata(model, "imgsz"));
    if (says(model, "task", "classify")) {
        const double *size = recipe->settings[MFI_KEY_SIZE].values;
        mfi_offer(from, MFI_KEY_RESIZE, size[0] == size[1] ? MFI_RESIZE_CROP : MFI_RESIZE_STRETCH);
        if (size[0] == size[1])
            mfi_offer(from, MFI_KEY_CROP_FRACTION, 1);
        mfi_offer(from, MFI_KEY_INTERPOLATION, MFI_FILTER_BILINEAR);
        return;
    }
    if (is_rt_detr(model) || recipe->head.gives_depth)
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH);
    else if (!may_be_rt_detr(model))
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_LETTERBOX);
    mfi_offer(from, MFI_KEY_ANCHOR, MFI_ANCHOR_CENTER);
    mfi_offer(from, MFI_KEY_PAD, 114);
    mfi_offer(from, MFI_KEY_INTERPOLATION, MFI_FILTER_OPENCV_LINEAR);

    cJSON *stride = literal_at(model, "stride");
    const double pixels = cJSON_GetNumberValue(stride);
    cJSON_Delete(stride);
    if (is_dynamic && recipe->head.is_ultralytics && pixels >= 1 && pixels < UINT16_MAX)
        recipe->letterbox_stride = (size_t)pixels;
}

static void offer_ultralytics(minfer_recipe *recipe, mfi_source *from) {
    const minfer_model *model = recipe->model;
    const char *task = minfer_metadata(model, "task");
    /* YOLOv5 writes only names and a stride, also for its classifiers, which follow ImageNet. */
    const bool is_yolov5_detector =
        minfer_metadata(model, "stride") && minfer_value_rank(minfer_output_info(model, 0)) != 2;
    if (!minfer_metadata(model, "imgsz") &&
        !(minfer_metadata(model, "names") && (task || is_yolov5_detector)))
        return;
    if (task)
        offer_ultralytics_task(recipe, from, task);
    if (task && mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT))
        offer_ultralytics_detector(model, from);
    offer_ultralytics_geometry(recipe, from);
    mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_RGB);
    mfi_offer_range(from, 1 / 255.0, 0, 1);
}

/* ---- RF-DETR, which has one JSON object ---- */

static void offer_rf_detr(minfer_recipe *recipe, mfi_source *from) {
    cJSON *facts = literal_at(recipe->model, "rfdetr_inference");
    if (cJSON_IsObject(facts)) {
        if (cJSON_GetObjectItem(cJSON_GetObjectItem(facts, "outputs"), "pred_boxes"))
            mfi_offer(from, MFI_KEY_DETECTOR, MFI_DETECTOR_RF_DETR);
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH);
        mfi_offer(from, MFI_KEY_INTERPOLATION,
                  cJSON_IsTrue(cJSON_GetObjectItem(facts, "resize_antialias"))
                      ? MFI_FILTER_BILINEAR
                      : MFI_FILTER_OPENCV_LINEAR);
        mfi_offer(from, MFI_KEY_CHANNELS, MFI_CHANNELS_RGB);
        mfi_offer_json(from, MFI_KEY_SCALE, cJSON_GetObjectItem(facts, "pixel_scale"));
        mfi_offer_json(from, MFI_KEY_MEAN, cJSON_GetObjectItem(facts, "means"));
        mfi_offer_json(from, MFI_KEY_STD, cJSON_GetObjectItem(facts, "stds"));
    }
    const cJSON *names = cJSON_GetObjectItem(facts, "class_id_to_name");
    if (cJSON_GetArraySize(names) > 0 && recipe->labels.count == 0 && from->status == MINFER_OK) {
        recipe->labels.source = from->name;
        from->status = mfi_labels_from_json(names, &recipe->labels);
    }
    cJSON_Delete(facts);
}

minfer_status mfi_offer_metadata(minfer_recipe *recipe) {
    mfi_source metadata = {recipe->settings, "from the model's metadata"};
    offer_own(recipe->model, &metadata);

    /* A model that takes bytes normalises them itself, whatever its source framework did. */
    const minfer_dtype dtype = minfer_value_dtype(recipe->input.info);
    if (dtype == MINFER_UINT8 || dtype == MINFER_INT8)
        mfi_offer_range(&(mfi_source){recipe->settings, mfi_from_shapes}, 1,
                        dtype == MINFER_INT8 ? 128 : 0, 1);

    offer_standard(recipe->model, &metadata);
    offer_ultralytics(recipe, &metadata);
    TRY(metadata.status);
    TRY(offer_labels(recipe, &metadata, "minfer.labels"));
    offer_rf_detr(recipe, &metadata);
    TRY(metadata.status);
    return offer_labels(recipe, &metadata, "names");
}
