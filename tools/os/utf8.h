/* One character to and from UTF-8. The C library's mbrtowc depends on the locale, and on Windows
 * its wchar_t has only 16 bits. */
#ifndef TOOLS_UTF8_H
#define TOOLS_UTF8_H

#include <stddef.h>
#include <stdint.h>

enum {
    UTF8_MAX_BYTES = 4
};

/* Reads the first character of `size` bytes. Gives its length, or 0 if that is not valid UTF-8. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);
/* Gives the number of bytes written, or 0 for a code that is no character. */
size_t utf8_encode(uint32_t code, char *text);

#endif
