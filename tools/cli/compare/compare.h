/* `minfer compare A B`: what its parts share. A is the original, and B is measured against it. */
#ifndef CLI_COMPARE_H
#define CLI_COMPARE_H

#include "vision/vision.h"

enum {
    ORIGINAL,
    CHANGED,
    SIDES
};

/* ---- samples.c: what both models are given ---- */

typedef struct sample {
    char *path;  /* of a photo, a frame or a tensor; null for the inputs that the flags give */
    char *photo; /* the contents of a photo's file, or null */
    size_t photo_size;
} sample;

/* One of the two models. */
typedef struct side {
    open_model opened;
    minfer_recipe *recipe; /* for photos; null where B takes A's */
    minfer_frame *frame;
    tensor *converted; /* for each of A's inputs, a copy where this model takes another type */
} side;

typedef struct model_pair {
    const arguments *call;
    side sides[SIDES];
    input_set inputs;  /* A's */
    input *open_input; /* the one that a tensor file is for: the first that --input leaves */
} model_pair;

/* The files after the two models, with the photos and tensors in folders. */
bool list_samples(const arguments *call, photo_list *files);
/* The pair is to be closed whether or not this succeeds. */
bool pair_open(const arguments *call, const photo_list *files, model_pair *pair);
void pair_close(model_pair *pair);
/* Reads the file, unless the sample holds it already. The caller frees `photo`. */
bool sample_read(model_pair *pair, sample *read);
/* Runs the sample that was read last on a session of one side's model. `answer` may be null. */
bool sample_run(model_pair *pair, const sample *read, int which, minfer_session *session,
                minfer_answer **answer);

/* B's input or output that stands for A's: that of the same name, or else the one in the same
 * place, if A has none of its name. SIZE_MAX if there is none. */
size_t counterpart(const model_pair *pair, value_list *list, size_t index);

/* ---- outputs.c: how far an output is from the original's ---- */

/* Totals over the samples. Start with zeros. */
typedef struct output_gap {
    const char *name;
    size_t counterpart;
    size_t other_shapes; /* samples left out of what follows, as their shapes differ */
    size_t elements, equal;
    size_t rows, same_argmax; /* along the last axis, for what may be scores */
    bool is_real;             /* the following are set */
    double a_squares, b_squares, products, difference_squares, max_difference;
} output_gap;

/* Adds one sample's values, and gives their own error. */
bool output_add(output_gap *gap, const minfer_value *a, const minfer_value *b, double *error);
/* |A - B| / |A| for floats, and otherwise the share of elements that differ. */
double output_error(const output_gap *gap);
double output_cosine(const output_gap *gap);
/* The square root of a ratio of sums of squares, with 0 / 0 as 0. */
double relative_error(double difference_squares, double squares);

/* ---- answers.c: how far an answer for a photo is from the original's ---- */

/* Totals over the photos. Start with zeros. */
typedef struct answer_gap {
    size_t photos, same;
    size_t kept, lost, added; /* boxes */
    double overlaps;          /* the sum of the kept boxes' IoU */
    size_t pixels, same_pixels;
    double max_score_change;
} answer_gap;

/* Adds a photo, if the task's answers can be compared. Gives what has changed, for the caller to
 * free, or null. */
char *answers_add(answer_gap *gap, const char *task, const minfer_answer *a,
                  const minfer_answer *b);

/* ---- tensors.c: where the models part ---- */

/* One of A's tensors, and its counterpart in B. */
typedef struct tensor_gap {
    const char *name, *counterpart;
    const char *node, *op; /* null for an input */
    const char *paired_by; /* "name", "values" or "order" */
    double error;
} tensor_gap;

typedef struct tensor_gaps {
    tensor_gap *items; /* in A's order */
    size_t count;
    size_t floats; /* all of A's tensors that could have had a counterpart */
} tensor_gaps;

/* On the sample that was read last. The caller frees `items`. */
bool compare_tensors(model_pair *pair, const sample *read, tensor_gaps *gaps);

/* ---- results.c ---- */

typedef struct sample_gap {
    char *path;
    double error; /* that of its worst output */
    char *change; /* in its answer, or null */
} sample_gap;

typedef struct comparison {
    output_gap *outputs;
    size_t output_count;
    answer_gap answers;
    sample_gap *samples;
    size_t sample_count;
    sample worst; /* which the timing and the tensors are for */
    double worst_error;
    double seconds[SIDES];
    size_t runs;
    tensor_gaps tensors;
    double tolerance;
} comparison;

void print_comparison(const model_pair *pair, const comparison *found);
void print_comparison_json(const model_pair *pair, const comparison *found);

#endif
