/* The per-thread error message. */
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[MF_ERROR_CAPACITY];

/* Names from a file may hold line breaks or terminal escapes; a message is one line of text. */
static void store(const char *text) {
    size_t i = 0;
    for (; text[i] != '\0' && i + 1 < sizeof message; i++) {
        const unsigned char byte = (unsigned char)text[i];
        message[i] = (char)(byte < 0x20 || byte == 0x7f ? '?' : byte);
    }
    message[i] = '\0';
}

void mf_error_set(const char *format, ...) {
    char text[MF_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    store(text);
}

void mf_error_prefix(const char *format, ...) {
    char text[MF_ERROR_CAPACITY];
    /* The cause matters more than the place, so the prefix only gets the room that is left. */
    const size_t cause = strlen(message) + 1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text - cause + 1, format, arguments);
    va_end(arguments);
    memcpy(text + strlen(text), message, cause);
    store(text);
}

const char *minfer_last_error(void) {
    return message;
}
