/* minfer_value: a tensor or a description, in the form that callers see. */
#ifndef MF_GRAPH_VALUE_H
#define MF_GRAPH_VALUE_H

#include "core/tensor.h"

struct minfer_value {
    const char *name;
    /* Types narrower than a byte are packed here. In the description of a sequence, rank and dims
     * are those of its items; in an actual one, dims[0] counts `items`, which hold the data. */
    mf_tensor tensor;
    const minfer_value *items;

    /* For descriptions. */
    bool description, optional;
    const char *dim_names[MF_MAX_RANK];

    /* Holds a value from minfer_value_parse, this struct included; empty for any other. */
    mf_pool pool;
};

#endif
