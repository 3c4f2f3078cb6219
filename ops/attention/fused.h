/* FusedAttention, the internal operator that passes put in place of spelled-out attention:
 *
 *     y = FusedAttention(q, k, v, mask)        softmax(scale x q k^T + mask) v, for each head
 *
 * It computes in float32. One tensor may stand for several of q, k and v. An attribute for each,
 * named "q", "k" and "v", says how it holds [batch, heads, tokens, size]:
 *
 *     *_columns = [first, heads, size, step]   It is [batch, tokens, width], and head h is the
 *                                              `size` columns from first + h x step.
 *     *_axes = [batch, heads, tokens, size]    It has rank 4, and these of its axes hold them. A
 *                                              key that is already transposed has [0, 1, 3, 2].
 *     neither                                  It is [batch, heads, tokens, size], or lacks the
 *                                              first one or two of those axes.
 *
 * k and v may have fewer heads than q, each serving a run of neighbours. Any input may have a batch
 * of 1.
 *
 * The mask is optional, and broadcasts to [batch, heads, queries, keys]. A float32 mask is added.
 * A bool mask replaces scores with `fill` where it is false, or with mask_inverted=1 where true.
 *
 *     scale        default 1
 *     fill         default -infinity
 *     mask_repeats 1: the mask's batch may be any divisor of the batch, along which it repeats
 *     causal       1: query i sees the keys up to i + keys - queries
 *     zero_rows    1: a row whose scores are all -infinity gives zeros, not Softmax's NaN
 *     merge_heads  1: y is [batch, queries, heads x size]; 0: [batch, heads, queries, size], or of
 *                  q's rank where that has neither attribute */
#ifndef MF_OPS_ATTENTION_FUSED_H
#define MF_OPS_ATTENTION_FUSED_H

#include "ops/op.h"

extern const mf_op mf_op_fused_attention;

#endif
