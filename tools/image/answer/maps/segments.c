/* A class for each pixel. A map holds a score for each class, one score for the foreground, or
 * class numbers. */
#include <stdlib.h>
#include <string.h>

#include "answer/maps/maps.h"

enum {
    MASK_VALUES = 256
};

/* The map as a table with a row for each cell. */
static mfi_table cells_of(const mfi_coarse_map *from) {
    return (mfi_table){from->values, from->map.height * from->map.width, from->map.channels,
                       from->map.pixel_step, from->map.channel_step};
}

static uint8_t winner_at(const mfi_coarse_map *from, size_t cell) {
    const mfi_table cells = cells_of(from);
    if (from->map.channels > 1)
        return (uint8_t)mfi_best_column(&cells, cell, 0, from->map.channels);
    const float value = mfi_cell(&cells, cell, 0);
    return from->numbered ? (uint8_t)fminf(fmaxf(value, 0), UINT8_MAX) : value > from->threshold;
}

static float interpolated_score(const mfi_coarse_map *from, const mfi_corners *around,
                                size_t index) {
    if (from->map.channels > 1)
        return mfi_interpolate(around, from->values + index * from->map.channel_step,
                               from->map.pixel_step);
    if (!from->numbered)
        return index ? mfi_interpolate(around, from->values, 1) : from->threshold;
    float sum = 0;
    for (size_t i = 0; i < 4; i++)
        sum += from->winners[around->cells[i]] == index ? around->weights[i] : 0;
    return sum;
}

/* Pixels of one row and one class. */
typedef struct run {
    size_t end;
    uint8_t index;
} run;

/* The class with the best interpolated score. Only the best classes of the four cells around the
 * pixel are candidates. If they agree, that settles all pixels between them without arithmetic. */
static inline run run_from(const mfi_coarse_map *from, size_t x, size_t y) {
    run found = {from->columns[x].run_end};
    if (mfi_is_cropped(from, x, y))
        return found;
    const mfi_corners around = mfi_corners_of(from, x, y);
    found.index = from->winners[around.cells[0]];
    for (size_t i = 1; i < 4; i++) {
        const uint8_t rival = from->winners[around.cells[i]];
        if (rival == found.index)
            continue;
        found.end = x + 1;
        if (interpolated_score(from, &around, rival) >
            interpolated_score(from, &around, found.index))
            found.index = rival;
    }
    return found;
}

static minfer_status paint_classes(const minfer_answer *answer, minfer_image *mask) {
    for (size_t y = 0; y < mask->height; y++) {
        for (size_t x = 0; x < mask->width;) {
            const run found = run_from(answer->coarse, x, y);
            memset(mask->pixels + y * mask->width + x, found.index, found.end - x);
            x = found.end;
        }
    }
    return MINFER_OK;
}

/* An item for each class that the mask would have, with its share and its bounds. */
static void list_segments(minfer_answer *answer) {
    const mfi_extent photo = answer->photo;
    struct tally {
        size_t pixels, left, top, right, bottom;
    } tallies[MASK_VALUES] = {0};
    for (size_t y = 0; y < photo.height; y++) {
        for (size_t x = 0; x < photo.width;) {
            const run found = run_from(answer->coarse, x, y);
            struct tally *seen = &tallies[found.index];
            if (seen->pixels == 0)
                *seen = (struct tally){.left = x, .top = y};
            seen->left = x < seen->left ? x : seen->left;
            seen->right = found.end > seen->right ? found.end : seen->right;
            seen->bottom = y + 1;
            seen->pixels += found.end - x;
            x = found.end;
        }
    }
    for (const struct tally *seen = tallies; seen < tallies + MASK_VALUES; seen++)
        if (seen->pixels > 0)
            answer->items[answer->count++] = (mfi_item){
                (size_t)(seen - tallies),
                (float)seen->pixels / (float)(photo.width * photo.height),
                {(float)seen->left, (float)seen->top, (float)seen->right, (float)seen->bottom}};
    mfi_sort_items(answer);
}

/* For a map of the foreground alone, or of the background and the foreground. */
static float matte_at(const mfi_coarse_map *from, size_t x, size_t y) {
    if (mfi_is_cropped(from, x, y))
        return 0;
    const mfi_corners around = mfi_corners_of(from, x, y);
    float score = interpolated_score(from, &around, 1);
    if (from->has_logits)
        score = mfi_logistic(from->map.channels > 1 ? score - interpolated_score(from, &around, 0)
                                                    : score);
    return fminf(fmaxf(score, 0), 1);
}

/* ---- Other maps that have the same shapes ---- */

/* A keypoint's heat map has one peak, and is near zero elsewhere. With classes, every cell has one
 * that scores. */
static bool are_heat_maps(const mfi_table *cells) {
    static const float cold = 0.1F, peak = 0.3F;
    if (mfi_find_outside(cells, -cold, 1 + peak) || !mfi_find_outside(cells, -cold, peak))
        return false;
    size_t warm = 0;
    for (size_t cell = 0; cell < cells->rows; cell++)
        warm += mfi_cell(cells, cell, mfi_best_column(cells, cell, 0, cells->columns)) > cold;
    return warm < cells->rows / 2;
}

static minfer_status check_guess(const mfi_reading *from, const mfi_coarse_map *classes) {
    const mfi_table cells = cells_of(classes);
    if (cells.columns > 1 && are_heat_maps(&cells))
        return mfi_unexpected_values(from->recipe, &from->main.view,
                                     "most pixels have no class, as in keypoints' heat maps");
    if (cells.columns == 1 && !classes->numbered && classes->has_logits &&
        !mfi_find_outside(&cells, 0, INFINITY))
        return mfi_unexpected_values(from->recipe, &from->main.view,
                                     "it is never negative and goes past 1, as depth does, which "
                                     "the task 'image' reads");
    return MINFER_OK;
}

minfer_status mfi_read_segments(mfi_reading *from, minfer_answer *answer) {
    static const mfi_map_kind mask = {"mask", paint_classes};
    static const mfi_map_kind matte = {"matte", paint_classes, matte_at};
    const minfer_recipe *recipe = from->recipe;
    const mfi_view *view = &from->main.view;
    const mfi_map map = mfi_map_of(view, recipe->output.transposed);
    if (view->count == 0 || map.channels > MASK_VALUES)
        return mfi_unexpected_shape(view);
    TRY(mfi_keep_coarse_map(from->frame, &from->main, map, answer));
    mfi_coarse_map *classes = answer->coarse;
    const float threshold = (float)mfi_number(recipe, MFI_KEY_THRESHOLD);
    classes->numbered = recipe->output.classes == 0;
    classes->kind = recipe->output.classes == 2 ? &matte : &mask;
    classes->has_logits = !mfi_all_within(classes->values, view->count, 0, 1.001F);
    classes->threshold = classes->has_logits ? logf(threshold / (1 - threshold)) : threshold;
    if (mfi_is_bare_guess(recipe))
        TRY(check_guess(from, classes));
    answer->first_labelled = recipe->output.classes == 2 && recipe->labels.count == 1;

    TRY(mfi_reserve_items(answer, MASK_VALUES));
    classes->winners = malloc(map.height * map.width);
    if (!classes->winners)
        return OUT_OF_MEMORY();
    for (size_t cell = 0; cell < map.height * map.width; cell++)
        classes->winners[cell] = winner_at(classes, cell);
    list_segments(answer);
    return MINFER_OK;
}
