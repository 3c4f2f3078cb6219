/* Where. It only moves data, so it goes by the size of an element. */
#include "ops/engines/broadcast.h"
#include "ops/registry.h"

#include <string.h>

static minfer_status types(const mf_step *step) {
    step->out[0]->dtype = step->in[1]->dtype;
    MF_TRY(mf_check_type(step, 1, MF_ANY_ELEMENT));
    return mf_check_same_type(step, 2, 1);
}

static minfer_status infer(mf_step *step) {
    return mf_plan_broadcast(step->plan, (const mf_tensor *const *)step->in, 3, step->out[0]);
}

static void choose(const uint8_t *condition, const char *if_true, const char *if_false, char *out,
                   size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        memmove(out + i * size, (condition[i] ? if_true : if_false) + i * size, size);
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const size_t size = mf_dtype_size(step->out[0]->dtype);
    mf_broadcast_iterator iterator = mf_iterate_inputs(step, worker, size);
    mf_stretched kept[3];
    kept[0].source = kept[1].source = kept[2].source = NULL;
    for (mf_patch patch; mf_next_patch(&iterator, &patch);) {
        const void *in[3];
        for (size_t i = 0; i < 3; i++)
            in[i] = mf_patch_input(step, &patch, i, &kept[i]);
        void *out = mf_element(step->out[0], patch.at);
        const size_t count = patch.rows * patch.width;
        if (size == sizeof(float))
            step->kernels->elementwise.select(in[0], in[1], in[2], out, count);
        else if (!MF_TYPED(step->kernels, select, size, in[0], in[1], in[2], out, count))
            choose(in[0], in[1], in[2], out, count, size);
    }
    return MINFER_OK;
}

const mf_op mf_op_where = {
    .name = "Where",
    .since = 9,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .flags = MF_OP_IN_PLACE | MF_OP_SYMBOLIC,
    .layout = MF_LAYOUT_BROADCAST,
    .accepts = MF_TYPE(BOOL),
    .plan_size = sizeof(mf_broadcast),
    .types = types,
    .infer = infer,
    .run = run,
};
