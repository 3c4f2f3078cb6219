/* Rotated boxes. An item's corners are the centre plus or minus two half sides. */
#include "answer/detectors/detectors.h"

typedef struct rectangle {
    float centre[2];
    float along[2], across[2]; /* half of the width, and of the height, as vectors */
} rectangle;

static void set_corners(mfi_item *item, const rectangle *shape) {
    static const float signs[4][2] = {{1, 1}, {1, -1}, {-1, -1}, {-1, 1}};
    for (size_t axis = 0; axis < 2; axis++) {
        const float centre = shape->centre[axis];
        const float along = shape->along[axis], across = shape->across[axis];
        for (size_t i = 0; i < 4; i++)
            item->corners[2 * i + axis] = centre + signs[i][0] * along + signs[i][1] * across;
        item->box[axis] = centre - fabsf(along) - fabsf(across);
        item->box[axis + 2] = centre + fabsf(along) + fabsf(across);
    }
}

static rectangle rectangle_of(const mfi_item *item) {
    rectangle shape;
    for (size_t axis = 0; axis < 2; axis++) {
        const float *at = item->corners + axis;
        shape.centre[axis] = (at[0] + at[4]) / 2;
        shape.along[axis] = (at[0] - at[6]) / 2;
        shape.across[axis] = (at[0] - at[2]) / 2;
    }
    return shape;
}

void mfi_rotate_box(mfi_item *item, float angle) {
    const float half_width = item->box[2] / 2, half_height = item->box[3] / 2;
    set_corners(item, &(rectangle){{item->box[0], item->box[1]},
                                   {half_width * cosf(angle), half_width * sinf(angle)},
                                   {-half_height * sinf(angle), half_height * cosf(angle)}});
}

void mfi_locate_corners(const minfer_frame *frame, mfi_item *item) {
    const mfi_placement *placement = &frame->placement;
    const float scales[] = {(float)placement->photo.width / (float)placement->resized.width,
                            (float)placement->photo.height / (float)placement->resized.height};
    /* A letterbox's two scales differ only by rounding, so there each side takes one of them and
     * the angles stay right. */
    const bool keeps_angles = mfi_chosen(frame->recipe, MFI_KEY_RESIZE, MFI_RESIZE_LETTERBOX);
    rectangle shape = rectangle_of(item);
    minfer_frame_locate(frame, &shape.centre[0], &shape.centre[1]);
    for (size_t axis = 0; axis < 2; axis++) {
        shape.along[axis] *= scales[keeps_angles ? 0 : axis];
        shape.across[axis] *= scales[keeps_angles ? 1 : axis];
    }
    set_corners(item, &shape);
}

typedef struct covariance {
    double xx, yy, xy;
} covariance;

/* Of a point that lies anywhere in the rectangle. */
static covariance covariance_of(const rectangle *shape) {
    const float *u = shape->along, *v = shape->across;
    return (covariance){((double)u[0] * u[0] + (double)v[0] * v[0]) / 3,
                        ((double)u[1] * u[1] + (double)v[1] * v[1]) / 3,
                        ((double)u[0] * u[1] + (double)v[0] * v[1]) / 3};
}

static double determinant(covariance of) {
    return of.xx * of.yy - of.xy * of.xy;
}

/* The probabilistic IoU, with which these models are trained: each box stands for a Gaussian, and
 * the overlap is 1 less the Hellinger distance between the two. */
float mfi_rotated_overlap(const mfi_item *one, const mfi_item *other) {
    const rectangle first = rectangle_of(one), second = rectangle_of(other);
    const covariance a = covariance_of(&first), b = covariance_of(&second);
    const covariance mean = {(a.xx + b.xx) / 2, (a.yy + b.yy) / 2, (a.xy + b.xy) / 2};
    const double spread = determinant(mean), spreads = determinant(a) * determinant(b);
    if (!(spread > 0 && spreads > 0))
        return 0;
    const double x = first.centre[0] - second.centre[0], y = first.centre[1] - second.centre[1];
    const double mahalanobis_squared =
        (mean.yy * x * x - 2 * mean.xy * x * y + mean.xx * y * y) / spread;
    const double bhattacharyya = sqrt(sqrt(spreads) / spread) * exp(-mahalanobis_squared / 8);
    return (float)(1 - sqrt(fmax(1 - bhattacharyya, 0)));
}
