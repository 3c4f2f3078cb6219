/* The sizes of one of transformers' image processors, to the pixel. A recipe's settings describe
 * them only roughly, and take over once a flag changes one of them. */
#ifndef IMAGE_GEOMETRY_H
#define IMAGE_GEOMETRY_H

#include "photo/photo.h"

typedef struct mfi_sides {
    double height, width;
} mfi_sides;

/* What a photo is resized to. */
typedef enum mfi_sizing {
    MFI_SIZING_UNSET,
    MFI_SIZING_OWN,      /* its own size */
    MFI_SIZING_EXACT,    /* `size` */
    MFI_SIZING_EDGES,    /* a short side of `shortest`, unless the long one would pass `longest` */
    MFI_SIZING_WITHIN,   /* the largest that fits within `size` */
    MFI_SIZING_CLOSEST,  /* the height or the width of `size`, whichever changes it less */
    MFI_SIZING_THUMBNAIL /* a short side of `shortest`, and in a second resize to within `size` */
} mfi_sizing;

/* Zero stands for none. */
typedef struct mfi_geometry {
    mfi_sizing sizing;
    mfi_sides size;
    double shortest, longest;
    bool to_nearest; /* with edges, the sides round to the nearest pixel, and not down */
    double multiple; /* of the resized sides */
    double (*round_multiple)(double); /* floor unless it is set */

    /* The resized photo is cropped or padded to `canvas`, or padded to `canvas_multiple`. */
    mfi_sides canvas;
    double canvas_multiple;
    bool at_top_left;
    bool pads_past_multiple; /* also a side that is a multiple already */
} mfi_geometry;

/* The photo is resampled to `resized`, and laid on the canvas that the model sees with its corner
 * at `left` and `top`. A crop makes those negative, and a letterbox positive. */
typedef struct mfi_placement {
    mfi_extent photo, resized, canvas;
    ptrdiff_t left, top;
    mfi_extent first_resized; /* if it is resampled twice */
} mfi_placement;

mfi_extent mfi_resize_by_geometry(const mfi_geometry *geometry, mfi_extent photo);
mfi_placement mfi_place_by_geometry(const mfi_geometry *geometry, mfi_extent photo);

#endif
