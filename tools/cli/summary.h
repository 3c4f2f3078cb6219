/* A value's type and a summary of its elements, as text or JSON. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include <minfer.h>

#include "json.h"

/* "float32 [batch, 3]", "optional int64 [2]" or "sequence of 3 float32", for the caller to free. */
char *type_text(const minfer_value *value);
/* Adds "name", "type" and "shape". */
void add_type_json(cJSON *object, const minfer_value *value);
/* The type with the range, the mean and the first elements: on a line, or into an object. */
void print_summary(const minfer_value *value);
void add_summary_json(cJSON *object, const minfer_value *value);

#endif
