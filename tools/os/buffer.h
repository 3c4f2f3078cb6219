/* Bytes that grow as they are written, in place of open_memstream, which Windows lacks. */
#ifndef TOOLS_BUFFER_H
#define TOOLS_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* It starts zeroed, and its owner frees `bytes`. After any write, a zero byte follows them. If
 * memory runs out, `bytes` is freed and stays null, so only the end needs a test. */
typedef struct byte_buffer {
    char *bytes;
    size_t size, capacity;
    bool failed;
} byte_buffer;

void buffer_append(byte_buffer *buffer, const void *bytes, size_t size);
__attribute__((format(printf, 2, 3))) void buffer_print(byte_buffer *buffer, const char *format,
                                                        ...);

#endif
