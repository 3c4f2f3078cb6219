/* What a layer's constant weights allow: which microkernel, and whether short cuts are safe. */
#ifndef MF_OPS_ENGINES_WEIGHTS_H
#define MF_OPS_ENGINES_WEIGHTS_H

#include "backends/gemm/pack.h"
#include "ops/op.h"

/* Whether the k x n weights seem designed and not trained. They are if half of their columns are of
 * one sign or of round numbers, as those that count, select, blur or find edges are. Their author
 * relies on exact zeros, signs and counts, which Winograd's methods blur. */
bool mf_weights_are_designed(mf_matrix weights, size_t k, size_t n);

/* Whether a product of so many rows by k x n weights may use the paired microkernel, and gains. */
bool mf_pairing_pays(const mf_packer *packer, size_t rows, size_t k, size_t n);
/* Whether a product by k x n weights is likely to gain from the sparse microkernel. */
bool mf_skipping_zeros_pays(const mf_packer *packer, size_t k, size_t n);

#endif
