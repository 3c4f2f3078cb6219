/* Plans broadcasts, and iterates over them. */
#include "ops/engines/broadcast.h"

#include "ops/engines/strided.h"

#include <string.h>

enum {
    SMALL_PLANE = 64 /* elements on the two innermost axes */
};

static int64_t size_from_end(const mf_tensor *tensor, int back) {
    return back < tensor->rank ? tensor->dims[tensor->rank - 1 - back] : 1;
}

static minfer_status broadcast_shape(const mf_tensor *const *in, size_t in_count, mf_tensor *out) {
    out->rank = 0;
    for (size_t i = 0; i < in_count; i++)
        out->rank = in[i]->rank > out->rank ? in[i]->rank : out->rank;
    for (int back = 0; back < out->rank; back++) {
        int64_t *size = &out->dims[out->rank - 1 - back];
        const mf_tensor *widest = in[0];
        *size = size_from_end(widest, back);
        for (size_t i = 1; i < in_count; i++) {
            MF_REQUIRE(mf_broadcast_dims(*size, size_from_end(in[i], back), size),
                       "the shapes %s and %s do not broadcast", mf_shape_text(widest).text,
                       mf_shape_text(in[i]).text);
            if (size_from_end(in[i], back) != 1)
                widest = in[i];
        }
    }
    return mf_shape_is_known(out) ? mf_check_shape(out) : MINFER_OK;
}

static void add_axis(mf_broadcast *plan, size_t size, const size_t strides[MF_BROADCAST_INPUTS]) {
    const int last = plan->rank - 1;
    bool merges = last >= 0;
    for (size_t i = 0; merges && i < MF_BROADCAST_INPUTS; i++)
        merges = strides[i] == plan->strides[last][i] * plan->dims[last];
    if (merges) {
        plan->dims[last] *= size;
        return;
    }
    plan->dims[plan->rank] = size;
    memcpy(plan->strides[plan->rank++], strides, sizeof plan->strides[0]);
}

minfer_status mf_plan_broadcast(mf_broadcast *plan, const mf_tensor *const *in, size_t in_count,
                                mf_tensor *out) {
    MF_TRY(broadcast_shape(in, in_count, out));
    *plan = (mf_broadcast){.count = mf_count(out), .dims = {1, 1}, .strides = {{1, 1, 1}}};
    size_t spans[MF_BROADCAST_INPUTS] = {1, 1, 1};
    for (int back = 0; back < out->rank; back++) {
        size_t strides[MF_BROADCAST_INPUTS] = {0};
        for (size_t i = 0; i < in_count; i++) {
            const size_t size = (size_t)size_from_end(in[i], back);
            strides[i] = size == 1 ? 0 : spans[i];
            spans[i] *= size;
        }
        if (size_from_end(out, back) > 1)
            add_axis(plan, (size_t)size_from_end(out, back), strides);
    }
    if (plan->rank < 2)
        plan->rank = 2;
    return MINFER_OK;
}

mf_broadcast_iterator mf_iterate_broadcast(const mf_broadcast *plan, const mf_worker *worker,
                                           size_t most) {
    mf_broadcast_iterator iterator = {plan, mf_share_by(worker, plan->count, MF_CACHE_LINE), most};
    size_t rest = iterator.rest.begin;
    for (int axis = 0; rest > 0 && axis < plan->rank; axis++) {
        iterator.position[axis] = rest % plan->dims[axis];
        rest /= plan->dims[axis];
    }
    return iterator;
}

bool mf_has_small_planes(const mf_broadcast *plan) {
    return plan->rank > 2 && plan->dims[0] * plan->dims[1] <= SMALL_PLANE;
}

mf_broadcast_iterator mf_iterate_inputs(const mf_step *step, const mf_worker *worker, size_t size) {
    const mf_broadcast *plan = step->plan;
    bool stretches = false;
    for (size_t i = 0; i < step->in_count; i++)
        stretches |= step->in[i] && mf_count(step->in[i]) != plan->count;
    mf_broadcast_iterator iterator =
        mf_iterate_broadcast(plan, worker, stretches ? sizeof(mf_block) / size : SIZE_MAX);
    iterator.joins_planes = mf_has_small_planes(plan);
    return iterator;
}

