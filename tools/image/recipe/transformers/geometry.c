/* Reads a processor's sizes into an mfi_geometry, and offers the settings that come nearest to it.
 */
#include <math.h>

#include "recipe/transformers/processor.h"

enum {
    CONVNEXT_STRETCHES_FROM = 384,
    YOLOS_MULTIPLE = 16
};

/* A count of pixels from the file; 0 if there is none. One out of range fails the source. */
static double side(mfi_source *from, const cJSON *number) {
    if (!number || cJSON_IsNull(number) || cJSON_GetNumberValue(number) == 0)
        return 0;
    const double value = cJSON_GetNumberValue(number);
    if (value >= 1 && value <= MFI_LONGEST_SIDE && value == floor(value))
        return value;
    if (from->status == MINFER_OK)
        from->status = IMAGE_FAIL(INVALID, "%s must be a whole number from 1 to %d",
                                  number->string ? number->string : "a size", MFI_LONGEST_SIDE);
    return 0;
}

static bool has_both(mfi_sides sides) {
    return sides.height > 0 && sides.width > 0;
}

/* A size is a number, a pair, or an object with a height and a width. */
static mfi_sides read_sides(mfi_source *from, const cJSON *size) {
    const bool pair = cJSON_IsArray(size), named = cJSON_IsObject(size);
    const mfi_sides sides = {side(from, pair    ? cJSON_GetArrayItem(size, 0)
                                        : named ? mfi_field(size, "height")
                                                : size),
                             side(from, pair    ? cJSON_GetArrayItem(size, 1)
                                        : named ? mfi_field(size, "width")
                                                : size)};
    return has_both(sides) ? sides : (mfi_sides){0};
}

/* ---- The resize ---- */

static void read_size(mfi_source *from, const cJSON *settings, mfi_geometry *to) {
    const cJSON *size = mfi_field(settings, "size");
    const mfi_sides limit = {side(from, mfi_field(size, "max_height")),
                             side(from, mfi_field(size, "max_width"))};
    if (cJSON_IsNumber(size) && !mfi_is_on(settings, "default_to_square")) {
        to->shortest = side(from, size);
        to->longest = side(from, mfi_field(settings, "max_size"));
    } else {
        to->shortest = side(from, mfi_field(size, "shortest_edge"));
        to->longest = side(from, mfi_field(size, "longest_edge"));
        to->size = has_both(limit) ? limit : read_sides(from, size);
    }
    to->sizing = to->shortest || to->longest ? MFI_SIZING_EDGES
                 : has_both(limit)           ? MFI_SIZING_WITHIN
                 : has_both(to->size)        ? MFI_SIZING_EXACT
                                             : MFI_SIZING_OWN;
    to->multiple = side(from, mfi_field(settings, "size_divisor"));
}

static void enlarge(mfi_geometry *geometry, double crop_fraction) {
    if (!(crop_fraction >= 0.01))
        return;
    geometry->longest = 0;
    geometry->shortest = floor(geometry->shortest / crop_fraction);
    geometry->size.height = floor(geometry->size.height / crop_fraction);
    geometry->size.width = floor(geometry->size.width / crop_fraction);
}

static void crop_as_convnext(mfi_geometry *to, double crop_fraction) {
    const mfi_sides square = {to->shortest, to->shortest};
    if (to->shortest >= CONVNEXT_STRETCHES_FROM) {
        *to = (mfi_geometry){MFI_SIZING_EXACT, square};
    } else if (to->shortest) {
        to->canvas = square;
        enlarge(to, crop_fraction);
    }
}

static void resize_as_dpt(mfi_source *from, const cJSON *settings, mfi_geometry *to) {
    if (to->sizing == MFI_SIZING_EXACT && mfi_is_on(settings, "keep_aspect_ratio"))
        to->sizing = MFI_SIZING_CLOSEST;
    const bool is_whole = mfi_number_field(settings, "ensure_multiple_of") >= 1;
    to->multiple = is_whole ? side(from, mfi_field(settings, "ensure_multiple_of")) : 0;
    to->round_multiple = nearbyint;
}

