/* Allocation and the building of strings. */
#include "text.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "utf8.h"

void *or_exit(void *block) {
    if (!block) {
        fputs("minfer: out of memory\n", stderr);
        exit(EXIT_BAD_INPUT);
    }
    return block;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

void *reallocate(void *block, size_t count, size_t size) {
    return or_exit(reallocarray(block, count ? count : 1, size));
}

char *format_list(const char *format, va_list arguments) {
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format);
    return text;
}

void append_text(char **text, const char *format, ...) {
    FORMAT_ARGUMENTS(more, format);
    char *whole = format_text("%s%s", *text ? *text : "", more);
    free(more);
    free(*text);
    *text = whole;
}

char *valid_text(const char *text, bool keep_controls) {
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t left = strlen(text);
    char *result = allocate(left + 1, sizeof replacement - 1);
    char *end = result;
    while (left > 0) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, left, &code);
        bool valid = length > 0;
        bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
        length = valid ? length : 1;
        if (valid && (keep_controls || !control))
            end = mempcpy(end, text, length);
        else
            end = stpcpy(end, replacement);
        text += length;
        left -= length;
    }
    return result;
}

quantity with_unit(double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t step = 0;
    for (; amount >= 999.5 && step + 1 < COUNT_OF(prefixes); step++)
        amount /= 1000;
    quantity result;
    snprintf(result.text, sizeof result.text, "%.3g %s%s", amount, prefixes[step], unit);
    return result;
}
