/* StringSplit and com.microsoft's Tokenizer: each string becomes a padded row of its parts. The
 * parts point into the input's text. */
#include "ops/registry.h"
#include "ops/text/regex.h"
#include "ops/text/text.h"

/* The parts of all strings so far. The buffer has a regular expression's scratch memory first. */
typedef struct token_list {
    mf_buffer *buffer;
    size_t scratch_bytes, count;
} token_list;

/* Follows each string's parts in the list. */
static const mf_string END_OF_ROW = {NULL, SIZE_MAX};

static mf_string *tokens_of(const token_list *list) {
    return (mf_string *)((char *)list->buffer->data + list->scratch_bytes);
}

static minfer_status append(token_list *list, mf_string token) {
    const size_t used = list->scratch_bytes + list->count * sizeof token;
    MF_TRY(mf_buffer_reserve(list->buffer, used + sizeof token, used));
    tokens_of(list)[list->count++] = token;
    return MINFER_OK;
}

static mf_string part_of(mf_string string, size_t begin, size_t end) {
    return (mf_string){end > begin ? string.text + begin : NULL, end - begin};
}

typedef struct splitter {
    minfer_status (*split)(const void *params, mf_string string, token_list *list);
    size_t scratch_bytes;
    mf_string padding;
    bool marks; /* each row's parts lie between the characters for start and end of text */
} splitter;

static void write_rows(const splitter *how, const mf_string *token, const mf_tensor *out,
                       int64_t *counts) {
    const size_t width = (size_t)out->dims[out->rank - 1];
    for (size_t row = 0, rows = mf_span(out, 0, out->rank - 1); row < rows; row++, token++) {
        mf_string *to = (mf_string *)out->data + row * width;
        size_t filled = 0;
        if (how->marks && width > 0)
            to[filled++] = (mf_string){"\2", 1};
        while (token->size != END_OF_ROW.size)
            to[filled++] = *token++;
        if (how->marks && width > 0)
            to[filled++] = (mf_string){"\3", 1};
        if (counts)
            counts[row] = (int64_t)filled;
        while (filled < width)
            to[filled++] = how->padding;
    }
}

/* The parameters start with a splitter. */
static minfer_status drive(mf_driver *driver, const void *params) {
    const splitter *how = params;
    MF_TRY(mf_check_text_inputs(driver));
    const mf_tensor *in = driver->in[0];
    MF_TRY(mf_check_result_rank((size_t)in->rank + 1));
    token_list list = {driver->buffers, how->scratch_bytes};
    MF_TRY(mf_buffer_reserve(list.buffer, list.scratch_bytes, 0));
    memset(list.buffer->data, 0, list.scratch_bytes);
    size_t width = 0;
    for (size_t i = 0, count = mf_count(in); i < count; i++) {
        const size_t before = list.count;
        MF_TRY(how->split(params, ((const mf_string *)in->data)[i], &list));
        width = mf_max(width, list.count - before);
        MF_TRY(append(&list, END_OF_ROW));
    }
    for (size_t i = 0; i < driver->out_count; i++) {
        mf_tensor *out = driver->out[i];
        mf_copy_shape(out, in);
        if (i == 0)
            out->dims[out->rank++] = (int64_t)(how->marks && width > 0 ? width + 2 : width);
        MF_TRY(driver->reserve(driver, i, 0));
    }
    write_rows(how, tokens_of(&list), driver->out[0],
               driver->out_count > 1 ? driver->out[1]->data : NULL);
    return MINFER_OK;
}

/* ---- StringSplit ---- */

typedef struct split_params {
    splitter how;
    mf_string delimiter;
    size_t most_splits;
} split_params;

/* Where the run of spaces, or of other characters, that starts at `at` ends. */
static size_t end_of_run(mf_string string, size_t at, bool spaces) {
    for (size_t next = at;
         at < string.size && mf_is_space(mf_next_character(string, &next)) == spaces;)
        at = next;
    return at;
}

static minfer_status split_at_spaces(const void *data, mf_string string, token_list *list) {
    size_t splits_left = ((const split_params *)data)->most_splits;
    for (size_t begin = end_of_run(string, 0, true), at = begin; at < string.size;) {
        const size_t end = end_of_run(string, at, false);
        at = end_of_run(string, end, true);
        if (splits_left == 0 && at < string.size)
            continue;
        MF_TRY(append(list, part_of(string, begin, end)));
        begin = at;
        splits_left--;
    }
    return MINFER_OK;
}

static minfer_status split_at_delimiter(const void *data, mf_string string, token_list *list) {
    const split_params *params = data;
    const mf_string delimiter = params->delimiter;
    size_t begin = 0;
    for (size_t at = 0, left = params->most_splits;
         left > 0 && at + delimiter.size <= string.size;) {
        if (string.text[at] != delimiter.text[0] ||
            memcmp(string.text + at, delimiter.text, delimiter.size) != 0) {
            at++;
            continue;
        }
        MF_TRY(append(list, part_of(string, begin, at)));
        begin = at += delimiter.size;
        left--;
    }
    return string.size > 0 ? append(list, part_of(string, begin, string.size)) : MINFER_OK;
}

