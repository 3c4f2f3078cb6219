/* Where a photo lies on the model's canvas. */
#include <math.h>

#include "frame.h"

/* Keeps a size that is whole in exact arithmetic from rounding down. */
static const double slack = 1e-6;

static size_t round_down(double size) {
    return (size_t)fmax(floor(size + slack), 1);
}

static mfi_extent scaled(mfi_extent photo, double factor) {
    return (mfi_extent){round_down((double)photo.width * factor),
                        round_down((double)photo.height * factor)};
}

/* A half goes to the even side, as with Python's round(). */
static mfi_extent scaled_to_even(mfi_extent photo, double factor) {
    return (mfi_extent){round_down(nearbyint((double)photo.width * factor)),
                        round_down(nearbyint((double)photo.height * factor))};
}

static mfi_extent scaled_to_nearest(mfi_extent photo, double factor) {
    return (mfi_extent){round_down((double)photo.width * factor + 0.5),
                        round_down((double)photo.height * factor + 0.5)};
}

static size_t to_multiple(const minfer_recipe *recipe, size_t size) {
    const double multiple = fmax(mfi_number(recipe, MFI_KEY_MULTIPLE), 1);
    const double count =
        (recipe->rounding == MFI_AS_TRANSFORMERS ? floor : round)((double)size / multiple);
    return (size_t)(fmax(count, 1) * multiple);
}

/* The canvas takes the photo's own proportions. */
static mfi_extent fit(const minfer_recipe *recipe, mfi_extent photo) {
    const mfi_extent fixed = recipe->input.fixed;
    const double width = (double)photo.width, height = (double)photo.height;
    double factor = 1;
    if (mfi_is_set(recipe, MFI_KEY_SHORT_SIDE))
        factor = mfi_number(recipe, MFI_KEY_SHORT_SIDE) / fmin(width, height);
    const double most = mfi_number(recipe, MFI_KEY_LONG_SIDE) / fmax(width, height);
    const bool capped = mfi_is_set(recipe, MFI_KEY_LONG_SIDE) && most < factor;
    if (fixed.height || fixed.width)
        factor = fixed.height ? (double)fixed.height / height : (double)fixed.width / width;
    else if (capped)
        factor = most;

    const mfi_extent size = (capped ? scaled_to_nearest : scaled)(photo, factor);
    return (mfi_extent){fixed.width ? fixed.width : to_multiple(recipe, size.width),
                        fixed.height ? fixed.height : to_multiple(recipe, size.height)};
}

static ptrdiff_t centred(const minfer_recipe *recipe, size_t canvas, size_t resized) {
    const double margin = ((double)canvas - (double)resized) / 2;
    const bool to_even = margin < 0 && recipe->rounding == MFI_AS_TORCHVISION;
    return (ptrdiff_t)(to_even ? nearbyint(margin) : trunc(margin));
}

mfi_placement mfi_place_photo(const minfer_recipe *recipe, mfi_extent photo) {
    if (recipe->geometry.sizing)
        return mfi_place_by_geometry(&recipe->geometry, photo);
    if (mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_FIT))
        return (mfi_placement){photo, fit(recipe, photo), fit(recipe, photo)};

    const double *size = recipe->settings[MFI_KEY_SIZE].values;
    mfi_placement placement = {photo, .canvas = {(size_t)size[1], (size_t)size[0]}};
    placement.resized =
        mfi_is_set(recipe, MFI_KEY_CROP_FRACTION)
            ? scaled(placement.canvas, 1 / mfi_number(recipe, MFI_KEY_CROP_FRACTION))
            : placement.canvas;
    const double across = (double)placement.resized.width / (double)photo.width;
    const double down = (double)placement.resized.height / (double)photo.height;
    if (mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_CROP))
        placement.resized = (recipe->rounding == MFI_TO_NEAREST ? scaled_to_nearest : scaled)(
            photo, fmax(across, down));
    if (mfi_chosen(recipe, MFI_KEY_RESIZE, MFI_RESIZE_LETTERBOX)) {
        placement.resized = (mfi_chosen(recipe, MFI_KEY_DETECTOR, MFI_DETECTOR_YOLOX)
                                 ? scaled
                                 : scaled_to_even)(photo, fmin(across, down));
        const size_t stride = recipe->letterbox_stride;
        if (stride) {
            placement.canvas.width -=
                (placement.canvas.width - placement.resized.width) / stride * stride;
            placement.canvas.height -=
                (placement.canvas.height - placement.resized.height) / stride * stride;
        }
        if (mfi_chosen(recipe, MFI_KEY_ANCHOR, MFI_ANCHOR_TOP_LEFT))
            return placement;
    }
    placement.left = centred(recipe, placement.canvas.width, placement.resized.width);
    placement.top = centred(recipe, placement.canvas.height, placement.resized.height);
    return placement;
}

void minfer_frame_locate(const minfer_frame *frame, float *x, float *y) {
    if (!frame || !x || !y)
        return;
    const mfi_placement *placement = &frame->placement;
    *x = (*x - (float)placement->left) * (float)placement->photo.width /
         (float)placement->resized.width;
    *y = (*y - (float)placement->top) * (float)placement->photo.height /
         (float)placement->resized.height;
}
