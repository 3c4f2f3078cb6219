/* Masks, mattes and depth. The model gives a map that covers the canvas at any resolution. An
 * answer keeps that, and enlarges it to the photo's size only when asked. */
#ifndef IMAGE_MAPS_H
#define IMAGE_MAPS_H

#include "answer/answer.h"

/* The two cells of a map on either side of a pixel's centre, along one axis. */
typedef struct mfi_neighbours {
    size_t before, after;
    float share; /* the interpolation weight of `after` */
    bool cropped;
    size_t run_end; /* the next pixel that has other cells, or differs in being cropped */
} mfi_neighbours;

typedef struct mfi_coarse_map mfi_coarse_map;

/* How one kind of map is enlarged. */
typedef struct mfi_map_kind {
    const char *name; /* as minfer_answer_map_kind gives it */
    /* Paints a zeroed grey image of the photo's size. */
    minfer_status (*paint)(const minfer_answer *answer, minfer_image *image);
    /* What minfer_answer_map gives for a pixel. If null, that is whether the image has any there.
     */
    float (*value_at)(const mfi_coarse_map *from, size_t x, size_t y);
} mfi_map_kind;

struct mfi_coarse_map {
    const mfi_map_kind *kind;
    mfi_map map;
    float *values;
    mfi_neighbours *columns, *rows; /* for each of the photo's, in one block */

    float threshold; /* masks: a foreground's score is above it */
    /* Segments */
    bool numbered, has_logits;
    uint8_t *winners; /* the best class of each cell */
    /* Instances */
    float
        *coefficients; /* each item's weights for the channels; null if each has its own channel */
    /* Depth */
    float range[2];
};

/* Gives the answer its coarse map, which takes the output's values. */
minfer_status mfi_keep_coarse_map(const minfer_frame *frame, mfi_numbers *output, mfi_map map,
                                  minfer_answer *answer);
void mfi_coarse_map_free(mfi_coarse_map *coarse);

/* For a map of one channel. */
minfer_status mfi_read_depth(mfi_reading *from, minfer_answer *answer);
/* For detections that are in the photo's pixels already. */
minfer_status mfi_read_instance_masks(mfi_reading *from, minfer_answer *answer);

/* Rounds and saturates. NaN is black. */
static inline uint8_t mfi_to_level(double value) {
    return value >= 255 ? 255 : value > 0 ? (uint8_t)lround(value) : 0;
}

static inline bool mfi_is_cropped(const mfi_coarse_map *from, size_t x, size_t y) {
    return from->columns[x].cropped || from->rows[y].cropped;
}

/* The four cells round a pixel, with their bilinear weights. */
typedef struct mfi_corners {
    size_t cells[4];
    float weights[4];
} mfi_corners;

static inline mfi_corners mfi_corners_of(const mfi_coarse_map *from, size_t x, size_t y) {
    const mfi_neighbours *column = &from->columns[x], *row = &from->rows[y];
    const size_t above = row->before * from->map.width, below = row->after * from->map.width;
    return (mfi_corners){{above + column->before, above + column->after, below + column->before,
                          below + column->after},
                         {(1 - row->share) * (1 - column->share), (1 - row->share) * column->share,
                          row->share * (1 - column->share), row->share * column->share}};
}

static inline float mfi_interpolate(const mfi_corners *around, const float *plane, size_t step) {
    float sum = 0;
    for (size_t i = 0; i < 4; i++)
        sum += around->weights[i] * plane[around->cells[i] * step];
    return sum;
}

#endif
