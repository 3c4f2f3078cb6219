/* StringNormalizer: drops stop words from a list, and changes the case of the rest. */
#include "ops/engines/dictionary.h"
#include "ops/registry.h"
#include "ops/text/text.h"
#include "ops/text/unicode.h"

typedef enum case_change {
    KEEP,
    LOWER,
    UPPER
} case_change;

typedef struct normalizer_params {
    mf_dictionary stop_words;
    case_change comparison; /* what they and the input go through before they are compared */
    case_change action;
    bool dotless; /* in Turkish and Azeri, i and I are not the same letter */
} normalizer_params;

static uint32_t change_character(uint32_t character, case_change change, bool dotless) {
    enum {
        DOTTED_CAPITAL_I = 0x130,
        DOTLESS_SMALL_I = 0x131
    };
    if (change == LOWER)
        return dotless && character == 'I' ? DOTLESS_SMALL_I : mf_to_lower(character);
    return dotless && character == 'i' ? DOTTED_CAPITAL_I : mf_to_upper(character);
}

/* Bytes that are not UTF-8 stay as they are. */
static minfer_status change_case(mf_string *string, case_change change, bool dotless,
                                 mf_buffer *scratch, mf_pool *pool) {
    if (change == KEEP)
        return MINFER_OK;
    MF_TRY(mf_buffer_reserve(scratch, mf_narrow(2 * (uint64_t)string->size),
                             0)); /* no character grows by more */
    char *text = scratch->data;
    size_t size = 0;
    for (size_t at = 0; at < string->size;) {
        const uint32_t character = mf_next_character(*string, &at);
        if (character == MF_NO_CHARACTER)
            text[size++] = string->text[at - 1];
        else
            size += mf_encode_character(change_character(character, change, dotless), text + size);
    }
    if (mf_same_string(*string, (mf_string){text, size}))
        return MINFER_OK;
    *string = (mf_string){text, size};
    return mf_keep_texts(string, 1, pool);
}

static minfer_status parse(mf_parser *parser, void *data) {
    normalizer_params *params = data;
    const char *locale = mf_attribute_string(parser, "locale", "");
    params->dotless = strcspn(locale, "_-.") == 2 &&
                      (strncmp(locale, "tr", 2) == 0 || strncmp(locale, "az", 2) == 0);
    params->action = (case_change)mf_attribute_choice(parser, "case_change_action",
                                                      MF_CHOICES("NONE", "LOWER", "UPPER"));
    const mf_strings given = mf_attribute_strings(parser, "stopwords");
    const bool exact = mf_attribute_flag(parser, "is_case_sensitive", false) || given.count == 0;
    params->comparison = exact ? KEEP : LOWER;
    mf_string *words = mf_pool_copy(parser->pool, given.values, given.count, sizeof *words);
    MF_ALLOCATED(words);
    mf_buffer scratch = {0};
    minfer_status status = MINFER_OK;
    for (size_t i = 0; status == MINFER_OK && i < given.count; i++)
        status =
            change_case(&words[i], params->comparison, params->dotless, &scratch, parser->pool);
    mf_buffer_release(&scratch);
    MF_TRY(status);
    const mf_tensor list = mf_list_tensor(MINFER_STRING, words, given.count);
    return mf_make_dictionary(list, parser->pool, &params->stop_words);
}

static minfer_status drive(mf_driver *driver, const void *data) {
    const normalizer_params *params = data;
    MF_TRY(mf_check_text_inputs(driver));
    const mf_tensor *in = driver->in[0];
    mf_tensor *out = driver->out[0];
    MF_REQUIRE(in->rank == 1 || (in->rank == 2 && in->dims[0] == 1),
               "the input has the shape %s, and should be one row", mf_shape_text(in).text);
    /* If no word is left, the result is one empty string. */
    const size_t count = mf_count(in);
    mf_copy_shape(out, in);
    out->dims[out->rank - 1] = (int64_t)mf_max(count, 1);
    MF_TRY(driver->reserve(driver, 0, 0));
    mf_string *words = out->data;
    words[0] = (mf_string){0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const mf_string word = ((const mf_string *)in->data)[i];
        mf_string compared = word;
        MF_TRY(change_case(&compared, params->comparison, params->dotless, driver->buffers,
                           driver->texts));
        if (mf_find_element(&params->stop_words, &(mf_tensor){.data = &compared}, 0) != MF_ABSENT)
            continue;
        words[kept] = word;
        MF_TRY(change_case(&words[kept++], params->action, params->dotless, driver->buffers,
                           driver->texts));
    }
    out->dims[out->rank - 1] = (int64_t)mf_max(kept, 1);
    return MINFER_OK;
}

const mf_op mf_op_string_normalizer = {
    .name = "StringNormalizer",
    .since = 10,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .accepts = MF_TYPE(STRING),
    .params_size = sizeof(normalizer_params),
    .parse = parse,
    .drive = drive,
};
