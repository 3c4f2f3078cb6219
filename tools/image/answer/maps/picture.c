/* The answer of a model that turns one picture into another. */
#include <float.h>

#include "answer/maps/maps.h"

/* A level is value x gain + offset. */
typedef struct levels {
    double gain, offset;
} levels;

/* An output is normally normalised as the input is. If undoing that would make it far brighter than
 * white, it is from 0 to 255 already, as style-transfer models give it. */
static levels undo_normalisation(const minfer_recipe *recipe, const mfi_numbers *output,
                                 size_t channel) {
    const double scale = mfi_number(recipe, MFI_KEY_SCALE);
    const levels inverse = {recipe->settings[MFI_KEY_STD].values[channel] / scale,
                            recipe->settings[MFI_KEY_MEAN].values[channel] / scale};
    double sum = 0;
    for (size_t i = 0; i < output->view.count; i++)
        sum += output->values[i];
    const double brightness = sum / (double)output->view.count * inverse.gain + inverse.offset;
    return output->view.dtype == MINFER_UINT8 || brightness > 4 * 255 ? (levels){1, 0} : inverse;
}

/* The part of an axis of the map that shows the photo, and not a letterbox's bars. */
static mfi_span shown(size_t map, size_t canvas, size_t resized, ptrdiff_t offset) {
    if (resized >= canvas)
        return (mfi_span){.count = map};
    const size_t count = resized * map / canvas;
    return (mfi_span){.first = (size_t)offset * map / canvas, .count = count ? count : 1};
}

/* Scores for three classes have a picture's shape too. As logits they lie far past black and white,
 * and as probabilities they sum to 1. */
static minfer_status check_guess(const mfi_reading *from, mfi_map map) {
    static const double far = 128;
    const mfi_table cells = {from->main.values, map.height * map.width, map.channels,
                             map.pixel_step, map.channel_step};
    size_t outside = 0;
    for (size_t channel = 0; channel < map.channels; channel++) {
        const levels to_level = undo_normalisation(from->recipe, &from->main, channel);
        for (size_t cell = 0; cell < cells.rows; cell++) {
            const double level = mfi_cell(&cells, cell, channel) * to_level.gain + to_level.offset;
            outside += level < -far || level > 255 + far;
        }
    }
    if (outside > from->main.view.count / 4)
        return mfi_unexpected_values(from->recipe, &from->main.view,
                                     "much of it lies far past black or white, so it needs another "
                                     "mean and std, or is for the task 'segment'");
    /* Pure red, green and blue sum to 1 too, but a softmax never gives a zero. */
    if (map.channels > 1 && mfi_rows_sum_to_one(&cells) && !mfi_find_outside(&cells, FLT_MIN, 1))
        return mfi_unexpected_values(from->recipe, &from->main.view,
                                     "its channels sum to 1, as those for the task 'segment' do");
    return MINFER_OK;
}

minfer_status mfi_read_picture(mfi_reading *from, minfer_answer *answer) {
    const minfer_recipe *recipe = from->recipe;
    const mfi_placement *placement = &from->frame->placement;
    const mfi_map map = mfi_map_of(&from->main.view, recipe->output.transposed);
    if (from->main.view.count == 0 || (map.channels != 1 && map.channels != MFI_RGB))
        return mfi_unexpected_shape(&from->main.view);
    if (map.channels == 1 && (recipe->head.gives_depth || recipe->input.channels > 1))
        return mfi_read_depth(from, answer);
    if (mfi_is_bare_guess(recipe))
        TRY(check_guess(from, map));
    const mfi_span across =
        shown(map.width, placement->canvas.width, placement->resized.width, placement->left);
    const mfi_span down =
        shown(map.height, placement->canvas.height, placement->resized.height, placement->top);
    minfer_image *picture;
    TRY(mfi_image_new((mfi_extent){across.count, down.count}, map.channels, &picture));
    answer->image = picture;

    for (size_t channel = 0; channel < map.channels; channel++) {
        const levels to_level = undo_normalisation(recipe, &from->main, channel);
        const bool reversed = mfi_chosen(recipe, MFI_KEY_CHANNELS, MFI_CHANNELS_BGR);
        uint8_t *to = picture->pixels + (reversed ? map.channels - 1 - channel : channel);
        const float *plane = from->main.values + channel * map.channel_step;
        for (size_t y = down.first; y < down.first + down.count; y++) {
            for (size_t x = across.first; x < across.first + across.count; x++) {
                *to = mfi_to_level(plane[(y * map.width + x) * map.pixel_step] * to_level.gain +
                                   to_level.offset);
                to += map.channels;
            }
        }
    }
    return MINFER_OK;
}
