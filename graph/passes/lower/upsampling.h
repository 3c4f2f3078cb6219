/* The rules of the upsampling pass that have files of their own. */
#ifndef MF_GRAPH_PASSES_LOWER_UPSAMPLING_H
#define MF_GRAPH_PASSES_LOWER_UPSAMPLING_H

#include "graph/passes/rewriter/rewriter.h"

mf_rule mf_reverse_grouped_transposed; /* grouped_transposed.c */

#endif
