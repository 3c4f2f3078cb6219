/* JSON output, built with cJSON. Measured numbers go through these helpers, which keep them short,
 * and whatever is written is valid UTF-8. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <stdio.h>

#include <cJSON.h>

/* Makes cJSON exit with a message when memory runs out, so that no result needs a test. */
void json_start(void);
/* A null text is JSON's null. */
cJSON *json_text(const char *text);
void json_add_text(cJSON *object, const char *key, const char *text);
/* Seven significant digits; NaN and infinity are null. */
cJSON *json_number(double number);
void json_add_number(cJSON *object, const char *key, double number);
/* Exact, for counts, sizes and indices. */
void json_add_count(cJSON *object, const char *key, size_t count);
/* A new object at the end of an array. */
cJSON *json_append_object(cJSON *array);
/* Writes one line, and frees the object. */
void json_write(FILE *file, cJSON *object);
static inline void json_print(cJSON *object) {
    json_write(stdout, object);
}

#endif