static void read_resize(mfi_source *from, mfi_processor processor, mfi_geometry *to) {
    const cJSON *settings = processor.settings;
    const double crop_fraction = mfi_number_field(settings, "crop_pct");
    read_size(from, settings, to);
    switch (processor.family) {
    case MFI_FAMILY_CONVNEXT: crop_as_convnext(to, crop_fraction); break;
    case MFI_FAMILY_POOLFORMER:
        if (to->sizing == MFI_SIZING_EXACT && to->size.height == to->size.width)
            *to = (mfi_geometry){MFI_SIZING_EDGES, .shortest = to->size.height};
        enlarge(to, crop_fraction);
        break;
    case MFI_FAMILY_LEVIT:
        to->shortest = floor(256.0 / 224 * to->shortest);
        to->longest = 0;
        break;
    case MFI_FAMILY_MASKFORMER: to->round_multiple = ceil; break;
    case MFI_FAMILY_TEXTNET:
        to->round_multiple = ceil;
        to->longest = 0;
        break;
    case MFI_FAMILY_YOLOS: to->multiple = to->shortest ? YOLOS_MULTIPLE : 0; break;
    case MFI_FAMILY_VILT:
        to->longest = floor(1333.0 / 800 * to->shortest);
        to->to_nearest = true;
        break;
    case MFI_FAMILY_SAM:
        to->shortest = to->longest ? 0 : to->shortest;
        to->to_nearest = true;
        break;
    case MFI_FAMILY_DONUT:
        if (cJSON_IsArray(mfi_field(settings, "size"))) /* older files have the width first */
            to->size = (mfi_sides){to->size.width, to->size.height};
        if (to->sizing == MFI_SIZING_EXACT && mfi_is_on(settings, "do_thumbnail"))
            to->sizing = MFI_SIZING_THUMBNAIL;
        else if (to->sizing == MFI_SIZING_EXACT)
            to->sizing = MFI_SIZING_EDGES;
        to->shortest = fmin(to->size.height, to->size.width);
        break;
    case MFI_FAMILY_DPT: resize_as_dpt(from, settings, to); break;
    case MFI_FAMILY_UNKNOWN:
        if (mfi_field(settings, "ensure_multiple_of") || mfi_field(settings, "keep_aspect_ratio"))
            resize_as_dpt(from, settings, to);
        if (crop_fraction > 0 && !mfi_field(settings, "crop_size"))
            crop_as_convnext(to, crop_fraction);
        else
            enlarge(to, crop_fraction);
        break;
    default: break;
    }
}

/* ---- The crop and the padding ---- */

static void read_crop(mfi_source *from, mfi_processor processor, mfi_geometry *to) {
    const cJSON *crop = mfi_field(processor.settings, "crop_size");
    const cJSON *crops = mfi_field(processor.settings, "do_center_crop");
    if (!crop || (crops ? !cJSON_IsTrue(crops) : !to->shortest))
        return;
    const cJSON *edge = mfi_field(crop, "shortest_edge");
    to->canvas = read_sides(from, edge ? edge : crop);
    if (processor.family == MFI_FAMILY_PERCEIVER)
        *to = (mfi_geometry){MFI_SIZING_EDGES, .shortest = to->canvas.height, .canvas = to->size};
}

/* Gives what the bars hold, as the setting `pad` has it. */
static int read_padding(mfi_source *from, mfi_processor processor, mfi_geometry *to) {
    const cJSON *settings = processor.settings, *divisor = mfi_field(settings, "size_divisor");
    const cJSON *size = mfi_field(settings, "pad_size");
    switch (processor.family) {
    case MFI_FAMILY_DONUT: to->canvas = to->size; return 0;
    case MFI_FAMILY_EOMT:
        to->canvas = (mfi_sides){to->shortest, to->longest ? to->longest : to->shortest};
        to->at_top_left = true;
        return 0;
    case MFI_FAMILY_OWLV2:
        *to = (mfi_geometry){MFI_SIZING_WITHIN, to->size, .canvas = to->size, .at_top_left = true};
        return 0;
    case MFI_FAMILY_DPT: to->canvas_multiple = side(from, divisor); return MFI_PAD_MEAN;
    case MFI_FAMILY_SWIN2SR:
        to->canvas_multiple = side(from, divisor ? divisor : size);
        to->at_top_left = to->pads_past_multiple = true;
        return MFI_PAD_MIRROR;
    default:
        to->canvas = read_sides(from, size);
        to->at_top_left = true;
        return MFI_PAD_MEAN;
    }
}

/* ---- The nearest settings ---- */

static void offer_size(mfi_source *from, mfi_sides size) {
    mfi_offer_values(from, MFI_KEY_SIZE, (const double[]){size.height, size.width}, 2);
}

static void offer_crop(mfi_source *from, const mfi_geometry *geometry) {
    const bool stretches = geometry->sizing == MFI_SIZING_EXACT;
    const double side = stretches ? geometry->size.height : geometry->shortest;
    mfi_offer(from, MFI_KEY_RESIZE, stretches ? MFI_RESIZE_STRETCH : MFI_RESIZE_CROP);
    mfi_offer(from, MFI_KEY_CROP_FRACTION,
              side ? fmin(fmax(geometry->canvas.height / side, 0.1), 1) : 1);
}

