/* The .npy files that a run's outputs are saved as. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include <minfer.h>

#include "files.h"

/* It starts zeroed. */
typedef struct output_files {
    text_list names; /* "logits.npy"; all differ */
    const minfer_value **tensors;
} output_files;

/* Adds a file for a tensor, for a map's keys, and for each item of a sequence. */
void output_files_add(output_files *files, const minfer_value *output);
void output_files_free(output_files *files);

#endif
