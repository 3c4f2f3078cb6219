/* What the translators share: addresses, scratch, and the usual maps. */
#include "graph/device/translate.h"

#include "ops/engines/strided.h"

enum {
    /* In elements, as the arena's blocks are aligned. */
    SCRATCH_ALIGNMENT = MF_CACHE_LINE / sizeof(float)
};

mf_device_address mf_input_address(const mf_translation *t, size_t index) {
    return t->in && index < t->step->in_count ? t->in[index] : (mf_device_address){0};
}

mf_device_address mf_output_address(const mf_translation *t, size_t index) {
    return t->out ? t->out[index] : (mf_device_address){0};
}

mf_device_address mf_take_scratch(mf_translation *t, size_t count) {
    const mf_device_address address = mf_advance(t->scratch, t->scratch_count);
    t->scratch_count = mf_saturate(t->scratch_count + mf_round_up(count, SCRATCH_ALIGNMENT));
    return address;
}

mf_command *mf_add_command(mf_translation *t, mf_command_kind kind, mf_device_address out,
                           mf_device_address in) {
    mf_command *command = t->tail ? MF_POOL_NEW(t->step->pool, mf_command, 1) : NULL;
    if (command) {
        *t->tail = command;
        t->tail = &command->next;
    } else {
        t->out_of_memory = t->tail != NULL;
        command = &t->spare;
    }
    *command = (mf_command){.kind = kind, .operands = {out, in}};
    return command;
}

mf_command *mf_add_broadcast(mf_translation *t, mf_binary_kind kind,
                             const mf_device_tensor *operands, size_t count) {
    mf_command *command =
        mf_add_command(t, MF_COMMAND_MAP, operands[0].address, operands[1].address);
    command->map.kind = kind;
    for (size_t i = 2; i < count; i++)
        command->operands[i] = operands[i].address;
    const mf_tensor *out = operands[0].shape;
    for (int axis = 0; axis < out->rank; axis++) {
        struct mf_loop loop = {(size_t)out->dims[axis]};
        for (size_t i = 0; i < count; i++) {
            const mf_tensor *shape = operands[i].shape;
            const int own = axis - (out->rank - shape->rank);
            if (own >= 0 && shape->dims[own] != 1)
                loop.strides[i] = (ptrdiff_t)mf_span(shape, own + 1, shape->rank);
        }
        mf_add_loop(&command->map.loops, loop);
    }
    return command;
}

void mf_add_permutation(mf_translation *t, mf_device_address out, mf_device_tensor in,
                        mf_perm perm) {
    const mf_tensor permuted = mf_permute_shape(in.shape, perm);
    ptrdiff_t from[MF_MAX_RANK], to[MF_MAX_RANK];
    mf_dense_strides(perm.rank, in.shape->dims, from);
    mf_dense_strides(perm.rank, permuted.dims, to);
    mf_loops *loops = &mf_add_command(t, MF_COMMAND_MAP, out, in.address)->map.loops;
    for (int axis = 0; axis < perm.rank; axis++)
        mf_add_loop(loops, (struct mf_loop){(size_t)permuted.dims[axis],
                                            {to[axis], from[perm.axes[axis]]}});
}
