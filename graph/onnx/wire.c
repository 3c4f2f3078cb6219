/* The scan of the wire format that comes before protobuf-c.
 *
 * protobuf-c has no nesting limit, copies every field, and reports any failure as a bare null. So
 * the scan checks the structure against the schema, and hands protobuf-c a slim copy: without the
 * fields that the schema lacks, and with an mf_extent in place of each tensor's raw data.
 *
 * protobuf-c also takes a kilobyte of stack for each level of nesting. So a message that lies deep
 * is unpacked by itself, a stub takes its place in the copy, and at the end it is grafted back. */
#include "graph/onnx/wire.h"

#include <limits.h>
#include <string.h>

enum {
    VARINT = PROTOBUF_C_WIRE_TYPE_VARINT,
    FIXED64 = PROTOBUF_C_WIRE_TYPE_64BIT,
    DELIMITED = PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
    FIXED32 = PROTOBUF_C_WIRE_TYPE_32BIT,
    FLOAT_DATA = 4, /* field numbers of a tensor */
    RAW_DATA = 9,
    /* Lengths are padded to one width, so that each can be filled in after its message. */
    LENGTH_BYTES = 5,
    /* A subgraph takes three messages; the rest leaves room for the types of the innermost. */
    MOST_MESSAGES = 3 * MF_MAX_NESTING + 16,
    /* The most levels that protobuf-c gets at once. Few models have any message deeper. */
    LEVELS_AT_ONCE = 16,
    /* A stub is this one field, which no message has, and holds a pointer to the real message. */
    STUB = 2047,
};

typedef struct field {
    uint64_t number;
    unsigned wire_type;
    mf_extent whole, tag, payload;
} field;

typedef enum reading {
    READ,
    CUT_SHORT,
    MALFORMED,
} reading;

typedef struct scanner {
    mf_extent file;
    const char *what;
    mf_buffer copy;
    size_t used;
    int messages, graphs; /* how deep the scan is */
    mf_pool *pool;        /* for the tree */
    bool exhausted, has_stubs;
} scanner;

static mf_extent take(mf_extent *rest, size_t size) {
    const mf_extent taken = {rest->data, size};
    *rest = (mf_extent){rest->data + size, rest->size - size};
    return taken;
}

static reading read_varint(mf_extent *rest, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (rest->size == 0)
            return CUT_SHORT;
        const uint8_t byte = *take(rest, 1).data;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return READ;
    }
    return MALFORMED;
}

static reading read_field(mf_extent *rest, field *found) {
    const uint8_t *start = rest->data;
    uint64_t tag, size = 0, number;
    reading outcome = read_varint(rest, &tag);
    *found = (field){tag >> 3, tag & 7, .tag = {start, (size_t)(rest->data - start)}};
    if (outcome != READ)
        return outcome;
    switch (found->wire_type) {
    case VARINT: outcome = read_varint(rest, &number); break;
    case DELIMITED: outcome = read_varint(rest, &size); break;
    case FIXED32: size = 4; break;
    case FIXED64: size = 8; break;
    default: return MALFORMED;
    }
    if (found->number == 0 || tag > UINT32_MAX)
        return MALFORMED;
    if (outcome != READ)
        return outcome;
    if (size > rest->size)
        return CUT_SHORT;
    found->payload = take(rest, (size_t)size);
    found->whole = (mf_extent){start, (size_t)(rest->data - start)};
    return READ;
}

static bool fits(const ProtobufCFieldDescriptor *expected, unsigned wire_type) {
    if (wire_type == DELIMITED && expected->label == PROTOBUF_C_LABEL_REPEATED)
        return true;
    switch (expected->type) {
    case PROTOBUF_C_TYPE_FLOAT: return wire_type == FIXED32;
    case PROTOBUF_C_TYPE_DOUBLE: return wire_type == FIXED64;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE: return wire_type == DELIMITED;
    default: return wire_type == VARINT;
    }
}

