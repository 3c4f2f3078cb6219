/* Names the files that a run's outputs are saved as. */
#include "outputs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

/* Leaves room for a number and the extension within the 255 bytes that file systems allow. */
enum {
    MAX_STEM_BYTES = 200
};

/* A name from the model as one visible file name: "/head/Conv:0" becomes "_head_Conv_0". */
static char *file_stem(const char *name) {
    char *stem = format_text("%.*s", MAX_STEM_BYTES, *name ? name : "output");
    for (char *at = stem; *at; at++) {
        bool allowed =
            (*at & 0x80) || (!iscntrl((unsigned char)*at) && !strchr("/\\:*?\"<>|", *at));
        if (!allowed || (at == stem && *at == '.'))
            *at = '_';
    }
    return stem;
}

static bool is_taken(const output_files *files, const char *name) {
    for (size_t i = 0; i < files->names.count; i++)
        if (strcmp(files->names.items[i], name) == 0)
            return true;
    return false;
}

/* Outputs whose names differ may give one stem, so later ones get a number. */
static void add_tensor(output_files *files, const char *stem, const minfer_value *value) {
    char *name = format_text("%s.npy", stem);
    for (size_t number = 2; is_taken(files, name); number++) {
        free(name);
        name = format_text("%s-%zu.npy", stem, number);
    }
    files->tensors = reallocate(files->tensors, files->names.count + 1, sizeof(minfer_value *));
    files->tensors[files->names.count] = value;
    list_add(&files->names, name);
}

void output_files_add(output_files *files, const minfer_value *output) {
    char *stem = file_stem(minfer_value_name(output));
    if (minfer_value_kind(output) == MINFER_TENSOR)
        add_tensor(files, stem, output);
    if (minfer_value_keys(output)) {
        char *for_keys = format_text("%s.keys", stem);
        add_tensor(files, for_keys, minfer_value_keys(output));
        free(for_keys);
    }
    for (size_t i = 0; i < minfer_value_item_count(output); i++) {
        char *numbered = format_text("%s.%zu", stem, i);
        add_tensor(files, numbered, minfer_value_item(output, i));
        free(numbered);
    }
    free(stem);
}

void output_files_free(output_files *files) {
    list_free(&files->names);
    free(files->tensors);
}
