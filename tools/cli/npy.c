/* NumPy's .npy files: a magic string, a version, the length of a header that is a Python
 * dictionary, and the elements. */
#include "npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "report.h"
#include "utf8.h"

static const char magic[] = "\x93NUMPY";
enum {
    MAGIC_BYTES = sizeof magic - 1,
    HEADER_ALIGNMENT = 64
};

static const char *const type_codes[] = {
    [MINFER_BOOL] = "b1",      [MINFER_INT8] = "i1",       [MINFER_INT16] = "i2",
    [MINFER_INT32] = "i4",     [MINFER_INT64] = "i8",      [MINFER_UINT8] = "u1",
    [MINFER_UINT16] = "u2",    [MINFER_UINT32] = "u4",     [MINFER_UINT64] = "u8",
    [MINFER_FLOAT16] = "f2",   [MINFER_FLOAT32] = "f4",    [MINFER_FLOAT64] = "f8",
    [MINFER_COMPLEX64] = "c8", [MINFER_COMPLEX128] = "c16"};

typedef struct storage {
    bool big_endian, column_major;
    /* Strings are padded with zeros to one length. A character is a byte, or four of UTF-32. */
    size_t length, character_bytes;
} storage;

bool is_npy(const char *bytes, size_t size) {
    return size >= MAGIC_BYTES && memcmp(bytes, magic, MAGIC_BYTES) == 0;
}

