/* Checks regions of interest. */
#include "ops/image/regions.h"

/* No corner lies further out than this, so that positions fit in an integer. */
#define FARTHEST 0x1p40

minfer_status mf_plan_regions(mf_step *step, int64_t columns, const int64_t bins[2]) {
    const mf_tensor *in = step->in[0], *rois = step->in[1];
    mf_tensor *out = step->out[0];
    const bool channels_last = step->operation->channels_last_in;
    MF_TRY(mf_check_rank(step, 0, 4, 4));
    MF_REQUIRE(rois->rank == 2 && rois->dims[1] == columns,
               "rois has the shape %s, and should have %" PRId64 " values for each region",
               mf_shape_text(rois).text, columns);
    mf_regions *plan = step->plan;
    plan->count = (size_t)rois->dims[0];
    plan->channels = (size_t)in->dims[mf_stored_axis(channels_last, 1, 4)];
    mf_copy_shape(out, in);
    out->dims[0] = rois->dims[0];
    for (int axis = 0; axis < 2; axis++) {
        const int stored = mf_stored_axis(channels_last, 2 + axis, 4);
        MF_REQUIRE(bins[axis] >= 1, "the output cannot have a size of %" PRId64, bins[axis]);
        MF_REQUIRE(in->dims[stored] > 0, "the input has an empty spatial axis");
        plan->sizes[axis] = (size_t)in->dims[stored];
        plan->bins[axis] = (size_t)bins[axis];
        out->dims[stored] = bins[axis];
    }
    MF_TRY(mf_check_shape(out));
    step->flops = 32 * (double)mf_count(out);
    return MINFER_OK;
}

minfer_status mf_read_corners(const mf_step *step, size_t region, double scale, double corners[4]) {
    const mf_tensor *rois = step->in[1];
    const size_t first = (region + 1) * (size_t)rois->dims[1] - 4;
    for (size_t i = 0; i < 4; i++) {
        const double corner = mf_real_at(rois, first + (i ^ 1)) * scale;
        corners[i] = rois->dtype == MINFER_FLOAT32 ? (float)corner : corner;
        MF_REQUIRE(fabs(corner) <= FARTHEST, "region %zu has a corner at %g", region, corner);
    }
    return MINFER_OK;
}

minfer_status mf_region_image(const mf_step *step, double index, mf_image *image) {
    const mf_tensor *in = step->in[0];
    MF_REQUIRE(index >= 0 && index < (double)in->dims[0],
               "a region names image %g of a batch of %" PRId64, index, in->dims[0]);
    *image = mf_image_at(in, step->operation->channels_last_in, (size_t)index, 0, 0);
    return MINFER_OK;
}
