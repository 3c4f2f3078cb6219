/* Tensors as the command line holds and converts them. */
#ifndef CLI_TENSOR_H
#define CLI_TENSOR_H

#include <stdbool.h>

#include <minfer.h>

enum {
    MAX_RANK = 32
};

typedef struct tensor {
    minfer_dtype dtype;
    size_t rank;
    int64_t dims[MAX_RANK];
    size_t count, bytes;
    const void *data;
    void *owned; /* the data, unless it is borrowed */
    /* Strings have a value in place of data. */
    const minfer_value *strings;
    minfer_value *owned_strings;
} tensor;

/* Borrows a value's elements. */
tensor tensor_of(const minfer_value *value);
/* Sets `count` and `bytes` from the type and the dimensions, unless they overflow. */
bool tensor_measure(tensor *shaped);
/* The same, then allocates zeroed elements. */
bool tensor_allocate(tensor *shaped);
/* Gives a shaped tensor copies of `count` strings. */
bool tensor_set_strings(tensor *shaped, const char *const *texts, const size_t *sizes);
/* Replaces the elements with owned ones of another type. */
bool tensor_convert(tensor *changed, minfer_dtype dtype);
bool tensor_bind(const tensor *input, minfer_session *session, const char *name);
void tensor_free(tensor *freed);

bool is_floating(minfer_dtype dtype);
bool is_integer(minfer_dtype dtype); /* booleans are not */
/* Whether the types differ, but both are floats or both integers. */
bool is_convertible(minfer_dtype from, minfer_dtype to);
bool same_shape(const tensor *one, const tensor *other);
/* Reads `count` elements from `first`, which is a multiple of 8 so that it starts a byte. A complex
 * tensor reads as twice as many real numbers. */
bool read_numbers(const tensor *source, size_t first, size_t count, double *numbers);
size_t number_count(const tensor *source);

bool same_string(const minfer_value *one, size_t index, const minfer_value *other,
                 size_t other_index);
/* Element `index` of strings, for the caller to free. A NUL in it becomes U+FFFD. */
char *string_text(const minfer_value *strings, size_t index);
/* "[1, 3, 224, 224]", for the caller to free. */
char *dims_text(const int64_t *dims, size_t rank);

#endif
