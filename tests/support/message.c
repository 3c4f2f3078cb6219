/* The protobuf wire format. */
#include "tests/support/message.h"

enum {
    VARINT = 0,
    DELIMITED = 2,
    FIXED32 = 5,
};

void put_raw(message *to, const void *bytes, size_t size) {
    if (size == 0)
        return;
    if (to->size + size > to->capacity) {
        to->capacity = 2 * (to->size + size) + 64;
        uint8_t *larger = test_alloc(to->capacity, 1);
        to->bytes = to->size > 0 ? memcpy(larger, to->bytes, to->size) : larger;
    }
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void put_varint(message *to, uint64_t value) {
    do {
        const uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f) << 7);
        put_raw(to, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

void put_int(message *to, unsigned field, int64_t value) {
    put_varint(to, field << 3 | VARINT);
    put_varint(to, (uint64_t)value);
}

void put_float(message *to, unsigned field, float value) {
    put_varint(to, field << 3 | FIXED32);
    put_raw(to, &value, sizeof value);
}

void put_bytes(message *to, unsigned field, const void *bytes, size_t size) {
    put_varint(to, field << 3 | DELIMITED);
    put_varint(to, size);
    put_raw(to, bytes, size);
}

void put_text(message *to, unsigned field, const char *value) {
    put_bytes(to, field, value, strlen(value));
}

void put_message(message *to, unsigned field, message value) {
    put_bytes(to, field, value.bytes, value.size);
}

message wrap(unsigned field, message value) {
    message outer = {0};
    put_message(&outer, field, value);
    return outer;
}

message entry_message(const char *key, const char *value) {
    message entry = {0};
    put_text(&entry, 1, key);
    put_text(&entry, 2, value);
    return entry;
}
