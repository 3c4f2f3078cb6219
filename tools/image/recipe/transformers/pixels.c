/* A processor's filter, channel order and normalisation, as settings. */
#include "recipe/transformers/processor.h"

static void offer_filter(minfer_recipe *recipe, mfi_source *from, const cJSON *settings) {
    /* Indexed by Pillow's filter numbers. */
    static const mfi_filter filters[] = {MFI_FILTER_NEAREST, MFI_FILTER_LANCZOS,
                                         MFI_FILTER_BILINEAR, MFI_FILTER_BICUBIC};
    const double resample = mfi_number_field(settings, "resample");
    const bool listed = resample >= 0 && resample <= 3;
    const bool aliases = cJSON_IsFalse(mfi_field(settings, "antialias"));
    const mfi_filter filter = listed ? filters[(int)resample] : MFI_FILTER_BILINEAR;
    /* Floats keep what a sharper filter overshoots black and white by. */
    const bool is_unusual = aliases || mfi_is_on(settings, "resizes_floats");
    if ((!listed || (is_unusual && filter != MFI_FILTER_BILINEAR)) &&
        !mfi_is_set(recipe, MFI_KEY_INTERPOLATION))
        mfi_warn(recipe, "the processor's filter for resample %g is not known", resample);
    mfi_offer(from, MFI_KEY_INTERPOLATION,
              aliases && filter == MFI_FILTER_BILINEAR ? MFI_FILTER_OPENCV_LINEAR : filter);
}

/* EfficientNet's processor may subtract 1 first, and divide by the deviation twice. */
static void adjust_for_efficientnet(mfi_source *from, const cJSON *settings, bool normalises) {
    mfi_setting *mean = &from->settings[MFI_KEY_MEAN], *std = &from->settings[MFI_KEY_STD];
    if (mfi_is_on(settings, "include_top") && !normalises) /* then it divides once */
        mfi_offer_json(from, MFI_KEY_STD, mfi_field(settings, "image_std"));
    for (size_t channel = 0; channel < MFI_RGB && normalises; channel++)
        if (std->source == from->name && mfi_is_on(settings, "include_top"))
            std->values[channel] *= std->values[channel];
    if (!mfi_is_on(settings, "rescale_offset") || !mfi_is_on(settings, "do_rescale"))
        return;
    mfi_offer(from, MFI_KEY_MEAN, 0);
    for (size_t channel = 0; channel < MFI_RGB && mean->source == from->name; channel++)
        mean->values[channel] += 1;
}

void mfi_offer_processor_pixels(minfer_recipe *recipe, mfi_source *from, mfi_processor processor) {
    const cJSON *settings = processor.settings;
    offer_filter(recipe, from, settings);
    const bool flips =
        mfi_is_on(settings, "do_flip_channel_order") || mfi_is_on(settings, "do_flip_channels");
    mfi_offer(from, MFI_KEY_CHANNELS, flips ? MFI_CHANNELS_BGR : MFI_CHANNELS_RGB);
    if (cJSON_IsFalse(mfi_field(settings, "do_rescale")))
        mfi_offer(from, MFI_KEY_SCALE, 1);
    mfi_offer_json(from, MFI_KEY_SCALE, mfi_field(settings, "rescale_factor"));

    const bool normalises = !cJSON_IsFalse(mfi_field(settings, "do_normalize"));
    if (normalises) {
        mfi_offer_json(from, MFI_KEY_MEAN, mfi_field(settings, "image_mean"));
        mfi_offer_json(from, MFI_KEY_STD, mfi_field(settings, "image_std"));
    }
    adjust_for_efficientnet(from, settings, normalises);
    /* A file of no known class that normalises, but does not say how, leaves that to the defaults.
     */
    if (mfi_field(settings, "image_mean") || !mfi_is_on(settings, "do_normalize"))
        mfi_offer_range(from, 1 / 255.0, 0, 1);
}
