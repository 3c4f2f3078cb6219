/* Writes protobuf by field number, with no help from the library's schema. */
#ifndef TESTS_SUPPORT_MESSAGE_H
#define TESTS_SUPPORT_MESSAGE_H

#include "tests/support/test.h"

/* Starts zeroed, and lasts until the test ends. */
typedef struct message {
    uint8_t *bytes;
    size_t size, capacity;
} message;

/* Bytes as they are, with no tag. */
void put_raw(message *to, const void *bytes, size_t size);
void put_int(message *to, unsigned field, int64_t value);
void put_float(message *to, unsigned field, float value);
void put_bytes(message *to, unsigned field, const void *bytes, size_t size);
void put_text(message *to, unsigned field, const char *value);
void put_message(message *to, unsigned field, message value);

/* A message with another as its only field. */
message wrap(unsigned field, message value);
/* A StringStringEntryProto. */
message entry_message(const char *key, const char *value);

#endif
