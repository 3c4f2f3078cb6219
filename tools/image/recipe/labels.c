/* Reads class labels in the forms that they are published in. */
#include "recipe/labels.h"

#include <stdlib.h>
#include <string.h>

/* From imagenet.txt and coco.txt, which hold torchvision's spellings. */
#include "known_labels.h"

enum {
    SYNSET_DIGITS = 8,
    IMAGENET_CLASSES = 1000,
    /* COCO numbers its 80 classes up to 90, and coco.txt has "N/A" in the gaps. */
    COCO_CLASSES = 80,
    COCO_NUMBERS = 91
};

static const char digits[] = "0123456789";

void mfi_labels_free(mfi_labels *labels) {
    for (size_t i = 0; i < labels->count; i++)
        free(labels->names[i]);
    free(labels->names);
    free(labels->numbers);
    *labels = (mfi_labels){0};
}

minfer_status mfi_reserve_labels(mfi_labels *labels, size_t count) {
    if (count == 0)
        return IMAGE_FAIL(INVALID, "there are no labels");
    if (count > MFI_MAX_LABELS)
        return IMAGE_FAIL(INVALID, "the labels are past the limit of %d", MFI_MAX_LABELS);
    labels->names = calloc(count, sizeof(char *));
    labels->count = labels->names ? count : 0;
    return labels->names ? MINFER_OK : OUT_OF_MEMORY();
}

/* The bytes of the blank that `text` starts with, or 0. Text that is copied from a web page or a
 * word processor has Unicode's other spaces. */
static size_t blank_size(const char *text) {
    static const char *const blanks[] = {" ",      "\t",     "\u00A0", "\u2000", "\u2001", "\u2002",
                                         "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
                                         "\u2009", "\u200A", "\u202F", "\u205F", "\u3000"};
    for (size_t i = 0; i < sizeof blanks / sizeof *blanks; i++)
        if (text[0] == blanks[i][0] && strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

size_t mfi_gap_size(const char *text, const char *others) {
    size_t size = strspn(text, others);
    for (size_t blank; (blank = blank_size(text + size)) > 0;)
        size += blank + strspn(text + size + blank, others);
    return size;
}

void mfi_trim_end(char *text, const char *others) {
    char *end = text;
    for (char *at = text; *(at += mfi_gap_size(at, others));)
        end = ++at;
    *end = '\0';
}

static bool starts_with_wordnet_number(const char *text) {
    return text[0] == 'n' && strspn(text + 1, digits) == SYNSET_DIGITS;
}

bool mfi_is_wordnet_number(const char *text) {
    return starts_with_wordnet_number(text) && !text[1 + SYNSET_DIGITS];
}

minfer_status mfi_set_label(mfi_labels *labels, size_t index, const char *name) {
    if (starts_with_wordnet_number(name)) {
        const char *rest = name + 1 + SYNSET_DIGITS;
        const size_t gap = mfi_gap_size(rest, ",:");
        name = gap > 0 && rest[gap] ? rest + gap : name;
    }
    free(labels->names[index]);
    labels->names[index] = *name ? strdup(name) : NULL;
    if (labels->names[index] || !*name)
        return MINFER_OK;
    mfi_labels_free(labels);
    return OUT_OF_MEMORY();
}

/* ---- Literals ---- */

/* Keras pairs each name with its WordNet number: ["n02124075", "Egyptian_cat"]. */
static const char *name_in(const cJSON *item) {
    return cJSON_GetStringValue(cJSON_IsArray(item) ? cJSON_GetArrayItem(item, 1) : item);
}

static size_t class_of(const cJSON *item, size_t position) {
    return item->string ? strtoull(item->string, NULL, 10) : position;
}

minfer_status mfi_labels_from_json(const cJSON *names, mfi_labels *labels) {
    size_t count = 0, position = 0;
    for (const cJSON *item = names->child; item; item = item->next) {
        const char *key = item->string;
        if (!name_in(item) || (key && (!*key || key[strspn(key, digits)])))
            return IMAGE_FAIL(INVALID, "labels must be a list of names, or map numbers to names");
        const size_t index = class_of(item, position++);
        if (index >= count)
            count = index < MFI_MAX_LABELS ? index + 1 : SIZE_MAX;
    }
    TRY(mfi_reserve_labels(labels, count));
    position = 0;
    for (const cJSON *item = names->child; item; item = item->next)
        TRY(mfi_set_label(labels, class_of(item, position++), name_in(item)));
    return MINFER_OK;
}

/* ---- Lines ---- */

/* Ends the line at `*text`, trims it, and moves on to the next. */
static char *take_line(char **text) {
    char *line = *text + mfi_gap_size(*text, ""), *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    mfi_trim_end(line, "");
    return line;
}

static minfer_status split_lines(char *text, mfi_labels *labels) {
    mfi_trim_end(text, "\r\n\f\v");
    size_t count = *text != '\0';
    for (const char *at = text; *at; at++)
        count += *at == '\n' || (*at == '\r' && at[1] != '\n');
    TRY(mfi_reserve_labels(labels, count));
    for (size_t i = 0; i < count; i++)
        TRY(mfi_set_label(labels, i, take_line(&text)));
    labels->are_lines = true;
    return MINFER_OK;
}

static minfer_status parse_lines(char *text, mfi_labels *labels) {
    TRY(mfi_labels_from_table(text, labels));
    if (labels->count == 0)
        TRY(split_lines(text, labels));
    const minfer_status status = mfi_labels_follow_numbers(labels, 0);
    if (status != MINFER_OK)
        mfi_labels_free(labels);
    return status;
}

/* ---- Files ---- */

static minfer_status parse_text(char *text, mfi_labels *labels) {
    const char opening = text[strspn(text, " \t\r\n")];
    cJSON *literal = opening == '{' || opening == '[' ? mfi_parse_literal(text) : NULL;
    if (!literal) /* a first label may well be "[background]" */
        return opening == '{' ? IMAGE_FAIL(INVALID, "the labels are malformed JSON or Python")
                              : parse_lines(text, labels);
    const cJSON *inner = cJSON_GetObjectItem(literal, "id2label");
    const minfer_status status = mfi_labels_from_json(inner ? inner : literal, labels);
    cJSON_Delete(literal);
    return status;
}

minfer_status mfi_labels_parse(const char *bytes, size_t size, mfi_labels *labels) {
    char *text;
    TRY(mfi_decode_text(bytes, size, &text));
    const minfer_status status = parse_text(text, labels);
    free(text);
    return status;
}

minfer_status mfi_labels_assume(bool detecting, size_t classes, mfi_labels *labels) {
    if (detecting && (classes == COCO_CLASSES || classes == COCO_NUMBERS)) {
        TRY(mfi_reserve_labels(labels, classes));
        for (size_t number = 0, index = 0; number < COCO_NUMBERS; number++)
            if (classes == COCO_NUMBERS || strcmp(coco_labels[number], "N/A") != 0)
                TRY(mfi_set_label(labels, index++, coco_labels[number]));
    }
    if (!detecting && (classes == IMAGENET_CLASSES || classes == IMAGENET_CLASSES + 1)) {
        const size_t first = classes - IMAGENET_CLASSES; /* TensorFlow's models have a background */
        TRY(mfi_reserve_labels(labels, classes));
        for (size_t i = 0; i < classes; i++)
            TRY(mfi_set_label(labels, i, i < first ? "background" : imagenet_labels[i - first]));
    }
    return MINFER_OK;
}