static minfer_status damaged(const scanner *scan, const field *at, const char *fault) {
    return MF_INVALID("the file is not %s, or is damaged: the field at byte %zu %s", scan->what,
                      (size_t)(at->tag.data - scan->file.data), fault);
}

/* Any bytes may end in the middle of a field; it takes a likely start to call them truncated. */
static minfer_status cut_short(const scanner *scan, const field *at, bool known) {
    const bool starts_well = scan->file.data[0] == (1 << 3 | VARINT);
    if (scan->messages > 1 || !(known || starts_well))
        return damaged(scan, at, "runs past the end");
    return MF_INVALID("the file is truncated or incomplete: it ends after %zu bytes, in the middle "
                      "of its contents",
                      scan->file.size);
}

static minfer_status append(scanner *scan, const void *bytes, size_t size) {
    if (scan->used + size > INT_MAX)
        return MF_UNSUPPORTED("the file holds more than 2 GiB besides raw tensor data, the limit");
    MF_TRY(mf_buffer_reserve(&scan->copy, scan->used + size, scan->used));
    memcpy((char *)scan->copy.data + scan->used, bytes, size);
    scan->used += size;
    return MINFER_OK;
}

static size_t count_fields(mf_extent message, uint64_t number) {
    size_t count = 0;
    for (field found; read_field(&message, &found) == READ;)
        count += found.number == number;
    return count;
}

/* Floats that are packed in one piece are laid out just as raw data is. */
static bool is_raw_data(mf_extent tensor, const field *found) {
    if (found->number == FLOAT_DATA)
        return found->wire_type == DELIMITED && found->payload.size > tensor.size / 2 &&
               count_fields(tensor, FLOAT_DATA) == 1;
    return found->number == RAW_DATA;
}

static minfer_status refer_to(scanner *scan, mf_extent data) {
    if (data.size == 0)
        return MINFER_OK;
    const uint8_t header[] = {RAW_DATA << 3 | DELIMITED, sizeof data};
    MF_TRY(append(scan, header, sizeof header));
    return append(scan, &data, sizeof data);
}

mf_extent mf_raw_data(const MfOnnx__Tensor *tensor) {
    mf_extent data = {0};
    if (tensor->has_raw_data)
        memcpy(&data, tensor->raw_data.data, sizeof data);
    return data;
}

static void *allocate(void *context, size_t size) {
    scanner *scan = context;
    void *block = mf_pool_alloc(scan->pool, 1, size);
    scan->exhausted |= block == NULL;
    return block;
}

static void leave_to_pool(void *context, void *block) {
    (void)context;
    (void)block;
}

/* Unpacks the copy from `start` to its end. */
static minfer_status unpack_copy(scanner *scan, const ProtobufCMessageDescriptor *type,
                                 size_t start, ProtobufCMessage **message) {
    ProtobufCAllocator allocator = {allocate, leave_to_pool, scan};
    const uint8_t *bytes = scan->copy.data ? (const uint8_t *)scan->copy.data + start : NULL;
    *message = protobuf_c_message_unpack(type, &allocator, scan->used - start, bytes);
    if (!*message && scan->exhausted)
        return MF_NO_MEMORY();
    MF_REQUIRE(*message, "the file is not %s, or is damaged: a list is malformed", scan->what);
    return MINFER_OK;
}

static minfer_status replace_with_stub(scanner *scan, const ProtobufCMessageDescriptor *type,
                                       size_t start) {
    ProtobufCMessage *real;
    MF_TRY(unpack_copy(scan, type, start, &real));
    scan->used = start;
    scan->has_stubs = true;
    const uint8_t header[] = {(STUB << 3 & 0x7f) | DELIMITED | 0x80, STUB >> 4, sizeof(void *)};
    MF_TRY(append(scan, header, sizeof header));
    return append(scan, (const void *)&real, sizeof(void *));
}

static minfer_status scan_message(scanner *scan, const ProtobufCMessageDescriptor *type,
                                  mf_extent message);

