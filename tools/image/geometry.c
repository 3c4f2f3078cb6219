/* Where one of transformers' processors puts a photo. The order of each product and quotient
 * decides whether a whole size comes out one less, so it is the order that they use. */
#include "geometry.h"

#include <math.h>

/* A first resize to more pixels than this is skipped. Only a sliver of a photo gets that far. */
static const double most_first_resized = 1 << 26;

static mfi_sides by_edges(const mfi_geometry *geometry, mfi_sides photo) {
    const double short_side = fmin(photo.height, photo.width);
    const double long_side = fmax(photo.height, photo.width);
    const double shortest = geometry->shortest, longest = geometry->longest;
    const bool capped = longest && (!shortest || long_side / short_side * shortest > longest);
    if (geometry->to_nearest) {
        const double factor = capped ? longest / long_side : shortest / short_side;
        return (mfi_sides){floor(photo.height * factor + 0.5), floor(photo.width * factor + 0.5)};
    }
    const double exact = capped ? longest * short_side / long_side : shortest;
    if (nearbyint(exact) == short_side)
        return photo;
    const double other = floor(exact * long_side / short_side);
    return photo.width < photo.height ? (mfi_sides){other, nearbyint(exact)}
                                      : (mfi_sides){nearbyint(exact), other};
}

static mfi_sides thumbnail(mfi_sides photo, mfi_sides limit) {
    mfi_sides size = {fmin(photo.height, limit.height), fmin(photo.width, limit.width)};
    if (photo.height > photo.width)
        size.width = floor(photo.width * size.height / photo.height);
    else if (photo.width > photo.height)
        size.height = floor(photo.height * size.width / photo.width);
    return size;
}

static mfi_sides resize(const mfi_geometry *geometry, mfi_sides photo) {
    const double down = geometry->size.height / photo.height;
    const double across = geometry->size.width / photo.width;
    const double least = fmin(down, across);
    const double closest = fabs(1 - across) < fabs(1 - down) ? across : down;
    switch (geometry->sizing) {
    case MFI_SIZING_EXACT: return geometry->size;
    case MFI_SIZING_EDGES: return by_edges(geometry, photo);
    case MFI_SIZING_WITHIN:
        return (mfi_sides){floor(photo.height * least), floor(photo.width * least)};
    case MFI_SIZING_CLOSEST: return (mfi_sides){photo.height * closest, photo.width * closest};
    case MFI_SIZING_THUMBNAIL: return thumbnail(by_edges(geometry, photo), geometry->size);
    default: return photo;
    }
}

static size_t to_multiple(const mfi_geometry *geometry, double side) {
    const double multiple = fmax(geometry->multiple, 1);
    const double count =
        (geometry->round_multiple ? geometry->round_multiple : floor)(side / multiple);
    return (size_t)(fmax(count, 1) * multiple);
}

mfi_extent mfi_resize_by_geometry(const mfi_geometry *geometry, mfi_extent photo) {
    const mfi_sides size = resize(geometry, (mfi_sides){(double)photo.height, (double)photo.width});
    return (mfi_extent){to_multiple(geometry, size.width), to_multiple(geometry, size.height)};
}

static size_t canvas_side(const mfi_geometry *geometry, double fixed, size_t resized) {
    const double multiple = fmax(geometry->canvas_multiple, 1);
    return (size_t)(fixed ? fixed
                          : ceil(((double)resized + geometry->pads_past_multiple) / multiple) *
                                multiple);
}

mfi_placement mfi_place_by_geometry(const mfi_geometry *geometry, mfi_extent photo) {
    mfi_extent size = mfi_resize_by_geometry(geometry, photo);
    const mfi_extent canvas = {canvas_side(geometry, geometry->canvas.width, size.width),
                               canvas_side(geometry, geometry->canvas.height, size.height)};
    mfi_placement placement = {photo, size, canvas};
    if (geometry->sizing == MFI_SIZING_THUMBNAIL) {
        const mfi_sides first =
            by_edges(geometry, (mfi_sides){(double)photo.height, (double)photo.width});
        if (first.height * first.width <= most_first_resized)
            placement.first_resized = (mfi_extent){(size_t)first.width, (size_t)first.height};
    }
    if (!geometry->at_top_left) {
        placement.left = ((ptrdiff_t)canvas.width - (ptrdiff_t)size.width) / 2;
        placement.top = ((ptrdiff_t)canvas.height - (ptrdiff_t)size.height) / 2;
    } else if (size.width > canvas.width || size.height > canvas.height) {
        /* transformers fails here. Shrinking keeps all of the photo. */
        const mfi_geometry within = {MFI_SIZING_WITHIN, geometry->canvas};
        placement.resized = mfi_resize_by_geometry(&within, photo);
    }
    return placement;
}
