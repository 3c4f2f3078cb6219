/* A recipe's settings. Each source (flags, metadata, configuration files, defaults) offers its
 * values in order of priority, and the first offer for a setting wins. */
#ifndef IMAGE_SETTINGS_H
#define IMAGE_SETTINGS_H

#include <stdio.h>

#include <cJSON.h>

#include "base.h"
#include "buffer.h"

enum {
    MFI_LONGEST_SIDE = 1 << 16
};

typedef enum mfi_key {
    MFI_KEY_TASK,
    MFI_KEY_DETECTOR,
    MFI_KEY_SIZE, /* height, width */
    MFI_KEY_RESIZE,
    MFI_KEY_CROP_FRACTION,
    MFI_KEY_ANCHOR,
    MFI_KEY_PAD,
    MFI_KEY_SHORT_SIDE,
    MFI_KEY_LONG_SIDE,
    MFI_KEY_MULTIPLE,
    MFI_KEY_INTERPOLATION, /* an mfi_filter */
    MFI_KEY_YUV,           /* an mfi_yuv */
    MFI_KEY_CHANNELS,
    MFI_KEY_SCALE,
    MFI_KEY_MEAN,
    MFI_KEY_STD,
    MFI_KEY_ACTIVATION,
    MFI_KEY_THRESHOLD,
    MFI_KEY_IOU,
    MFI_KEY_TOP,
    MFI_KEY_MAX_PIXELS,
    MFI_KEY_COUNT
} mfi_key;

/* The values of the settings that are words, in the order that settings.c spells them. */
typedef enum mfi_task {
    MFI_TASK_CLASSIFY,
    MFI_TASK_DETECT,
    MFI_TASK_SEGMENT,
    MFI_TASK_IMAGE,
    MFI_TASK_RAW
} mfi_task;

typedef enum mfi_detector {
    MFI_DETECTOR_YOLOV5,
    MFI_DETECTOR_YOLOV8,
    MFI_DETECTOR_YOLOX,
    MFI_DETECTOR_END_TO_END,
    MFI_DETECTOR_DETR,
    MFI_DETECTOR_BOXES,
    MFI_DETECTOR_RT_DETR,
    MFI_DETECTOR_RF_DETR,
    MFI_DETECTOR_YUNET
} mfi_detector;

enum {
    MFI_RESIZE_CROP,
    MFI_RESIZE_STRETCH,
    MFI_RESIZE_LETTERBOX,
    MFI_RESIZE_FIT
};
enum {
    MFI_ANCHOR_CENTER,
    MFI_ANCHOR_TOP_LEFT
};
/* What bars hold, if not a grey level. */
enum {
    MFI_PAD_MEAN = 256, /* which is zero once normalised */
    MFI_PAD_MIRROR
};
enum {
    MFI_CHANNELS_RGB,
    MFI_CHANNELS_BGR
};
enum {
    MFI_ACTIVATION_AUTO,
    MFI_ACTIVATION_SOFTMAX,
    MFI_ACTIVATION_SIGMOID,
    MFI_ACTIVATION_NONE
};

typedef struct mfi_setting {
    const char *source; /* null until it is set */
    double values[3];   /* one number is repeated; a word is its index in its enum */
} mfi_setting;

/* One source of settings. It keeps the first error among its offers, so the caller checks once, at
 * the end. */
typedef struct mfi_source {
    mfi_setting *settings;
    const char *name; /* as the summary words it: "from config.json" */
    minfer_status status;
} mfi_source;

void mfi_offer_values(mfi_source *from, mfi_key key, const double *values, size_t count);
void mfi_offer(mfi_source *from, mfi_key key, double value);
/* These two ignore a null value. */
void mfi_offer_text(mfi_source *from, mfi_key key, const char *text);
void mfi_offer_json(mfi_source *from, mfi_key key, const cJSON *numbers);
/* Offers scale, mean and std, each the same in all channels. */
void mfi_offer_range(mfi_source *from, double scale, double mean, double std);

const char *mfi_key_name(mfi_key key);
const char *mfi_key_word(mfi_key key, int choice);
/* Writes "mean 0.485,0.456,0.406". */
void mfi_print_setting(byte_buffer *line, mfi_key key, const mfi_setting *setting);

#endif