bool mf_next_patch(mf_broadcast_iterator *iterator, mf_patch *patch) {
    const mf_broadcast *plan = iterator->plan;
    size_t *position = iterator->position;
    const size_t room = mf_min(iterator->rest.end - iterator->rest.begin, iterator->most);
    if (room == 0)
        return false;
    *patch = (mf_patch){iterator->rest.begin, 1, mf_min(plan->dims[0] - position[0], room),
                        .planes = 1, .plan = plan};
    if (patch->width == plan->dims[0])
        patch->rows = mf_min(room / patch->width, plan->dims[1] - position[1]);
    for (int axis = 0; axis < plan->rank; axis++)
        for (size_t i = 0; i < MF_BROADCAST_INPUTS; i++)
            patch->starts[i] += position[axis] * plan->strides[axis][i];

    position[0] += patch->width;
    position[1] += patch->rows - 1;
    if (iterator->joins_planes && patch->rows == plan->dims[1]) {
        patch->planes = mf_min(room / (patch->rows * patch->width), plan->dims[2] - position[2]);
        patch->rows *= patch->planes;
        position[2] += patch->planes - 1;
    }
    iterator->rest.begin += patch->rows * patch->width;
    for (int axis = 0; axis + 1 < plan->rank && position[axis] == plan->dims[axis]; axis++) {
        position[axis] = 0;
        position[axis + 1]++;
    }
    return true;
}

mf_operand mf_patch_operand(const mf_patch *patch, size_t index, const mf_tensor *tensor) {
    return (mf_operand){mf_element(tensor, patch->starts[index]), patch->plan->strides[1][index],
                        patch->plan->strides[0][index] == 0};
}

/* Fills `bytes` with copies of the first `filled`. */
static void repeat_bytes(char *to, size_t filled, size_t bytes) {
    for (; filled < bytes; filled *= 2)
        memcpy(to + filled, to, mf_min(filled, bytes - filled));
}

static bool lies_densely(const mf_patch *patch, mf_operand operand) {
    return !operand.repeats && (patch->rows == 1 || operand.row_stride == patch->width);
}

const void *mf_patch_elements(const mf_patch *patch, size_t index, const mf_tensor *tensor,
                              mf_block *block) {
    const mf_operand operand = mf_patch_operand(patch, index, tensor);
    if (lies_densely(patch, operand))
        return operand.data;
    const size_t size = mf_dtype_size(tensor->dtype), row_bytes = patch->width * size;
    const size_t given = operand.repeats ? size : row_bytes;
    const size_t different = operand.row_stride == 0 ? 1 : patch->rows;
    for (size_t row = 0; row < different; row++) {
        char *to = (char *)block->bytes + row * row_bytes;
        memcpy(to, (const char *)operand.data + row * operand.row_stride * size, given);
        repeat_bytes(to, given, row_bytes);
    }
    repeat_bytes((char *)block->bytes, different * row_bytes, patch->rows * row_bytes);
    return block;
}

static void copy_planes(const mf_step *step, const mf_patch *patch, size_t index, const void *from,
                        mf_block *block) {
    const mf_broadcast *plan = patch->plan;
    const int64_t dims[] = {(int64_t)patch->planes, (int64_t)plan->dims[1], (int64_t)patch->width};
    ptrdiff_t strides[MF_COUNT_OF(dims)];
    for (size_t axis = 0; axis < MF_COUNT_OF(dims); axis++)
        strides[2 - axis] = (ptrdiff_t)plan->strides[axis][index];
    mf_strided copy;
    mf_strided_dense(&copy, mf_dtype_size(step->in[index]->dtype), 3, dims, strides);
    mf_strided_run(&copy, step->kernels, from, block, MF_SOLO(NULL));
}

const void *mf_patch_input(const mf_step *step, const mf_patch *patch, size_t index,
                           mf_stretched *kept) {
    const mf_tensor *in = step->in[index];
    const mf_operand operand = mf_patch_operand(patch, index, in);
    if (lies_densely(patch, operand) && (patch->planes == 1 || patch->plan->strides[2][index] > 0))
        return operand.data;
    if (kept->source == operand.data && kept->rows == patch->rows && kept->width == patch->width)
        return &kept->block;
    kept->source = operand.data;
    kept->rows = patch->rows;
    kept->width = patch->width;
    if (patch->planes > 1) {
        copy_planes(step, patch, index, operand.data, &kept->block);
        return &kept->block;
    }
    if (operand.repeats && (operand.row_stride == 1 || patch->rows == 1) &&
        MF_TYPED(step->kernels, spread, mf_dtype_size(in->dtype), operand.data, kept, patch->rows,
                 patch->width))
        return &kept->block;
    return mf_patch_elements(patch, index, in, &kept->block);
}