static minfer_status parse_split(mf_parser *parser, void *data) {
    split_params *params = data;
    const int64_t most = mf_attribute_int(parser, "maxsplit", -1);
    params->most_splits = most < 0 ? SIZE_MAX : mf_narrow(most);
    params->delimiter = mf_attribute_text(parser, "delimiter", "");
    params->how.split = params->delimiter.size > 0 ? split_at_delimiter : split_at_spaces;
    return MINFER_OK;
}

static minfer_status types_split(const mf_step *step) {
    step->out[1]->dtype = MINFER_INT64;
    return MINFER_OK;
}

const mf_op mf_op_string_split = {
    .name = "StringSplit",
    .since = 20,
    .inputs = {1, 1},
    .outputs = {2, 2},
    .accepts = MF_TYPE(STRING),
    .params_size = sizeof(split_params),
    .parse = parse_split,
    .types = types_split,
    .drive = drive,
};

/* ---- Tokenizer ---- */

typedef struct tokenizer_params {
    splitter how;
    mf_regex *patterns; /* the separators in order, or else one for a token */
    size_t separator_count;
    size_t shortest; /* token, in characters */
} tokenizer_params;

static bool is_long_enough(const tokenizer_params *params, mf_string token) {
    size_t length = 0;
    for (size_t at = 0; at < token.size && length < params->shortest; length++)
        mf_next_character(token, &at);
    return length == params->shortest;
}

static size_t after_character(mf_string string, size_t at) {
    if (at == string.size)
        return at + 1;
    mf_next_character(string, &at);
    return at;
}

static minfer_status find_tokens(const tokenizer_params *params, mf_string string,
                                 token_list *list) {
    mf_range match;
    for (size_t at = 0;
         mf_regex_search(params->patterns, string, at, list->buffer->data, &match);) {
        const mf_string token = part_of(string, match.begin, match.end);
        const bool kept = is_long_enough(params, token);
        if (kept)
            MF_TRY(append(list, token));
        at = kept ? match.end : after_character(string, match.begin);
    }
    return MINFER_OK;
}

/* As in ONNX Runtime, a separator that matches nothing takes the next character with it. */
static minfer_status separate(const tokenizer_params *params, const mf_regex *separator,
                              mf_string string, token_list *list) {
    for (size_t at = 0; at < string.size;) {
        mf_range match;
        if (!mf_regex_search(separator, string, at, list->buffer->data, &match))
            match = (mf_range){string.size, string.size};
        if (is_long_enough(params, part_of(string, at, match.begin)))
            MF_TRY(append(list, part_of(string, at, match.begin)));
        at = match.end > match.begin ? match.end : after_character(string, match.begin);
    }
    return MINFER_OK;
}

static minfer_status tokenize(const void *data, mf_string string, token_list *list) {
    const tokenizer_params *params = data;
    for (size_t at = 0; at < string.size;)
        MF_REQUIRE(mf_next_character(string, &at) != MF_NO_CHARACTER,
                   "a string is not UTF-8, at its byte %zu", at - 1);
    if (params->separator_count == 0)
        return find_tokens(params, string, list);
    /* Each separator cuts up the parts that the last one left, and its own take their place. */
    const size_t first = list->count;
    MF_TRY(append(list, string));
    for (size_t i = 0; i < params->separator_count; i++) {
        const size_t end = list->count;
        for (size_t part = first; part < end; part++)
            MF_TRY(separate(params, &params->patterns[i], tokens_of(list)[part], list));
        memmove(tokens_of(list) + first, tokens_of(list) + end,
                (list->count - end) * sizeof string);
        list->count -= end - first;
    }
    return MINFER_OK;
}

static minfer_status parse_tokenizer(mf_parser *parser, void *data) {
    static const mf_string any_character = {"(?s).", 5};
    tokenizer_params *params = data;
    const int64_t shortest = mf_attribute_int(parser, "mincharnum", 1);
    MF_REQUIRE(shortest > 0, "mincharnum is %" PRId64, shortest);
    params->shortest = mf_narrow(shortest);
    params->how = (splitter){tokenize, 0, mf_attribute_text(parser, "pad_value", ""),
                             mf_attribute_flag(parser, "mark", false)};
    mf_strings patterns = mf_attribute_strings(parser, "separators");
    const mf_string token = mf_attribute_text(parser, "tokenexp", "");
    MF_REQUIRE(patterns.count > 0 || token.size > 0, "there are neither separators nor a tokenexp");
    if (patterns.count == 0)
        patterns =
            (mf_strings){mf_same_string(token, (mf_string){".", 1}) ? &any_character : &token, 1};
    else if (patterns.count == 1 && patterns.values[0].size == 0)
        patterns.values = &any_character;
    else
        params->separator_count = patterns.count;
    params->patterns = MF_POOL_NEW(parser->pool, mf_regex, patterns.count);
    MF_ALLOCATED(params->patterns);
    for (size_t i = 0; i < patterns.count; i++) {
        MF_TRY(mf_compile_regex(patterns.values[i], parser->pool, &params->patterns[i]));
        params->how.scratch_bytes =
            mf_max(params->how.scratch_bytes, mf_regex_scratch_bytes(&params->patterns[i]));
    }
    return MINFER_OK;
}

const mf_op mf_op_tokenizer = {
    .name = "Tokenizer",
    .domain = MF_DOMAIN_MICROSOFT,
    .since = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .accepts = MF_TYPE(STRING),
    .params_size = sizeof(tokenizer_params),
    .parse = parse_tokenizer,
    .drive = drive,
};
