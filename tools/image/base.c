/* Failures, memory and files. */
#include "base.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "os.h"
#include "utf8.h"

static _Thread_local char last_error[1024];

const char *minfer_image_last_error(void) {
    return last_error;
}

void mfi_make_printable(char *text) {
    char *to = text;
    for (const char *at = text, *end = strchr(text, '\0'); at < end;) {
        uint32_t code = 0;
        const size_t length = utf8_decode(at, (size_t)(end - at), &code);
        if (length == 0 || code < ' ' || (code >= 0x7F && code < 0xA0))
            *to++ = '?';
        else
            to = (char *)memmove(to, at, length) + length;
        at += length ? length : 1;
    }
    *to = '\0';
}

void mfi_record(const char *format, ...) {
    char message[sizeof last_error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mfi_make_printable(message);
    memcpy(last_error, message, strlen(message) + 1);
}

minfer_status mfi_relay(minfer_status status) {
    if (status != MINFER_OK)
        mfi_record("%s", minfer_last_error());
    return status;
}

minfer_status mfi_add_context(const char *context, minfer_status status) {
    if (status != MINFER_OK)
        mfi_record("%s: %s", context, minfer_image_last_error());
    return status;
}

void *mfi_allocate(size_t count, size_t size) {
    return calloc(count ? count : 1, size ? size : 1);
}

minfer_status mfi_read_file(const char *path, char **bytes, size_t *size) {
    FILE *file = os_open(path, OS_READ);
    if (!file)
        return IMAGE_FAIL(FILE, "cannot read %s: %s", path, strerror(errno));
    byte_buffer copy = {0};
    char block[1 << 14];
    for (size_t count = sizeof block; !copy.failed && count == sizeof block;) {
        count = fread(block, 1, sizeof block, file);
        buffer_append(&copy, block, count);
    }
    const int error = copy.failed ? ENOMEM : ferror(file) ? errno : 0;
    fclose(file);
    *bytes = error ? NULL : copy.bytes;
    *size = copy.size;
    if (!error)
        return MINFER_OK;
    free(copy.bytes);
    return IMAGE_FAIL(FILE, "cannot read %s: %s", path, strerror(error));
}

static uint32_t utf16_unit(const char *at, bool big_endian) {
    return (uint32_t)(uint8_t)at[!big_endian] << 8 | (uint8_t)at[big_endian];
}

/* As utf8_decode. Half of a surrogate pair is passed on, for utf8_encode to refuse. */
static size_t utf16_decode(const char *text, size_t size, bool big_endian, uint32_t *code) {
    if (size < 2)
        return 0;
    *code = utf16_unit(text, big_endian);
    const uint32_t next = size >= 4 ? utf16_unit(text + 2, big_endian) : 0;
    if (*code >> 10 != 0xD800 >> 10 || next >> 10 != 0xDC00 >> 10)
        return 2;
    *code = 0x10000 + ((*code & 0x3FF) << 10 | (next & 0x3FF));
    return 4;
}

minfer_status mfi_decode_text(const char *bytes, size_t size, char **text) {
    const bool big_endian = size >= 2 && !memcmp(bytes, "\xFE\xFF", 2);
    const bool wide = big_endian || (size >= 2 && !memcmp(bytes, "\xFF\xFE", 2));
    size_t at = wide ? 2 : size >= 3 && !memcmp(bytes, "\xEF\xBB\xBF", 3) ? 3 : 0;
    char *to = *text = mfi_allocate(size + 1, 2);
    if (!to)
        return OUT_OF_MEMORY();
    while (at < size) {
        uint32_t code = 0;
        const size_t used = wide ? utf16_decode(bytes + at, size - at, big_endian, &code)
                                 : utf8_decode(bytes + at, size - at, &code);
        const size_t written = used > 0 && code != 0 ? utf8_encode(code, to) : 0;
        if (written == 0)
            break;
        at += used;
        to += written;
    }
    if (at == size)
        return MINFER_OK;
    size_t line = 1;
    for (const char *valid = *text; *valid; valid++)
        line += *valid == '\n';
    free(*text);
    *text = NULL;
    return IMAGE_FAIL(INVALID, "line %zu is not UTF-8 text; save the file as UTF-8", line);
}
