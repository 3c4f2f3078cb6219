/* Failures, memory and files, for all of the image library. Its inner names start with mfi_, as
 * it may be linked statically beside libminfer. */
#ifndef IMAGE_BASE_H
#define IMAGE_BASE_H

#include <stdbool.h>

#include <minfer_image.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Puts "?" for each control character, and for each byte that is not UTF-8, so that text from a
 * file cannot forge a line in a log or drive a terminal. */
void mfi_make_printable(char *text);

/* The arguments may quote the previous failure. The message is made printable. */
__attribute__((format(printf, 1, 2))) void mfi_record(const char *format, ...);
/* Records the cause and gives MINFER_ERROR_<kind>. */
#define IMAGE_FAIL(kind, ...) (mfi_record(__VA_ARGS__), MINFER_ERROR_##kind)
#define OUT_OF_MEMORY() IMAGE_FAIL(MEMORY, "out of memory")

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const minfer_status tried = (call);                                                        \
        if (tried != MINFER_OK)                                                                    \
            return tried;                                                                          \
    } while (0)

/* Passes on the status of a call to libminfer, with its message. */
minfer_status mfi_relay(minfer_status status);
/* Passes on a status, with `context` in front of its message. */
minfer_status mfi_add_context(const char *context, minfer_status status);

/* Zeroed; null only when memory runs out, even for no elements. */
void *mfi_allocate(size_t count, size_t size);
/* The whole file with a zero byte after it, for the caller to free. */
minfer_status mfi_read_file(const char *path, char **bytes, size_t *size);
/* UTF-8, or UTF-16 with its byte-order mark, as UTF-8 without one, for the caller to free. */
minfer_status mfi_decode_text(const char *bytes, size_t size, char **text);

#endif
