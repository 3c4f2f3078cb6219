/* The default settings: ImageNet's conventions, or those of the family of detectors that the
 * outputs belong to. */
#include <math.h>

#include "recipe/recipe.h"

typedef enum pixel_range {
    IMAGENET,
    ZERO_TO_ONE,
    BYTES
} pixel_range;

/* A zero size or side means none. */
typedef struct convention {
    int resize, anchor, channels;
    pixel_range range;
    bool uses_opencv;
    double size, short_side, long_side, multiple, threshold, top, iou;
    bool pads_with_black;
} convention;

static const convention by_task[] = {
    [MFI_TASK_CLASSIFY] = {MFI_RESIZE_CROP, .size = 224, .top = 5},
    [MFI_TASK_SEGMENT] = {MFI_RESIZE_FIT, .long_side = 1024, .multiple = 32, .threshold = 0.5,
                          .top = 256},
    [MFI_TASK_IMAGE] = {MFI_RESIZE_FIT, .range = ZERO_TO_ONE},
    [MFI_TASK_RAW] = {MFI_RESIZE_CROP, .size = 224},
};

#define YOLO MFI_RESIZE_LETTERBOX, .uses_opencv = true, .size = 640, .threshold = 0.25, .top = 300

static const convention by_detector[] = {
    [MFI_DETECTOR_YOLOV5] = {YOLO, .range = ZERO_TO_ONE},
    [MFI_DETECTOR_YOLOV8] = {YOLO, .range = ZERO_TO_ONE},
    [MFI_DETECTOR_END_TO_END] = {YOLO, .range = ZERO_TO_ONE},
    [MFI_DETECTOR_YOLOX] = {YOLO, .range = BYTES, .anchor = MFI_ANCHOR_TOP_LEFT,
                            .channels = MFI_CHANNELS_BGR},
    [MFI_DETECTOR_DETR] = {MFI_RESIZE_FIT, .short_side = 800, .long_side = 1333, .threshold = 0.5,
                           .top = 300},
    [MFI_DETECTOR_BOXES] = {MFI_RESIZE_STRETCH, .size = 640, .threshold = 0.5, .top = 300},
    [MFI_DETECTOR_RT_DETR] = {MFI_RESIZE_STRETCH, .range = ZERO_TO_ONE, .uses_opencv = true,
                              .size = 640, .threshold = 0.25, .top = 300},
    [MFI_DETECTOR_RF_DETR] = {MFI_RESIZE_STRETCH, .uses_opencv = true, .size = 560,
                              .threshold = 0.5, .top = 300},
    [MFI_DETECTOR_YUNET] = {MFI_RESIZE_LETTERBOX, MFI_ANCHOR_TOP_LEFT, MFI_CHANNELS_BGR, BYTES,
                            .uses_opencv = true, .size = 640, .threshold = 0.6, .top = 300,
                            .iou = 0.3, .pads_with_black = true},
};

