/* Tensors: a type, a shape, and row-major data that someone else owns. */
#ifndef MF_CORE_TENSOR_H
#define MF_CORE_TENSOR_H

#include "core/dtype.h"
#include "core/strings.h"

enum {
    MF_MAX_RANK = 10
};

/* Before planning, a rank or a dimension may be unknown. */
enum {
    MF_UNKNOWN = -1
};

/* The shape of one tensor of a sequence, and where it lies. */
typedef struct mf_item {
    size_t start; /* in elements. The first item's need not be zero, and goes with the `data`. */
    int rank;
    int64_t dims[MF_MAX_RANK];
} mf_item;

/* A sequence is a tensor too: of rank 1, with the data of its dims[0] items one after another, so
 * the planner lays it out like any other. An optional is the value itself, or MINFER_NONE with no
 * data. A map is the tensor of its values, with `keys` for the last axis. */
typedef struct mf_tensor {
    minfer_dtype dtype;
    minfer_kind kind;
    int rank;
    int64_t dims[MF_MAX_RANK];
    const mf_item *items; /* of a sequence */
    void *data;           /* aligned for the element type */
    bool placeholder;     /* while a session is prepared: the elements are not known */
    /* These two are for a session's state, and only operators that ask for it see them set
     * (ops/engines/cache.h). */
    bool writable; /* the step that reads it may update it where it lies */
    size_t room;   /* if not zero, the next-to-last axis is stored as if it had this length */
    /* Of a map. A plan keeps this pointer, so what it points to lasts as long as the session. */
    const struct mf_tensor *keys;
} mf_tensor;

/* A tensor of rank 1 over these elements, which may be null. */
static inline mf_tensor mf_list_tensor(minfer_dtype dtype, const void *data, size_t count) {
    return (mf_tensor){.dtype = dtype, .rank = 1, .dims = {(int64_t)count}, .data = (void *)data};
}

/* The product of dims[begin] up to, but not including, dims[end]. */
static inline size_t mf_span(const mf_tensor *tensor, int begin, int end) {
    size_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count *= (size_t)tensor->dims[axis];
    return count;
}

/* Elements and bytes, over all items for a sequence. The shape must have passed the check. */
size_t mf_count(const mf_tensor *tensor);
size_t mf_bytes(const mf_tensor *tensor);

/* Fails on a negative dimension, and where the other dimensions than zeros come to more than
 * MF_MAX_BYTES. After it, no product of dimensions overflows. */
minfer_status mf_check_shape(const mf_tensor *tensor);
bool mf_shape_is_known(const mf_tensor *tensor);

/* Compares kind, rank and dims. */
bool mf_same_shape(const mf_tensor *a, const mf_tensor *b);
/* Copies those, `items` and `keys`; not the type or the data. */
void mf_copy_shape(mf_tensor *to, const mf_tensor *from);

/* Item `index` of a sequence, with its data. */
mf_tensor mf_item_at(const mf_tensor *sequence, size_t index);
/* The `length` items from `first` on, as a sequence that shares them. */
mf_tensor mf_subsequence(const mf_tensor *sequence, size_t first, size_t length);
/* Makes items[index] a tensor of this shape, which follows the item before it. */
void mf_set_item(mf_item *items, size_t index, const mf_tensor *shape);

/* One element, converted. For shapes, axes and other parameters, not for bulk data. */
int64_t mf_read_int(const mf_tensor *tensor, size_t index);
double mf_read_float(const mf_tensor *tensor, size_t index);

/* "1x3x?x?" or "scalar", for messages: printf("%s", mf_shape_text(tensor).text). */
typedef struct mf_shape_string {
    char text[MF_MAX_RANK * 21 + 1];
} mf_shape_string;

mf_shape_string mf_shape_text(const mf_tensor *tensor);

#endif
