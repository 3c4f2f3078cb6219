/* A photo as a model's input. */
#ifndef IMAGE_FRAME_H
#define IMAGE_FRAME_H

#include "photo/resample.h"
#include "recipe/recipe.h"

mfi_placement mfi_place_photo(const minfer_recipe *recipe, mfi_extent photo);

struct minfer_frame {
    const minfer_recipe *recipe;
    mfi_placement placement;
    int32_t rank;
    int64_t dims[4];
    void *data;
    size_t bytes;
    /* The data of the inputs that some detectors take beside the photo, such as DETR's pixel_mask.
     * It is indexed by input, and null for the others. */
    void **extra_inputs;
};

/* For a recipe that has found its input. The photo's tensor is left for the caller to fill. */
minfer_status mfi_frame_allocate(const minfer_recipe *recipe, mfi_placement placement,
                                 minfer_frame **frame);
/* The same, with zeros in that tensor. */
minfer_status mfi_frame_new(const minfer_recipe *recipe, mfi_placement placement,
                            minfer_frame **frame);
/* Fills the photo's tensor. Of `job`, only the pixels, the filter and each span's source need be
 * set. */
minfer_status mfi_paint(minfer_frame *frame, mfi_resampling job);
/* Whether the model takes a pixel_mask that leaves out padding to the right of the photo and below
 * it. */
bool mfi_masks_padding(const minfer_recipe *recipe);
/* Binds the photo and the extra inputs. */
minfer_status mfi_frame_bind(const minfer_frame *frame, minfer_session *session);

#endif