static void offer_geometry(minfer_recipe *recipe, mfi_source *from, const convention *usual) {
    const mfi_extent fixed = recipe->input.fixed;
    /* A line of text has a fixed height and any width. Digits and faces come cropped and grey. */
    if (!fixed.width != !fixed.height)
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_FIT);
    if (mfi_is_set(recipe, MFI_KEY_CROP_FRACTION))
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_CROP);
    if (mfi_is_set(recipe, MFI_KEY_SHORT_SIDE) || mfi_is_set(recipe, MFI_KEY_LONG_SIDE))
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_FIT);
    if (recipe->input.channels == 1 && usual->resize == MFI_RESIZE_CROP)
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH);
    mfi_offer(from, MFI_KEY_RESIZE, usual->resize);

    mfi_setting *resize = &recipe->settings[MFI_KEY_RESIZE];
    if (mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_FIT) && mfi_is_set(recipe, MFI_KEY_SIZE))
        resize->values[0] = MFI_RESIZE_STRETCH;
    if (!mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_FIT)) {
        const double side = usual->size ? usual->size : 512;
        const double size[] = {fixed.height ? (double)fixed.height : side,
                               fixed.width ? (double)fixed.width : side};
        mfi_offer_values(from, MFI_KEY_SIZE, size, 2);
    } else if (!recipe->geometry.sizing && !mfi_is_set(recipe, MFI_KEY_SHORT_SIDE) &&
               !mfi_is_set(recipe, MFI_KEY_LONG_SIDE)) {
        if (usual->short_side)
            mfi_offer(from, MFI_KEY_SHORT_SIDE, usual->short_side);
        if (usual->long_side)
            mfi_offer(from, MFI_KEY_LONG_SIDE, usual->long_side);
    }

    /* With resize=stretch, a crop fraction applies only if it comes from the same source, or from
     * the caller. */
    mfi_setting *fraction = &recipe->settings[MFI_KEY_CROP_FRACTION];
    if (mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_CROP))
        mfi_offer(from, MFI_KEY_CROP_FRACTION, 0.875);
    else if (!mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH) ||
             (fraction->source != resize->source && fraction->source != mfi_given))
        *fraction = (mfi_setting){0};
    if (usual->multiple)
        mfi_offer(from, MFI_KEY_MULTIPLE, usual->multiple);
    mfi_offer(from, MFI_KEY_ANCHOR, usual->anchor);
    mfi_offer(from, MFI_KEY_PAD, usual->pads_with_black ? 0 : 114);
    mfi_offer(from, MFI_KEY_INTERPOLATION,
              usual->uses_opencv ? MFI_FILTER_OPENCV_LINEAR : MFI_FILTER_BILINEAR);
}

static bool scales_otherwise(const minfer_recipe *recipe) {
    return mfi_is_set(recipe, MFI_KEY_SCALE) &&
           fabs(mfi_number(recipe, MFI_KEY_SCALE) * 255 - 1) > 0.01;
}

/* Sets scale, mean and std. Mixing ImageNet's values with another model's is never right, so if any
 * of them is set already, the others get values that change nothing. */
static void offer_pixels(minfer_recipe *recipe, mfi_source *from, const convention *usual) {
    mfi_offer(from, MFI_KEY_CHANNELS, usual->channels);
    const bool begun = mfi_is_set(recipe, MFI_KEY_MEAN) || mfi_is_set(recipe, MFI_KEY_STD) ||
                       scales_otherwise(recipe);
    if (!begun && usual->range == IMAGENET && recipe->input.channels > 1) {
        static const double means[][3] = {{0.485, 0.456, 0.406}, {0.406, 0.456, 0.485}};
        static const double deviations[][3] = {{0.229, 0.224, 0.225}, {0.225, 0.224, 0.229}};
        mfi_offer_values(from, MFI_KEY_MEAN, means[mfi_choice(recipe, MFI_KEY_CHANNELS)], 3);
        mfi_offer_values(from, MFI_KEY_STD, deviations[mfi_choice(recipe, MFI_KEY_CHANNELS)], 3);
    }
    mfi_offer_range(from, !begun && usual->range == BYTES ? 1 : 1 / 255.0, 0, 1);
}

void mfi_offer_defaults(minfer_recipe *recipe) {
    mfi_source defaults = {recipe->settings, mfi_assumed};
    const convention *usual = mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_DETECT)
                                  ? &by_detector[mfi_choice(recipe, MFI_KEY_DETECTOR)]
                                  : &by_task[mfi_choice(recipe, MFI_KEY_TASK)];
    offer_geometry(recipe, &defaults, usual);
    offer_pixels(recipe, &defaults, usual);
    /* A model whose scale is not 1/255 does not come from torchvision, so its sizes are not rounded
     * in torchvision's way. */
    const char *resize = recipe->settings[MFI_KEY_RESIZE].source;
    if (scales_otherwise(recipe) && (resize == mfi_assumed || resize == mfi_given))
        recipe->rounding = MFI_TO_NEAREST;
    mfi_offer(&defaults, MFI_KEY_THRESHOLD, usual->threshold);
    mfi_offer(&defaults, MFI_KEY_IOU, usual->iou ? usual->iou : 0.45);
    mfi_offer(&defaults, MFI_KEY_TOP, fmax(usual->top, 1));
}
