/* One character to and from UTF-8. */
#include "utf8.h"

/* Zero for a surrogate, and past the last character. */
static size_t encoded_length(uint32_t code) {
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
        return 0;
    return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (size == 0)
        return 0;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > size)
        return 0;
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3F);
    }
    return encoded_length(*code) == length ? length : 0;
}

size_t utf8_encode(uint32_t code, char *text) {
    static const unsigned char leads[] = {[2] = 0xC0, 0xE0, 0xF0};
    const size_t length = encoded_length(code);
    if (length == 0)
        return 0;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        text[i] = (char)(0x80 | (code & 0x3F));
    text[0] = (char)(leads[length] | code);
    return length;
}
