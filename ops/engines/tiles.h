/* A short line would leave a vector mostly empty. So many of them are copied to a tile, a dense
 * matrix with a column for each line, and a vector then holds one element of several lines.
 *
 *     for (mf_bundle bundle; mf_next_tile(&rest, lines.inner, most, &bundle);) {
 *         mf_gather_tile(kernels, lines, &bundle, size, in, tile);
 *         ... lines.count rows of bundle.width elements ... */
#ifndef MF_OPS_ENGINES_TILES_H
#define MF_OPS_ENGINES_TILES_H

#include "backends/kernels.h"
#include "ops/engines/lines.h"

/* The most lines of `count` elements for a tile with room for `room` elements: whole vectors of
 * them, and no more than a typed kernel takes. There must be room for 16. */
size_t mf_tile_width(size_t room, size_t count);

/* mf_next_bundle, but a bundle that has all lines of one outer index may go on with whole others.
 */
bool mf_next_tile(mf_range *rest, size_t inner, size_t most, mf_bundle *bundle);

/* Between such a bundle of a tensor's lines and its tile, for elements of `size` bytes. */
void mf_gather_tile(const mf_kernels *kernels, mf_lines lines, const mf_bundle *bundle, size_t size,
                    const void *tensor, void *tile);
void mf_scatter_tile(const mf_kernels *kernels, mf_lines lines, const mf_bundle *bundle,
                     size_t size, const void *tile, void *tensor);

#endif