/* What follows "'key':", or "". */
static const char *field(const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_header(const char *header, tensor *result, storage *stored) {
    char order, code[10];
    if (sscanf(field(header, "descr"), "%*['\"]%c%9[^'\"]", &order, code) != 2)
        return FAIL("the array is not one of plain numbers or strings");
    for (size_t dtype = 0; dtype < COUNT_OF(type_codes); dtype++)
        if (type_codes[dtype] && strcmp(type_codes[dtype], code) == 0)
            result->dtype = (minfer_dtype)dtype;
    *stored = (storage){order == '>', *field(header, "fortran_order") == 'T'};
    if ((code[0] == 'U' || code[0] == 'S') && code[1] >= '1' && code[1] <= '9') {
        result->dtype = MINFER_STRING;
        stored->length = strtoul(code + 1, NULL, 10);
        stored->character_bytes = code[0] == 'U' ? 4 : 1;
    }
    if (code[0] == 'O')
        return FAIL("the array is one of Python objects; save strings with astype(str)");
    if (result->dtype == MINFER_UNDEFINED)
        return FAIL("NumPy's type '%c%s' is not one that ONNX has", order, code);

    const char *at = field(header, "shape");
    if (*at++ != '(')
        return FAIL("the header gives no shape");
    while (isdigit((unsigned char)*at) && result->rank < MAX_RANK) {
        char *end;
        result->dims[result->rank++] = strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    return *at == ')' || FAIL("the shape in the header is malformed");
}

static size_t column_major_index(const tensor *shaped, size_t index) {
    size_t stored = 0;
    for (size_t axis = shaped->rank; axis-- > 0; index /= (size_t)shaped->dims[axis])
        stored = stored * (size_t)shaped->dims[axis] + index % (size_t)shaped->dims[axis];
    return stored;
}

static void copy_elements(const char *from, storage stored, tensor *result) {
    char *to = result->owned;
    if (!stored.big_endian && !stored.column_major) {
        memcpy(to, from, result->bytes);
        return;
    }
    size_t width = minfer_dtype_bits(result->dtype) / 8;
    /* XOR with this mask reverses the byte offsets within each number, since its width is a power
     * of two. */
    size_t flip = stored.big_endian && result->count ? result->bytes / number_count(result) - 1 : 0;
    for (size_t i = 0; i < result->count; i++) {
        const char *element =
            from + width * (stored.column_major ? column_major_index(result, i) : i);
        for (size_t byte = 0; byte < width; byte++)
            *to++ = element[byte ^ flip];
    }
}

/* Gives the size of the UTF-8 without its padding, or SIZE_MAX for a code that is no character. */
static size_t decode_string(const unsigned char *from, storage stored, char *to) {
    size_t size = 0, kept = 0, unit = stored.character_bytes;
    for (size_t i = 0; i < stored.length; i++, from += unit) {
        uint32_t code = 0;
        for (size_t byte = 0; byte < unit; byte++)
            code = code << 8 | from[stored.big_endian ? byte : unit - 1 - byte];
        to[size] = (char)code;
        size_t added = unit == 1 ? 1 : utf8_encode(code, to + size);
        if (added == 0)
            return SIZE_MAX;
        size += added;
        kept = code != 0 ? size : kept;
    }
    return kept;
}

static bool read_strings(const char *from, size_t present, storage stored, tensor *result) {
    size_t width = stored.length * stored.character_bytes, count = result->count;
    if (count > present / width)
        return FAIL("the file is truncated: %zu strings needed but %zu present", count,
                    present / width);
    char *text = allocate(count * width + UTF8_MAX_BYTES, 1); /* UTF-8 is never the longer */
    const char **texts = allocate(count, sizeof *texts);
    size_t *sizes = allocate(count, sizeof *sizes);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        size_t index = stored.column_major ? column_major_index(result, i) : i;
        texts[i] = text + i * width;
        sizes[i] =
            decode_string((const unsigned char *)from + index * width, stored, text + i * width);
        ok = sizes[i] != SIZE_MAX || FAIL("string %zu is not Unicode", i);
    }
    ok = ok && tensor_set_strings(result, texts, sizes);
    free(sizes);
    free((void *)texts);
    free(text);
    return ok;
}

bool npy_parse(const char *bytes, size_t size, tensor *result) {
    *result = (tensor){0};
    size_t length_at = MAGIC_BYTES + 2;
    if (size < length_at + 4)
        return FAIL("the file is truncated");
    size_t length_bytes = bytes[MAGIC_BYTES] == 1 ? 2 : 4, length = 0;
    for (size_t i = 0; i < length_bytes; i++)
        length |= (size_t)(unsigned char)bytes[length_at + i] << (8 * i);
    size_t header_at = length_at + length_bytes;
    if (length > size - header_at || length > INT32_MAX)
        return FAIL("the file is truncated");

    char *header = format_text("%.*s", (int)length, bytes + header_at);
    storage stored = {0};
    bool ok = parse_header(header, result, &stored) && tensor_measure(result);
    free(header);
    size_t present = size - header_at - length;
    if (ok && result->dtype == MINFER_STRING)
        return read_strings(bytes + header_at + length, present, stored, result);
    if (ok && present < result->bytes)
        return FAIL("the file is truncated: %zu bytes needed but %zu present", result->bytes,
                    present);
    if (!ok || !tensor_allocate(result))
        return false;
    copy_elements(bytes + header_at + length, stored, result);
    return true;
}

minfer_dtype npy_dtype(minfer_dtype dtype) {
    if (dtype == MINFER_STRING || ((size_t)dtype < COUNT_OF(type_codes) && type_codes[dtype]))
        return dtype;
    if (is_integer(dtype))
        return minfer_dtype_name(dtype)[0] == 'u' ? MINFER_UINT8 : MINFER_INT8;
    return MINFER_FLOAT32;
}

/* Gives the string's length in characters, or SIZE_MAX if it is not UTF-8. With a file, it also
 * writes them. */
static size_t encode_string(const tensor *saved, size_t index, size_t unit, FILE *file) {
    size_t left, length = 0;
    for (const char *at = minfer_value_string(saved->strings, index, &left); left > 0; length++) {
        uint32_t code = (unsigned char)*at;
        size_t used = unit == 1 ? 1 : utf8_decode(at, left, &code);
        if (used == 0)
            return SIZE_MAX;
        if (file)
            fwrite(&code, unit, 1, file);
        at += used;
        left -= used;
    }
    return length;
}

static size_t longest_string(const tensor *saved, size_t unit) {
    size_t longest = 1;
    for (size_t i = 0; i < saved->count; i++) {
        size_t length = encode_string(saved, i, unit, NULL);
        longest = length > longest ? length : longest;
    }
    return longest;
}

static bool write_npy(FILE *file, const void *content) {
    const tensor *saved = content;
    /* Strings are text if they all can be, and otherwise bytes. */
    size_t unit = saved->strings && longest_string(saved, 4) != SIZE_MAX ? 4 : 1;
    size_t longest = saved->strings ? longest_string(saved, unit) : 0;
    char *header =
        saved->strings
            ? format_text("{'descr': '%s%zu", unit == 4 ? "<U" : "|S", longest)
            : format_text("{'descr': '%c%s", minfer_dtype_bits(saved->dtype) == 8 ? '|' : '<',
                          type_codes[saved->dtype]);
    append_text(&header, "', 'fortran_order': False, 'shape': (");
    for (size_t axis = 0; axis < saved->rank; axis++)
        append_text(&header, "%s%" PRId64, axis ? ", " : "", saved->dims[axis]);
    append_text(&header, "%s), }", saved->rank == 1 ? "," : "");

    size_t before = MAGIC_BYTES + 4;
    size_t length = ((before + strlen(header)) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - before;
    fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, (int)(length & 255), (int)(length >> 8),
            (int)length - 1, header);
    free(header);
    if (saved->bytes > 0)
        fwrite(saved->data, 1, saved->bytes, file);
    for (size_t i = 0; saved->strings && i < saved->count; i++)
        for (size_t pad = (longest - encode_string(saved, i, unit, file)) * unit; pad > 0; pad--)
            fputc(0, file);
    return true;
}

bool npy_save(const char *path, const tensor *saved) {
    tensor view = *saved;
    view.owned = view.owned_strings = NULL;
    minfer_dtype dtype = npy_dtype(view.dtype);
    bool ok =
        (dtype == view.dtype || tensor_convert(&view, dtype)) && write_file(path, write_npy, &view);
    tensor_free(&view);
    return ok;
}
