/* Parses a sliding window's attributes and lays it over a tensor. */
#include "ops/engines/window.h"

#include "backends/output_size.h"

#include <string.h>

/* A list attribute that has a run of values, one for each axis, for each of its destinations. */
typedef struct axis_list {
    const char *name;
    int64_t least;
    size_t runs;
    int64_t *destinations[2];
} axis_list;

static minfer_status parse_list(mf_parser *parser, axis_list list, int *rank) {
    const mf_ints given = mf_attribute_ints(parser, list.name);
    if (given.count == 0)
        return MINFER_OK;
    const size_t axes = given.count / list.runs;
    MF_REQUIRE(given.count % list.runs == 0, "%s has %zu values, and needs two for each axis",
               list.name, given.count);
    MF_REQUIRE(*rank == 0 || axes == (size_t)*rank, "%s has %zu values for %d spatial axes",
               list.name, given.count, *rank);
    if (axes > MF_WINDOW_AXES)
        return MF_UNSUPPORTED("%zu spatial axes are over the limit of %d", axes, MF_WINDOW_AXES);
    *rank = (int)axes;
    for (size_t i = 0; i < given.count; i++) {
        const int64_t value = given.values[i];
        MF_REQUIRE(value >= list.least && value <= MF_WINDOW_LIMIT, "%s cannot hold %" PRId64,
                   list.name, value);
        list.destinations[i / axes][i % axes] = value;
    }
    return MINFER_OK;
}

minfer_status mf_parse_window_lists(mf_parser *parser, mf_window_attributes *attributes) {
    *attributes = MF_PLAIN_WINDOW;
    const axis_list lists[] = {
        {"kernel_shape", 1, 1, {attributes->kernel}},
        {"strides", 1, 1, {attributes->strides}},
        {"dilations", 1, 1, {attributes->dilations}},
        {"pads", 0, 2, {attributes->pads_begin, attributes->pads_end}},
    };
    for (size_t i = 0; i < MF_COUNT_OF(lists); i++)
        MF_TRY(parse_list(parser, lists[i], &attributes->rank));
    return MINFER_OK;
}

minfer_status mf_parse_window(mf_parser *parser, mf_window_attributes *attributes) {
    MF_TRY(mf_parse_window_lists(parser, attributes));

    /* Some exporters write an empty string for NOTSET, and some write pads beside auto_pad. */
    if (mf_attribute_string(parser, "auto_pad", "")[0] == '\0')
        return MINFER_OK;
    static const mf_auto_pad modes[] = {MF_PAD_EXPLICIT, MF_PAD_SAME_UPPER, MF_PAD_SAME_LOWER,
                                        MF_PAD_EXPLICIT};
    const int choice = mf_attribute_choice(
        parser, "auto_pad", MF_CHOICES("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"));
    attributes->auto_pad = modes[choice];
    if (choice != 0) {
        memset(attributes->pads_begin, 0, sizeof attributes->pads_begin);
        memset(attributes->pads_end, 0, sizeof attributes->pads_end);
    }
    return MINFER_OK;
}

bool mf_window_is_pointwise(const mf_window_attributes *attributes) {
    bool pointwise = true;
    for (int i = 0; i < MF_WINDOW_AXES; i++)
        pointwise &= attributes->kernel[i] <= 1 && attributes->strides[i] == 1 &&
                     attributes->pads_begin[i] == 0 && attributes->pads_end[i] == 0;
    return pointwise;
}

minfer_status mf_describe_window(const mf_window_attributes *attributes, const mf_tensor *input,
                                 bool channels_last, const int64_t *kernel, mf_window *window) {
    const int rank = input->rank - 2;
    MF_REQUIRE(rank >= 1, "the input has the shape %s, and needs a batch, channels and a size",
               mf_shape_text(input).text);
    if (rank > MF_WINDOW_AXES)
        return MF_UNSUPPORTED("%d spatial axes are over the limit of %d", rank, MF_WINDOW_AXES);
    MF_REQUIRE(attributes->rank == 0 || attributes->rank == rank,
               "the attributes are for %d spatial axes, but the input has %d", attributes->rank,
               rank);

    window->batch = (size_t)(window->dims.batch = input->dims[0]);
    window->dims.channels = input->dims[mf_stored_axis(channels_last, 1, input->rank)];
    window->channels = (size_t)window->dims.channels;
    window->rank = rank;
    for (int i = 0; i < MF_WINDOW_AXES - rank; i++)
        window->axes[i] = (mf_window_axis){1, 1, 1, 1, 1, 0, 0};
    size_t taps = 1;
    for (int i = 0; i < rank; i++) {
        const int64_t stated = attributes->kernel[i], size = kernel ? kernel[i] : stated;
        MF_REQUIRE(stated == 0 || stated == size,
                   "kernel_shape has %" PRId64 " where the weights have %" PRId64, stated, size);
        MF_REQUIRE(size >= 1, "the kernel has a size of %" PRId64, size);
        taps = mf_times(taps, size);
        const size_t last_tap = mf_times(size - 1, attributes->dilations[i]);
        MF_REQUIRE(taps <= MF_MAX_BYTES && last_tap <= MF_MAX_BYTES, "the kernel is too large");
        const int axis = MF_WINDOW_AXES - rank + i;
        window->dims.axes[axis] = input->dims[mf_stored_axis(channels_last, 2 + i, input->rank)];
        window->axes[axis] = (mf_window_axis){
            .input = (size_t)window->dims.axes[axis],
            .kernel = (size_t)size,
            .stride = (size_t)attributes->strides[i],
            .dilation = (size_t)attributes->dilations[i],
            .pad_begin = (size_t)attributes->pads_begin[i],
            .pad_end = (size_t)attributes->pads_end[i],
        };
    }
    return MINFER_OK;
}

