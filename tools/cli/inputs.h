/* A model's inputs: read from the files that --input names, or generated at the shapes that
 * --shape gives. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "arguments.h"
#include "json.h"
#include "model.h"
#include "tensor.h"

/* --shape and --input, as the commands that generate inputs take them. */
extern const flag generated_input_flags[];

typedef struct input {
    const minfer_value *info;
    const char *path;     /* null unless it comes from a file */
    tensor elements;      /* without data for an input that is not set yet */
    minfer_value *parsed; /* from a .pb file */
    bool shaped;          /* the dimensions are known */
    bool assumed;         /* some of them are a guess */
    bool is_cache;        /* a decoder's KV cache, by its name and rank */
} input;

typedef struct input_set {
    input *items; /* in the model's order */
    size_t count;
    const arguments *call; /* whose --shape may size dimensions by name */
} input_set;

/* Applies --input and --shape. The set is to be freed whether or not this succeeds. */
bool inputs_read(const minfer_model *model, const arguments *call, input_set *set);
/* Gives an input the values in a .npy or .pb file, in place of any that it has. */
bool input_read(input *item, const char *path);
/* Fills the inputs that no file gave, with the same values each time. */
bool inputs_generate(input_set *set);
/* Binds those that are set. */
bool inputs_bind_given(const input_set *set, minfer_session *session);
/* The same, but fails, naming them all, if some are not set and not optional. */
bool inputs_bind(const input_set *set, minfer_session *session);
void inputs_free(input_set *set);

/* "x=1x3x224x224, mask=1x128", for the caller to free. */
char *inputs_text(const input_set *set);
bool inputs_are_assumed(const input_set *set);
/* An object from each name to its shape. */
cJSON *inputs_json(const input_set *set);

#endif
