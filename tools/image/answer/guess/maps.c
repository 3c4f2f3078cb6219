/* The rules that recognise maps of pixels: pictures, depth and segments. */
#include "answer/guess/guess.h"

enum {
    /* An output with fewer than one cell for this many pixels is taken for features, not a mask. */
    MAX_MAP_STRIDE = 8,
    MAX_MAP_CLASSES = 256
};

static const char segment_names[] = "logit mask seg matte alpha";

bool mfi_covers_canvas(const mfi_outputs *model, const mfi_view *view, bool channels_last) {
    const mfi_map map = mfi_map_of(view, channels_last);
    const double across = (double)map.width / (double)model->canvas.width;
    const double down = (double)map.height / (double)model->canvas.height;
    if (view->rank == 3 && model->recipe->input.batch && !mfi_is_integral(view))
        /* Three axes may also be [batch, tokens, features], so only the canvas's exact size
         * counts. */
        return !channels_last && across == 1 && down == 1;
    return map.width > 1 && map.height > 1 && fabs(across / down - 1) < 0.2 &&
           across * MAX_MAP_STRIDE >= 1 && map.channels <= MAX_MAP_CLASSES;
}

/* The number of channels, or 0 if the output is no map. */
static size_t map_channels(const mfi_outputs *model, mfi_finding *found) {
    const mfi_view *view = &model->views[found->layout.main];
    if (view->rank < 3 || view->dims[0] != 1 || mfi_holds_features(model, view) ||
        (!model->task_is_given && mfi_is_named(view, "heat flow latent")))
        return 0;
    const bool first = mfi_covers_canvas(model, view, false);
    const bool last = mfi_covers_canvas(model, view, true);
    if (!first && !last && !model->task_is_given && !(view->rank == 3 && mfi_names_depth(view)))
        return 0;
    found->layout.transposed =
        first == last ? model->recipe->input.channels_last && view->rank == 4 : last;
    return mfi_map_of(view, found->layout.transposed).channels;
}

bool mfi_names_depth(const mfi_view *view) {
    return mfi_is_named(view, "depth disp");
}

bool mfi_has_picture(const mfi_outputs *model, mfi_finding *found) {
    const mfi_view *view = &model->views[found->layout.main];
    const size_t channels = map_channels(model, found);
    found->layout.is_confirmed = channels == 1 && mfi_names_depth(view);
    if (model->task_is_given)
        return channels == 1 || channels == MFI_RGB;
    if (model->recipe->labels.count > 0 || mfi_is_integral(view) ||
        mfi_is_named(view, segment_names))
        return found->layout.is_confirmed;
    return found->layout.is_confirmed || channels == MFI_RGB ||
           (channels == 1 && model->recipe->input.channels == 1);
}

bool mfi_has_segments(const mfi_outputs *model, mfi_finding *found) {
    const mfi_view *view = &model->views[found->layout.main];
    const size_t channels = map_channels(model, found);
    const bool numbered = mfi_is_integral(view) || view->dtype == MINFER_UINT8;
    found->layout.classes = channels > 1 ? channels : numbered ? 0 : 2;
    /* A name is not enough for many channels: Mask2Former's masks are its queries', not classes'.
     */
    found->layout.is_confirmed = channels == model->recipe->labels.count ||
                                 (channels <= 2 && mfi_is_named(view, segment_names));
    return channels > 0 && channels <= MAX_MAP_CLASSES;
}
