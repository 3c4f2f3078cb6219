/* JSON output. */
#include "json.h"

#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "report.h"

static void *allocate_bytes(size_t size) {
    return reallocate(NULL, size, 1);
}

void json_start(void) {
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate_bytes, .free_fn = free});
}

cJSON *json_text(const char *text) {
    return text ? cJSON_CreateString(text) : cJSON_CreateNull();
}

void json_add_text(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, json_text(text));
}

cJSON *json_number(double number) {
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.7g", number);
    return cJSON_CreateNumber(strtod(rounded, NULL));
}

void json_add_number(cJSON *object, const char *key, double number) {
    cJSON_AddItemToObject(object, key, json_number(number));
}

void json_add_count(cJSON *object, const char *key, size_t count) {
    cJSON_AddNumberToObject(object, key, (double)count);
}

cJSON *json_append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

/* cJSON escapes only the control characters below the space, but terminals obey U+0080 to U+009F
 * too. The caller frees the copy. */
static char *escape_other_controls(const char *valid) {
    byte_buffer escaped = {0};
    const char *copied = valid;
    for (const char *at = valid; *at; at++) {
        const bool is_c1 = *at == '\xC2' && (unsigned char)at[1] < 0xA0;
        if (!is_c1 && *at != '\x7F')
            continue;
        buffer_append(&escaped, copied, (size_t)(at - copied));
        at += is_c1; /* the second byte is the code */
        buffer_print(&escaped, "\\u%04x", (unsigned char)*at);
        copied = at + 1;
    }
    buffer_append(&escaped, copied, strlen(copied));
    return or_exit(escaped.bytes);
}

void json_write(FILE *file, cJSON *object) {
    char *line = cJSON_PrintUnformatted(object);
    char *valid = valid_text(line, true), *escaped = escape_other_controls(valid);
    os_write_text(file, escaped);
    fputc('\n', file);
    free(escaped);
    free(valid);
    free(line);
    cJSON_Delete(object);
}