static void offer_fit(mfi_source *from, const mfi_geometry *geometry) {
    const mfi_sides size = geometry->size;
    const bool within = geometry->sizing == MFI_SIZING_WITHIN;
    const double longest = within ? fmax(size.height, size.width) : geometry->longest;
    const double shortest =
        geometry->sizing == MFI_SIZING_EDGES ? geometry->shortest : fmin(size.height, size.width);
    mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_FIT);
    if (shortest || longest)
        mfi_offer(from, MFI_KEY_SHORT_SIDE, shortest ? shortest : longest);
    if (longest)
        mfi_offer(from, MFI_KEY_LONG_SIDE, longest);
    mfi_offer(from, MFI_KEY_MULTIPLE, fmax(fmax(geometry->multiple, geometry->canvas_multiple), 1));
}

/* Whether a flag, the metadata or the model's shapes ask for something else. */
static bool is_overruled(const minfer_recipe *recipe, mfi_sides canvas) {
    static const mfi_key keys[] = {MFI_KEY_RESIZE,     MFI_KEY_CROP_FRACTION, MFI_KEY_ANCHOR,
                                   MFI_KEY_SHORT_SIDE, MFI_KEY_LONG_SIDE,     MFI_KEY_MULTIPLE};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (mfi_is_set(recipe, keys[i]))
            return true;
    const double *size = recipe->settings[MFI_KEY_SIZE].values;
    if (mfi_is_set(recipe, MFI_KEY_SIZE))
        return size[0] != canvas.height || size[1] != canvas.width;
    return recipe->input.fixed.height || recipe->input.fixed.width;
}

/* All that a processor does to a photo's size. */
typedef struct steps {
    mfi_geometry geometry;
    bool crops;
    int bars;
} steps;

/* The sizing stays unset if the file has none that is known. */
static steps read_steps(minfer_recipe *recipe, mfi_source *from, mfi_processor processor) {
    const cJSON *settings = processor.settings;
    steps read = {{MFI_SIZING_OWN}};
    if (!cJSON_IsFalse(mfi_field(settings, "do_resize")) &&
        processor.family != MFI_FAMILY_SWIN2SR) {
        read_resize(from, processor, &read.geometry);
        if (read.geometry.sizing == MFI_SIZING_OWN && !read.geometry.multiple)
            return (steps){0};
    } else if (processor.family == MFI_FAMILY_DONUT) {
        mfi_warn(recipe, "what the processor does without do_resize is not known");
    }
    read_crop(from, processor, &read.geometry);
    read.crops = has_both(read.geometry.canvas);
    const bool pads = mfi_is_on(settings, "do_pad");
    if (pads && !read.crops)
        read.bars = read_padding(from, processor, &read.geometry);
    else if (pads && mfi_field(settings, "pad_size"))
        mfi_warn(recipe, "the processor's pad_size after a crop is not known");
    return read;
}

void mfi_offer_processor_geometry(minfer_recipe *recipe, mfi_source *from,
                                  mfi_processor processor) {
    /* An unknown class may mean something else by its sizes, such as counts of all pixels. */
    mfi_source reading = *from;
    const steps read = read_steps(recipe, &reading, processor);
    const mfi_geometry geometry = read.geometry;
    if (processor.family != MFI_FAMILY_UNKNOWN && !mfi_is_set(recipe, MFI_KEY_SIZE))
        from->status = reading.status;
    if (reading.status != MINFER_OK || !geometry.sizing) {
        if (mfi_field(processor.settings, "size"))
            mfi_warn(recipe, "the form of the processor's size is not known");
        return;
    }

    const bool stretches = geometry.sizing == MFI_SIZING_EXACT && !geometry.canvas_multiple;
    const mfi_extent stretched = mfi_resize_by_geometry(&geometry, (mfi_extent){1, 1});
    const mfi_sides canvas = has_both(geometry.canvas) ? geometry.canvas
                             : stretches
                                 ? (mfi_sides){(double)stretched.height, (double)stretched.width}
                                 : (mfi_sides){0};
    if (!is_overruled(recipe, canvas))
        recipe->geometry = geometry;
    if (has_both(canvas))
        offer_size(from, canvas);
    if (read.crops) {
        offer_crop(from, &geometry);
    } else if (has_both(geometry.canvas)) {
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_LETTERBOX);
        mfi_offer(from, MFI_KEY_ANCHOR,
                  geometry.at_top_left ? MFI_ANCHOR_TOP_LEFT : MFI_ANCHOR_CENTER);
    } else if (stretches) {
        mfi_offer(from, MFI_KEY_RESIZE, MFI_RESIZE_STRETCH);
    } else {
        offer_fit(from, &geometry);
    }
    if (read.crops ? recipe->geometry.sizing
                   : has_both(geometry.canvas) || geometry.canvas_multiple)
        mfi_offer(from, MFI_KEY_PAD, read.bars);
    if (recipe->settings[MFI_KEY_RESIZE].source == from->name)
        recipe->rounding =
            geometry.round_multiple == nearbyint ? MFI_TO_NEAREST : MFI_AS_TRANSFORMERS;
}
