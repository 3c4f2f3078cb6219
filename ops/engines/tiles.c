/* Describes the copies between lines and tiles to the strided-copy engine. */
#include "ops/engines/tiles.h"

#include "backends/typed.h"
#include "ops/engines/strided.h"

enum {
    GRAIN = 16
};

size_t mf_tile_width(size_t room, size_t count) {
    return mf_min(room / count / GRAIN * GRAIN, MF_TYPED_BLOCK);
}

bool mf_next_tile(mf_range *rest, size_t inner, size_t most, mf_bundle *bundle) {
    if (!mf_next_bundle(rest, inner, most, bundle))
        return false;
    if (bundle->width == inner) {
        bundle->width = mf_min(rest->end - bundle->line, most) / inner * inner;
        rest->begin = bundle->line + bundle->width;
    }
    return true;
}

/* Its axes are in the tensor's order, so that the tensor is read or written in one stream. A
 * transposition wants the output's order instead. */
static void describe_copy(mf_lines lines, const mf_bundle *bundle, size_t size, bool gathers,
                          mf_strided *copy) {
    const size_t columns = mf_min(bundle->width, lines.inner);
    const struct {
        size_t count, in_tensor, in_tile;
    } axes[] = {{bundle->width / columns, lines.count * lines.inner, columns},
                {lines.count, lines.inner, bundle->width},
                {columns, 1, 1}};
    const bool swaps = gathers && lines.inner == 1;
    mf_strided_begin(copy, size);
    for (size_t i = 0; i < MF_COUNT_OF(axes); i++) {
        const size_t axis = swaps && i < 2 ? 1 - i : i;
        const ptrdiff_t tensor = (ptrdiff_t)axes[axis].in_tensor,
                        tile = (ptrdiff_t)axes[axis].in_tile;
        mf_strided_axis(copy, axes[axis].count, gathers ? tensor : tile, gathers ? tile : tensor);
    }
}

void mf_gather_tile(const mf_kernels *kernels, mf_lines lines, const mf_bundle *bundle, size_t size,
                    const void *tensor, void *tile) {
    mf_strided copy;
    describe_copy(lines, bundle, size, true, &copy);
    mf_strided_run(&copy, kernels,
                   (const char *)tensor + mf_bundle_start(bundle, lines.count, lines.inner) * size,
                   tile, MF_SOLO(NULL));
}

void mf_scatter_tile(const mf_kernels *kernels, mf_lines lines, const mf_bundle *bundle,
                     size_t size, const void *tile, void *tensor) {
    mf_strided copy;
    describe_copy(lines, bundle, size, false, &copy);
    mf_strided_run(&copy, kernels, tile,
                   (char *)tensor + mf_bundle_start(bundle, lines.count, lines.inner) * size,
                   MF_SOLO(NULL));
}
