/* JSON output. */
#include "json.h"

#include <stdlib.h>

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

void json_write(FILE *file, cJSON *object) {
    char *line = cJSON_PrintUnformatted(object);
    char *valid = valid_text(line, true);
    os_write_text(file, valid);
    fputc('\n', file);
    free(valid);
    free(line);
    cJSON_Delete(object);
}
