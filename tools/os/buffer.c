/* Bytes that grow as they are written. */
#include "buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for so many bytes and a zero, and counts them. Gives their place, or null. */
static char *extend(byte_buffer *buffer, size_t more) {
    if (buffer->failed)
        return NULL;
    if (more >= buffer->capacity - buffer->size) {
        const size_t capacity = 2 * buffer->size + more + 1;
        char *grown = more < SIZE_MAX - 2 * buffer->size ? realloc(buffer->bytes, capacity) : NULL;
        if (!grown) {
            free(buffer->bytes);
            *buffer = (byte_buffer){.failed = true};
            return NULL;
        }
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    buffer->size += more;
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes + buffer->size - more;
}

void buffer_append(byte_buffer *buffer, const void *bytes, size_t size) {
    char *place = extend(buffer, size);
    if (place)
        memcpy(place, bytes, size);
}

void buffer_print(byte_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *place = extend(buffer, length);
    if (!place)
        return;
    va_start(arguments, format);
    vsnprintf(place, length + 1, format, arguments);
    va_end(arguments);
}
