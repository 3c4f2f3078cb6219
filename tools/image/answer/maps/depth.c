/* A depth for each pixel. It has no fixed range, so its picture spreads it over all levels. */
#include "answer/maps/maps.h"

static float depth_at(const mfi_coarse_map *from, size_t x, size_t y) {
    const mfi_corners around = mfi_corners_of(from, x, y);
    return mfi_is_cropped(from, x, y) ? NAN : mfi_interpolate(&around, from->values, 1);
}

static minfer_status paint_depth(const minfer_answer *answer, minfer_image *image) {
    const float *range = answer->coarse->range;
    const double gain = range[1] > range[0] ? 255 / ((double)range[1] - range[0]) : 0;
    for (size_t y = 0; y < image->height; y++)
        for (size_t x = 0; x < image->width; x++)
            image->pixels[y * image->width + x] =
                mfi_to_level(((double)depth_at(answer->coarse, x, y) - range[0]) * gain);
    return MINFER_OK;
}

static const mfi_map_kind depth = {"depth", paint_depth, depth_at};

static size_t nearest_cell(const mfi_neighbours *pixel) {
    return pixel->share < 0.5F ? pixel->before : pixel->after;
}

/* Of the cells that show the photo, and not a letterbox's bars. */
static void find_range(mfi_coarse_map *coarse, mfi_extent photo) {
    const size_t left = nearest_cell(coarse->columns), top = nearest_cell(coarse->rows);
    const size_t right = nearest_cell(&coarse->columns[photo.width - 1]);
    const size_t bottom = nearest_cell(&coarse->rows[photo.height - 1]);
    float least = NAN, most = NAN;
    for (size_t y = top; y <= bottom; y++) {
        for (size_t x = left; x <= right; x++) {
            const float value = coarse->values[y * coarse->map.width + x];
            least = isfinite(value) && !(least <= value) ? value : least;
            most = isfinite(value) && !(most >= value) ? value : most;
        }
    }
    coarse->range[0] = least;
    coarse->range[1] = most;
}

minfer_status mfi_read_depth(mfi_reading *from, minfer_answer *answer) {
    const mfi_map map = mfi_map_of(&from->main.view, from->recipe->output.transposed);
    TRY(mfi_keep_coarse_map(from->frame, &from->main, map, answer));
    answer->coarse->kind = &depth;
    find_range(answer->coarse, answer->photo);
    return MINFER_OK;
}

const float *minfer_answer_depth_range(const minfer_answer *answer) {
    return answer && answer->coarse && answer->coarse->kind == &depth ? answer->coarse->range
                                                                      : NULL;
}
