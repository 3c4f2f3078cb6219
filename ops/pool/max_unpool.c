/* MaxUnpool: puts each value back where MaxPool's indices say, among zeros. */
#include "ops/engines/window.h"
#include "ops/registry.h"

#include <string.h>

enum {
    MOST_AXES =
        MF_MAX_RANK - 2 /* spatial ones; having no kernel, it is not held to MF_WINDOW_AXES */
};

/* Each axis's `output` is the smallest size that pools to its `input`. */
typedef struct unpool_window {
    int rank;
    mf_window_axis axes[MOST_AXES];
} unpool_window;

static minfer_status read_entry(mf_ints list, size_t index, int64_t least, size_t *entry) {
    const int64_t value = list.count > 0 ? list.values[index] : least;
    MF_REQUIRE(value >= least && value <= MF_WINDOW_LIMIT,
               "kernel_shape, strides or pads cannot hold %" PRId64, value);
    *entry = (size_t)value;
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *params) {
    unpool_window *window = params;
    const mf_ints kernel = mf_attribute_ints(parser, "kernel_shape");
    const mf_ints strides = mf_attribute_ints(parser, "strides"),
                  pads = mf_attribute_ints(parser, "pads");
    const size_t rank = kernel.count;
    MF_REQUIRE(rank > 0, "the attribute 'kernel_shape' is missing");
    MF_TRY(mf_check_result_rank(rank + 2));
    MF_REQUIRE((strides.count == 0 || strides.count == rank) &&
                   (pads.count == 0 || pads.count == 2 * rank),
               "strides and pads do not fit %zu spatial axes", rank);
    window->rank = (int)rank;
    for (size_t i = 0; i < rank; i++) {
        mf_window_axis *axis = &window->axes[i];
        MF_TRY(read_entry(kernel, i, 1, &axis->kernel));
        MF_TRY(read_entry(strides, i, 1, &axis->stride));
        MF_TRY(read_entry(pads, i, 0, &axis->pad_begin));
        MF_TRY(read_entry(pads, rank + i, 0, &axis->pad_end));
    }
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_type(step, 1, MF_TYPE(INT64)));
    return mf_check_type(step, 2, MF_INDICES);
}

static minfer_status take_output_shape(mf_step *step) {
    mf_tensor *out = step->out[0];
    mf_int_list shape;
    MF_TRY(mf_read_list(step, 2, (mf_ints){0}, &shape));
    MF_REQUIRE(shape.count == (size_t)out->rank, "output_shape has %zu values for rank %d",
               shape.count, out->rank);
    MF_REQUIRE(shape.values[0] == out->dims[0] && shape.values[1] == out->dims[1],
               "output_shape cannot change the batch or the channels");
    memcpy(out->dims, shape.values, shape.count * sizeof *out->dims);
    return MINFER_OK;
}

static minfer_status infer(mf_step *step) {
    MF_REQUIRE(mf_same_shape(step->in[0], step->in[1]), "the values are %s, but the indices %s",
               mf_shape_text(step->in[0]).text, mf_shape_text(step->in[1]).text);
    unpool_window *window = step->plan;
    *window = *(const unpool_window *)step->params;
    MF_TRY(mf_check_rank(step, 0, window->rank + 2, window->rank + 2));
    mf_copy_shape(step->out[0], step->in[0]);
    for (int i = 0; i < window->rank; i++) {
        mf_window_axis *axis = &window->axes[i];
        axis->input = (size_t)step->in[0]->dims[2 + i];
        MF_REQUIRE(axis->input > 0, "the input has an empty spatial axis");
        const uint64_t covered = mf_wide_times(axis->input - 1, axis->stride) + axis->kernel;
        MF_REQUIRE(covered > axis->pad_begin + axis->pad_end, "the pads leave no output");
        axis->output = mf_narrow(covered - axis->pad_begin - axis->pad_end);
        step->out[0]->dims[2 + i] = (int64_t)axis->output;
    }
    return step->in[2] ? take_output_shape(step) : MINFER_OK;
}

