/* Allocation and the building of strings. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Declares `text`, formatted from the enclosing function's variable arguments. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *(text) = format_list(format, arguments);                                                 \
    va_end(arguments)

/* These exit with a message when memory runs out. The caller frees the result. */
__attribute__((returns_nonnull)) void *or_exit(void *block); /* of another allocator */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *reallocate(void *block, size_t count, size_t size);
PRINTF_LIKE(1) __attribute__((returns_nonnull)) char *format_text(const char *format, ...);
__attribute__((returns_nonnull)) char *format_list(const char *format, va_list arguments);
/* Replaces `*text`, which may be null, with itself and more. */
PRINTF_LIKE(2) void append_text(char **text, const char *format, ...);
/* A copy with U+FFFD for each byte that is not UTF-8 and, unless kept, each control character. */
char *valid_text(const char *text, bool keep_controls);

/* Small enough to return by value: "12.3 MB", "4.10 GFLOP". */
typedef struct quantity {
    char text[32];
} quantity;
quantity with_unit(double amount, const char *unit);
static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

#endif
