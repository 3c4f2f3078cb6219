/* Class labels, and the Python and JSON literals that they often come in. */
#ifndef IMAGE_LABELS_H
#define IMAGE_LABELS_H

#include <cJSON.h>

#include "base.h"

typedef struct mfi_labels {
    char **names; /* null for a class that has none */
    size_t count;
    const char *source; /* as in mfi_source */
} mfi_labels;

/* Each of these fills an empty list, and leaves it empty on failure. */
/* One label a line, or a literal. */
minfer_status mfi_labels_parse(const char *bytes, size_t size, mfi_labels *labels);
/* A list of names, or a dictionary from class numbers to names. */
minfer_status mfi_labels_from_json(const cJSON *names, mfi_labels *labels);
/* ImageNet's or COCO's, if one of them has this many classes. */
minfer_status mfi_labels_assume(bool detecting, size_t classes, mfi_labels *labels);
void mfi_labels_free(mfi_labels *labels);

/* Reads JSON, or a Python literal of dictionaries, lists, tuples, strings and numbers. Null if the
 * text is neither. */
cJSON *mfi_parse_literal(const char *text);

#endif
