/* What RoiAlign and MaxRoiPool share: each cuts regions of interest into a grid of bins. */
#ifndef MF_OPS_IMAGE_REGIONS_H
#define MF_OPS_IMAGE_REGIONS_H

#include "ops/image/interpolate.h"

/* It is the step's plan. Pairs are the height's value, then the width's. */
typedef struct mf_regions {
    size_t count, channels;
    size_t sizes[2], bins[2];
} mf_regions;

/* Infer hook for images in input 0, and in input 1 a row of `columns` for each region. */
minfer_status mf_plan_regions(mf_step *step, int64_t columns, const int64_t bins[2]);

/* Gives the corners that end a region's row, as y1, x1, y2, x2 on the image. */
minfer_status mf_read_corners(const mf_step *step, size_t region, double scale, double corners[4]);
/* Gives the image that a region names. */
minfer_status mf_region_image(const mf_step *step, double index, mf_image *image);

#endif