static minfer_status scan_nested(scanner *scan, const ProtobufCMessageDescriptor *type,
                                 const field *found) {
    const int graph = type == &mf_onnx__graph__descriptor;
    if (graph && scan->graphs > MF_MAX_NESTING)
        return MF_UNSUPPORTED("subgraphs nest too deeply; the limit is %d", MF_MAX_NESTING);
    if (scan->messages == MOST_MESSAGES)
        return MF_UNSUPPORTED("types nest too deeply; the limit is %d messages", MOST_MESSAGES);
    uint8_t length[LENGTH_BYTES] = {0};
    MF_TRY(append(scan, found->tag.data, found->tag.size));
    MF_TRY(append(scan, length, sizeof length));
    const size_t start = scan->used;
    scan->messages++;
    scan->graphs += graph;
    MF_TRY(scan_message(scan, type, found->payload));
    if (scan->messages-- % LEVELS_AT_ONCE == 0)
        MF_TRY(replace_with_stub(scan, type, start));
    scan->graphs -= graph;
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        length[i] = (uint8_t)((scan->used - start) >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES) << 7;
    memcpy((char *)scan->copy.data + start - sizeof length, length, sizeof length);
    return MINFER_OK;
}

static minfer_status scan_message(scanner *scan, const ProtobufCMessageDescriptor *type,
                                  mf_extent message) {
    uint32_t seen = 0; /* a bit for each field of the type */
    for (mf_extent rest = message; rest.size > 0;) {
        field found;
        const reading outcome = read_field(&rest, &found);
        if (outcome == MALFORMED)
            return damaged(scan, &found, "is not protobuf");
        const ProtobufCFieldDescriptor *expected =
            protobuf_c_message_descriptor_get_field(type, (unsigned)found.number & INT_MAX);
        if (expected && !fits(expected, found.wire_type))
            return damaged(scan, &found, "has the wrong type");
        if (outcome == CUT_SHORT)
            return cut_short(scan, &found, expected != NULL);
        if (!expected)
            continue;
        if (type == &mf_onnx__tensor__descriptor && is_raw_data(message, &found)) {
            MF_TRY(refer_to(scan, found.payload));
        } else if (expected->type != PROTOBUF_C_TYPE_MESSAGE) {
            MF_TRY(append(scan, found.whole.data, found.whole.size));
        } else {
            /* protobuf-c would merge the two, in quadratic time. */
            const uint32_t bit = (uint32_t)1 << (expected - type->fields);
            if (expected->label != PROTOBUF_C_LABEL_REPEATED && seen & bit)
                return damaged(scan, &found, "comes twice");
            seen |= bit;
            MF_TRY(scan_nested(scan, expected->descriptor, &found));
        }
    }
    return MINFER_OK;
}

/* Replaces each stub below the message. The scan has dropped every other unknown field. */
static void graft(ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message->n_unknown_fields > 0) {
        const void *real;
        memcpy(&real, message->unknown_fields->data + 1, sizeof real); /* after its length */
        memcpy(message, real, type->sizeof_message);
    }
    for (const ProtobufCFieldDescriptor *f = type->fields; f < type->fields + type->n_fields; f++) {
        if (f->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        void *member = (char *)message + f->offset;
        const bool repeated = f->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage **children = repeated ? *(ProtobufCMessage ***)member : member;
        const size_t count = repeated ? *(size_t *)((char *)message + f->quantifier_offset) : 1;
        for (size_t i = 0; i < count && children[i]; i++)
            graft(children[i]);
    }
}

minfer_status mf_unpack(const ProtobufCMessageDescriptor *type, const char *what, mf_extent bytes,
                        mf_pool *pool, ProtobufCMessage **message) {
    scanner scan = {.file = bytes, .what = what, .messages = 1, .pool = pool};
    minfer_status status = scan_message(&scan, type, bytes);
    if (status == MINFER_OK)
        status = unpack_copy(&scan, type, 0, message);
    if (status == MINFER_OK && scan.has_stubs)
        graft(*message);
    mf_buffer_release(&scan.copy);
    return status;
}
