/* How operators that work along one axis see a tensor, and walk it. */
#ifndef MF_OPS_ENGINES_LINES_H
#define MF_OPS_ENGINES_LINES_H

#include "core/tensor.h"

/* There are outer x inner lines, each of `count` elements that are `inner` apart. */
typedef struct mf_lines {
    size_t outer, count, inner;
} mf_lines;

static inline mf_lines mf_lines_along(const mf_tensor *tensor, int axis) {
    return (mf_lines){mf_span(tensor, 0, axis), (size_t)tensor->dims[axis],
                      mf_span(tensor, axis + 1, tensor->rank)};
}

/* Neighbouring lines that share their outer index. Lines are numbered outer x inner. */
typedef struct mf_bundle {
    size_t line, width;
    size_t outer, column;
} mf_bundle;

/* Takes up to `most` lines from the front of `rest`; false when it is empty. */
static inline bool mf_next_bundle(mf_range *rest, size_t inner, size_t most, mf_bundle *bundle) {
    if (rest->begin >= rest->end)
        return false;
    const size_t line = rest->begin, column = line % inner;
    const size_t width = mf_min(mf_min(inner - column, rest->end - line), most);
    *bundle = (mf_bundle){line, width, line / inner, column};
    rest->begin += width;
    return true;
}

/* Where the bundle's first line starts, if lines have `count` elements. */
static inline size_t mf_bundle_start(const mf_bundle *bundle, size_t count, size_t inner) {
    return bundle->outer * count * inner + bundle->column;
}

#endif
