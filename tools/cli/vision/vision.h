/* `minfer MODEL IMAGE...`: what its parts share. */
#ifndef CLI_VISION_H
#define CLI_VISION_H

#include <minfer_image.h>

#include "arguments.h"
#include "file_set.h"
#include "files.h"
#include "inputs.h"
#include "report.h"

/* Records the image library's error, if `status` is one. */
static inline bool image_succeeded(minfer_status status) {
    return status == MINFER_OK || FAIL("%s", minfer_image_last_error());
}

/* ---- command.c: from the flags to a recipe, also for `minfer compare` ---- */

extern const flag preprocessing_flags[], answer_flags[];
/* A wrong value exits. */
void apply_flags(const arguments *call, minfer_recipe *recipe);
/* Adds the labels, and whatever the flags have left open. */
bool complete_recipe(const arguments *call, const open_model *opened, const input_set *inputs,
                     minfer_recipe *recipe);

/* ---- photos.c: the files to answer for ---- */

typedef struct photo {
    char *path;
    size_t name_at; /* where the part below the folder that was passed begins */
} photo;

typedef struct photo_list {
    photo *items;
    size_t count, capacity;
} photo_list;

/* Adds a file, or the images in a folder and below. Prints what it cannot read, and is then false.
 */
bool photos_add(photo_list *list, char *root);
void photos_free(photo_list *list);
/* The contents of a photo's file; "-" is the standard input. */
bool photo_read(const photo *source, char **bytes, size_t *size);

/* ---- answers.c: an answer as text or JSON ---- */

typedef struct result {
    const photo *source;
    const char *task;
    const minfer_answer *answer;
    const minfer_session *session; /* with the outputs */
    text_list saved;
} result;

void print_result(const result *shown);
void print_result_json(const result *shown);
/* The item's label, or "class 7", for the caller to free. */
char *item_name(const minfer_answer *answer, size_t item);

/* ---- drawing.c ---- */

/* The photo with the answer drawn on it, as RGB for the caller to free. */
uint8_t *annotate(const minfer_image *original, const minfer_answer *answer, const char *task);

/* ---- saving.c: --save ---- */

typedef struct encoded_file {
    const char *ending; /* ".png" */
    char *bytes;
    size_t size;
} encoded_file;

/* The picture, and a mask if there is one. */
typedef struct pictures {
    encoded_file files[2];
} pictures;

/* The folder that --save names. It remembers the inputs and the files that it has saved, and
 * overwrites neither. */
typedef struct output_folder {
    const char *folder;
    file_set protected_files;
} output_folder;

bool output_folder_open(output_folder *saved, const char *folder, const photo_list *photos);
void output_folder_close(output_folder *saved);
/* Any thread may encode, but only one at a time may save. `bytes` is the photo's file. */
bool pictures_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                     size_t size, pictures *encoded);
bool pictures_save(output_folder *saved, const pictures *encoded, result *shown);
void pictures_free(pictures *encoded);

/* ---- batch.c ---- */

typedef struct batch {
    const open_model *opened;
    const input_set *other_inputs;
    const minfer_recipe *recipe;
    const photo_list *photos;
    output_folder *saved; /* null without --save */
    bool json;
} batch;

/* Answers for each photo, in order. Prints each failure, and is then false. */
bool run_batch(const batch *work);

#endif
