/* Class labels, and the Python and JSON literals that they often come in. */
#ifndef IMAGE_LABELS_H
#define IMAGE_LABELS_H

#include <cJSON.h>

#include "base.h"

enum {
    MFI_MAX_LABELS = 1 << 22
};

typedef struct mfi_labels {
    char **names; /* null for a class that has none */
    size_t count;
    const char *source;      /* as in mfi_source */
    size_t *numbers;         /* of each line, if a table has them in a column */
    size_t guessed_column;   /* from 1; 0 unless the names might be another column's */
    bool are_lines;          /* still as in their file, and not yet placed by any numbers */
    bool has_unused_numbers; /* out of order, which may or may not be the classes' */
} mfi_labels;

/* Each of these fills an empty list, and leaves it empty on failure. */
/* One label a line, a table, or a literal. */
minfer_status mfi_labels_parse(const char *bytes, size_t size, mfi_labels *labels);
/* A list of names, or a dictionary from class numbers to names. */
minfer_status mfi_labels_from_json(const cJSON *names, mfi_labels *labels);
/* CSV or its kin. The list stays empty if the text is no table. */
minfer_status mfi_labels_from_table(const char *text, mfi_labels *labels);
/* ImageNet's or COCO's, if one of them has this many classes. */
minfer_status mfi_labels_assume(bool detecting, size_t classes, mfi_labels *labels);
/* With no names yet. */
minfer_status mfi_reserve_labels(mfi_labels *labels, size_t count);
void mfi_labels_free(mfi_labels *labels);

/* Moves each line to the class whose number it has, if the numbers are clearly those of classes.
 * Numbers with gaps are that only if they suit the count of `classes`, which is 0 until it is
 * known. */
minfer_status mfi_labels_follow_numbers(mfi_labels *labels, size_t classes);
/* Copies a name, without a WordNet number: "n02124075 Egyptian cat". A failure empties the list. */
minfer_status mfi_set_label(mfi_labels *labels, size_t index, const char *name);
bool mfi_is_wordnet_number(const char *text);
/* Whether a column of names may have this text, or null, above it. */
bool mfi_is_name_heading(const char *text);
/* The bytes of blanks, and of the characters in `others`, that `text` starts with. */
size_t mfi_gap_size(const char *text, const char *others);
/* Cuts the same off the end. */
void mfi_trim_end(char *text, const char *others);

/* Reads JSON, or a Python literal of dictionaries, lists, tuples, strings and numbers. Null if the
 * text is neither. */
cJSON *mfi_parse_literal(const char *text);

#endif