/* The spatial sizes in which indices count. */
typedef struct extents {
    int rank;
    size_t sizes[MOST_AXES];
} extents;

static bool lie_in_their_windows(const mf_step *step, const extents *space) {
    const unpool_window *window = step->plan;
    const int64_t *indices = step->in[1]->data;
    const size_t count = mf_count(step->in[1]);
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)indices[i], position = i;
        for (int a = space->rank - 1; a >= 0; a--) {
            const mf_window_axis *axis = &window->axes[a];
            const size_t start = position % axis->input * axis->stride;
            if (index % space->sizes[a] + axis->pad_begin - start >= axis->kernel)
                return false;
            index /= space->sizes[a];
            position /= axis->input;
        }
        if (index != position)
            return false;
    }
    return true;
}

/* With an output_shape, a MaxPool's indices count in that shape, and ONNX Runtime reads them so.
 * The standard's reference counts them in the smallest shape instead, and pads the result. That
 * reading is taken when it alone puts each index under the window that it came from. */
static bool count_in_smallest_shape(const mf_step *step, const extents *smallest,
                                    const extents *actual) {
    bool larger = false;
    for (int a = 0; a < actual->rank; a++) {
        if (actual->sizes[a] < smallest->sizes[a])
            return false;
        larger |= actual->sizes[a] > smallest->sizes[a];
    }
    return larger && lie_in_their_windows(step, smallest) && !lie_in_their_windows(step, actual);
}

static size_t recount(size_t index, const extents *from, const extents *to) {
    size_t result = 0, stride = 1;
    for (int a = from->rank - 1; a >= 0; a--) {
        result += index % from->sizes[a] * stride;
        index /= from->sizes[a];
        stride *= to->sizes[a];
    }
    return result + index * stride;
}

/* Places 4-byte values, up to the first index that is not under `limit`. Gives their count. */
static size_t place_words(const char *in, const int64_t *indices, size_t count, size_t limit,
                          mf_range mine, char *out) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t index = (uint64_t)indices[i];
        if (index - mine.begin < mine.end - mine.begin)
            memcpy(out + (size_t)index * sizeof(float), in + i * sizeof(float), sizeof(float));
        else if (index >= limit)
            return i;
    }
    return count;
}

/* Each worker reads every index and writes its own part, so the last of equal indices wins. */
static minfer_status run(const mf_step *step, mf_worker *worker) {
    const unpool_window *window = step->plan;
    const mf_tensor *result = step->out[0];
    extents smallest = {window->rank}, actual = {window->rank};
    for (int a = 0; a < window->rank; a++) {
        smallest.sizes[a] = window->axes[a].output;
        actual.sizes[a] = (size_t)result->dims[2 + a];
    }
    const bool recounts = count_in_smallest_shape(step, &smallest, &actual);

    const size_t size = mf_dtype_size(result->dtype);
    const size_t count = mf_count(step->in[0]), limit = mf_count(result);
    const int64_t *indices = step->in[1]->data;
    const char *in = step->in[0]->data;
    char *out = result->data;
    const mf_range mine = mf_share(worker, limit);
    memset(out + mine.begin * size, 0, (mine.end - mine.begin) * size);
    size_t i =
        size == sizeof(float) && !recounts ? place_words(in, indices, count, limit, mine, out) : 0;
    for (; i < count; i++) {
        size_t index = mf_narrow(indices[i]);
        MF_REQUIRE(index < limit, "index %" PRId64 " is outside an output of %zu elements",
                   indices[i], limit);
        if (recounts)
            index = recount(index, &smallest, &actual);
        if (index >= mine.begin && index < mine.end)
            memcpy(out + index * size, in + i * size, size);
    }
    return MINFER_OK;
}

const mf_op mf_op_max_unpool = {
    .name = "MaxUnpool",
    .since = 9,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_RANK,
    .shape_inputs = MF_INPUT(2),
    .accepts = MF_FLOATS,
    .params_size = sizeof(unpool_window),
    .plan_size = sizeof(unpool_window),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
};
