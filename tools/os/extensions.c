/* The functions of extensions.h, in ISO C. */
#include "extensions.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

int os_vasprintf(char **text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    const int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    *text = length < 0 ? NULL : malloc((size_t)length + 1);
    return *text ? vsnprintf(*text, (size_t)length + 1, format, arguments) : -1;
}

int os_asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = os_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

void *os_reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(block, bytes);
}

void *os_mempcpy(void *to, const void *from, size_t bytes) {
    return (char *)memcpy(to, from, bytes) + bytes;
}

void *os_memmem(const void *bytes, size_t size, const void *part, size_t part_size) {
    for (size_t at = 0; part_size <= size && at <= size - part_size; at++)
        if (memcmp((const char *)bytes + at, part, part_size) == 0)
            return (char *)bytes + at;
    return NULL;
}

char *os_stpcpy(char *to, const char *from) {
    return (char *)os_mempcpy(to, from, strlen(from) + 1) - 1;
}

char *os_strndup(const char *text, size_t most) {
    const size_t length = strnlen(text, most);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *os_strcasestr(const char *text, const char *part) {
    const size_t length = strlen(part);
    do {
        if (strncasecmp(text, part, length) == 0)
            return (char *)text;
    } while (*text++);
    return NULL;
}

/* The first difference decides. If that lies in a number, the longer number is the larger, and one
 * with a leading zero counts as a fraction: 000, 00, 01, 010, 09, 0, 1, 9, 10. */
int os_strverscmp(const char *one, const char *other) {
    static const char digits[] = "0123456789";
    size_t at = 0, number = 0; /* where the digits before `at` start */
    for (; one[at] && one[at] == other[at]; at++)
        if (!isdigit((unsigned char)one[at]))
            number = at + 1;
    const size_t first = strspn(one + at, digits), second = strspn(other + at, digits);
    const bool are_whole =
        one[number] > '0' && one[number] <= '9' && other[number] > '0' && other[number] <= '9';
    if (are_whole && first != second)
        return first > second ? 1 : -1;
    const bool after_zeros = at > number && strspn(one + number, "0") >= at - number;
    if (after_zeros && (first == 0) != (second == 0))
        return first == 0 ? 1 : -1;
    return (unsigned char)one[at] - (unsigned char)other[at];
}

/* POSIX fixes the generator, so that every system gives the same numbers. */
double os_erand48(unsigned short state[3]) {
    uint64_t value = state[0] | (uint64_t)state[1] << 16 | (uint64_t)state[2] << 32;
    value = (value * 0x5DEECE66D + 0xB) & (((uint64_t)1 << 48) - 1);
    for (int i = 0; i < 3; i++)
        state[i] = (unsigned short)(value >> 16 * i);
    return ldexp((double)value, -48);
}
