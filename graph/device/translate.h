/* Spells operators out in a device's commands (backends/device/commands.h).
 *
 * A step is translated twice. The first time is a trial, while the segment is planned: it finds out
 * whether the device can take these shapes, and what scratch it needs. The second, once every
 * tensor has its address, gives the commands. */
#ifndef MF_GRAPH_DEVICE_TRANSLATE_H
#define MF_GRAPH_DEVICE_TRANSLATE_H

#include "backends/device/commands.h"
#include "graph/graph.h"

typedef struct mf_translation {
    const mf_node *node;
    /* As the CPU has planned it. A translator sets `in_place_inputs` and `stridable_rows` anew. */
    mf_step *step;
    /* Those of the step's inputs and outputs, and of its scratch. A trial has none. */
    const mf_device_address *in, *out;
    mf_device_address scratch;
    size_t scratch_count; /* the elements that have been taken */

    mf_command **tail; /* where the next command is linked; null in a trial */
    mf_command spare;  /* stands for each command in a trial, and when memory runs out */
    bool out_of_memory;
} mf_translation;

/* Gives false if the device cannot take the step at these shapes. A convolution's or a matrix
 * product's weights may have left the host, so with such weights those two never refuse. */
typedef bool mf_translator(mf_translation *t);

/* ---- operators.c ---- */

/* Null for a node that no device runs at any shape; `why` then says what is in the way. */
mf_translator *mf_find_translator(const mf_node *node, const char **why);
/* Whether the device reads that input. The host reads the others, such as axes, while it plans. */
bool mf_device_reads(const mf_node *node, size_t index);

/* ---- translate.c: what translators share ---- */

/* An absent input has no buffer. */
mf_device_address mf_input_address(const mf_translation *t, size_t index);
mf_device_address mf_output_address(const mf_translation *t, size_t index);
/* Room for so many floats, until the end of the step. */
mf_device_address mf_take_scratch(mf_translation *t, size_t count);

static inline mf_device_address mf_advance(mf_device_address address, size_t count) {
    address.offset += count;
    return address;
}

/* A new command from input 1 to the output, for the caller to complete. It is never null. */
mf_command *mf_add_command(mf_translation *t, mf_command_kind kind, mf_device_address out,
                           mf_device_address in);

/* A dense tensor on the device. */
typedef struct mf_device_tensor {
    mf_device_address address;
    const mf_tensor *shape;
} mf_device_tensor;

static inline mf_device_tensor mf_device_input(const mf_translation *t, size_t index) {
    return (mf_device_tensor){mf_input_address(t, index), t->step->in[index]};
}

static inline mf_device_tensor mf_device_output(const mf_translation *t) {
    return (mf_device_tensor){mf_output_address(t, 0), t->step->out[0]};
}

/* A map over an output, which comes first, and `count` - 1 inputs that broadcast to its shape. */
mf_command *mf_add_broadcast(mf_translation *t, mf_binary_kind kind,
                             const mf_device_tensor *operands, size_t count);
/* A map that copies a dense tensor with its axes in another order. */
void mf_add_permutation(mf_translation *t, mf_device_address out, mf_device_tensor in,
                        mf_perm perm);

/* ---- The translators, by file ---- */

/* maps.c */
mf_translator mf_translate_function, mf_translate_clip, mf_translate_binary, mf_translate_where;
mf_translator mf_translate_strided, mf_translate_concat, mf_translate_split, mf_translate_gather;
mf_translator mf_translate_resize;

/* products.c */
mf_translator mf_translate_conv, mf_translate_matmul, mf_translate_attention, mf_translate_pool;

/* ONNX's filter is [outputs, inputs, taps...], and a product's B is [taps..., inputs, outputs]. */
mf_perm mf_filter_perm(int rank);

/* lines.c */
mf_translator mf_translate_reduce, mf_translate_softmax, mf_translate_layer_norm;
mf_translator mf_translate_group_norm, mf_translate_batch_norm;

#endif
