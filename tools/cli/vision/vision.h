/* `minfer MODEL IMAGE...`: what its parts share. */
#ifndef CLI_VISION_H
#define CLI_VISION_H

#include <string.h>

#include <minfer_image.h>

#include "arguments.h"
#include "file_set.h"
#include "files.h"
#include "inputs.h"
#include "report.h"
#include "vision/stream.h"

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
    bool is_stream; /* a pipe or a Motion JPEG file, which may hold many frames */
    size_t frame;   /* which of them this is, from 0 */
} photo;

typedef struct photo_list {
    photo *items;
    size_t count, capacity;
} photo_list;

/* In any case. An ending starts with its dot. */
bool has_ending(const char *path, const char *const *endings, size_t count);
/* Adds a file, or the images in a folder and below. Prints what it cannot read, and is then false.
 */
bool photos_add(photo_list *list, char *root);
void photos_free(photo_list *list);
/* The contents of a photo's file; "-" is the standard input. */
bool photo_read(const photo *source, char **bytes, size_t *size);
/* Its path and, for a stream's later frames, the number. The caller frees it. */
char *photo_name(const photo *source);

/* ---- feed.c: each photo and frame in turn ---- */

/* It starts zeroed but for the list. */
typedef struct photo_feed {
    const photo_list *photos;
    size_t item, turns;
    frame_stream stream; /* the item's, if it is one */
    size_t frames;
} photo_feed;

typedef struct fed_photo {
    photo source;
    size_t turn;
    bool is_readable; /* if not, the failure is recorded */
    /* A frame's file, for the caller to free. A plain file is the caller's to read too, so that
     * several can be read at once. */
    char *bytes;
    size_t size;
} fed_photo;

/* False at the end. Only one thread at a time may call it. */
bool feed_next(photo_feed *feed, fed_photo *next);
void feed_free(photo_feed *feed);

/* ---- answers.c and csv.c: an answer as text, JSON or CSV ---- */

typedef struct result {
    const photo *source;
    const minfer_recipe *recipe;
    const minfer_answer *answer;
    const minfer_session *session; /* with the outputs */
    text_list saved;
    bool is_first;   /* so a table starts with its header */
    bool has_frames; /* so it has a column for them */
} result;

static inline bool has_task(const minfer_recipe *recipe, const char *task) {
    return strcmp(minfer_recipe_task(recipe), task) == 0;
}

typedef void result_printer(const result *shown);
result_printer print_result, print_result_json, print_result_csv;
/* The size of what the task "image" gives. */
void picture_size(const minfer_answer *answer, size_t *width, size_t *height);
/* The item's label, or "class 7", for the caller to free. */
char *item_name(const minfer_answer *answer, size_t item);

/* ---- drawing.c ---- */

/* The photo with the answer drawn on it, as RGB for the caller to free. */
uint8_t *annotate(const minfer_image *original, const minfer_recipe *recipe,
                  const minfer_answer *answer);

/* ---- encoding.c: what --save writes ---- */

/* A picture's bytes, or a tensor for a .npy file. */
typedef struct encoded_file {
    const char *ending; /* ".mask.png" */
    char *bytes;
    size_t size;
    tensor numbers;
} encoded_file;

/* The picture and, where there are any, a mask, a matte, a cut-out, depths and an embedding. */
typedef struct pictures {
    encoded_file files[5];
    size_t count;
} pictures;

/* Any thread may encode. `bytes` is the photo's file. */
bool pictures_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                     size_t size, bool cuts_out_masks, pictures *encoded);
void pictures_free(pictures *encoded);

/* ---- saving.c: --save and --output ---- */

/* It remembers the inputs and the files that it has saved, and overwrites neither. */
typedef struct output_folders {
    const char *pictures, *tensors; /* either may be null */
    bool cuts_out_masks;
    file_set protected_files;
} output_folders;

bool output_folders_open(output_folders *saved, const photo_list *photos, const input_set *inputs);
void output_folders_close(output_folders *saved);
/* Saves the pictures and the session's outputs. Only one thread at a time may. */
bool result_save(output_folders *saved, const pictures *encoded, result *shown);

/* ---- video.c ---- */

/* By a file's first bytes, or by the path of a camera. The failure shows how to pipe it in. */
bool check_not_video(const char *path, const char *bytes, size_t size);

/* ---- frames.c: --frames ---- */

typedef struct frame_writer {
    const char *path; /* null without --frames */
    FILE *file;
} frame_writer;

/* The annotated photo, or the model's picture: as JPEG for a JPEG, and otherwise as PPM. Any thread
 * may encode. */
bool frame_encode(const minfer_recipe *recipe, const minfer_answer *answer, const char *bytes,
                  size_t size, encoded_file *to);
bool frame_writer_open(frame_writer *writer, const photo_list *photos);
bool frame_write(const frame_writer *writer, const encoded_file *frame);
void frame_writer_close(frame_writer *writer);

/* ---- batch.c ---- */

typedef struct batch {
    const open_model *opened;
    const input_set *other_inputs;
    const minfer_recipe *recipe;
    const photo_list *photos;
    output_folders *saved;
    const frame_writer *frames;
    result_printer *print; /* null if the frames take the standard output */
} batch;

/* Answers for each photo, in order. Prints each failure, and is then false. */
bool run_batch(const batch *work);

#endif