static void pad_to_same(mf_window_axis *axis, mf_auto_pad mode) {
    axis->output = mf_divide_up(axis->input, axis->stride);
    const size_t covered =
        axis->output > 0 ? (axis->output - 1) * axis->stride + mf_window_extent(axis) : 0;
    const size_t total = covered > axis->input ? covered - axis->input : 0;
    axis->pad_begin = mode == MF_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad_begin;
}

/* For an input that is too short, the standard's formula has a negative quotient. ONNX Runtime and
 * ONNX's shape inference round it towards zero, which leaves one clipped window, or none. */
static minfer_status count_positions(mf_window_axis *axis, const mf_window_attributes *attributes) {
    const bool ceil_mode = attributes->ceil_mode;
    const size_t padded = axis->pad_begin + axis->input + axis->pad_end;
    const size_t extent = mf_window_extent(axis), overhang = ceil_mode ? axis->stride - 1 : 0;
    if (padded < extent && axis->input > 0) {
        const size_t strides_short = (extent - padded) / axis->stride;
        MF_REQUIRE(attributes->takes_short_input && strides_short <= 1,
                   "a window of %zu does not fit in a padded input of %zu", extent, padded);
        axis->output = 1 - strides_short;
        return MINFER_OK;
    }
    axis->output =
        mf_window_output_size(padded + overhang, axis->kernel, axis->dilation, axis->stride);
    /* Rounding up never adds a window that starts in the end padding. */
    if (ceil_mode && axis->output > 0 &&
        (axis->output - 1) * axis->stride >= axis->pad_begin + axis->input)
        axis->output--;
    return MINFER_OK;
}

/* A symbolic size is either kept, or becomes unknown. */
static void size_symbolically(const mf_window_axis *axis, mf_auto_pad mode, int64_t *dim) {
    const bool padded =
        mode != MF_PAD_EXPLICIT || axis->pad_begin + axis->pad_end + 1 == mf_window_extent(axis);
    if (!padded || axis->stride != 1)
        *dim = MF_UNKNOWN;
}

minfer_status mf_resolve_window(const mf_window_attributes *attributes, const mf_tensor *input,
                                bool channels_last, const int64_t *kernel, mf_window *window) {
    MF_TRY(mf_describe_window(attributes, input, channels_last, kernel, window));
    for (int i = MF_WINDOW_AXES - window->rank; i < MF_WINDOW_AXES; i++) {
        if (window->dims.axes[i] < 0)
            size_symbolically(&window->axes[i], attributes->auto_pad, &window->dims.axes[i]);
        else if (attributes->auto_pad == MF_PAD_EXPLICIT)
            MF_TRY(count_positions(&window->axes[i], attributes));
        else
            pad_to_same(&window->axes[i], attributes->auto_pad);
    }
    return MINFER_OK;
}

void mf_set_window_output(const mf_window *window, int64_t channels, bool channels_last,
                          mf_tensor *output) {
    const int rank = window->rank + 2;
    output->rank = rank;
    output->dims[0] = window->dims.batch;
    output->dims[mf_stored_axis(channels_last, 1, rank)] = channels;
    for (int i = 2, axis = MF_WINDOW_AXES - window->rank; i < rank; i++, axis++)
        output->dims[mf_stored_axis(channels_last, i, rank)] =
            window->dims.axes[axis] < 0 ? window->dims.axes[axis]
                                        : (int64_t)window->axes[axis].output;
}

mf_range mf_window_positions(const mf_window_axis *axis, size_t tap) {
    const size_t start = tap * axis->dilation, limit = axis->pad_begin + axis->input;
    const size_t end =
        start < limit ? mf_min(mf_divide_up(limit - start, axis->stride), axis->output) : 0;
    const size_t begin =
        start < axis->pad_begin ? mf_divide_up(axis->pad_begin - start, axis->stride) : 0;
    return (mf_range){mf_min(begin, end), end};
}

mf_range mf_window_interior(const mf_window_axis *axis) {
    const size_t fitting = mf_window_output_size(axis->pad_begin + axis->input, axis->kernel,
                                                 axis->dilation, axis->stride);
    const size_t end = mf_min(fitting, axis->output);
    return (mf_range){mf_min(mf_divide_up(axis->pad_begin, axis->stride), end), end};
}
