/* Scan: runs a subgraph over the slices of some tensors, carrying states along.
 *
 *     node  (states..., scanned...) -> (states..., stacked...)
 *
 * In opset 8 every tensor has a batch axis in front, the lanes of the batch are scanned one by one,
 * and an optional first input gives each lane's length. Later opsets are the case of one lane. */
#include "ops/control/flow.h"
#include "ops/registry.h"

#include <string.h>

typedef struct scan_params {
    bool batched;
    size_t first, states, scanned; /* `first` is where the states start among the inputs */
    mf_ints in_axes, out_axes, in_backwards, out_backwards;
} scan_params;

typedef struct scan {
    mf_driver *driver;
    const scan_params *params;
    int64_t lanes, length;
    bool has_stacks; /* the stacked outputs have their shapes and memory */
} scan;

static minfer_status read_list(mf_parser *parser, const char *name, size_t count, mf_ints *list) {
    *list = mf_attribute_ints(parser, name);
    MF_REQUIRE(list->count == 0 || list->count == count, "%s has %zu values, and should have %zu",
               name, list->count, count);
    return MINFER_OK;
}

static minfer_status parse(mf_parser *parser, void *params) {
    scan_params *p = params;
    p->batched = parser->opset < 9;
    p->first = p->batched ? 1 : 0;
    const size_t listed = mf_max(parser->in_count, p->first) - p->first;
    const int64_t scanned = mf_attribute_int(parser, "num_scan_inputs", 0);
    MF_REQUIRE(scanned > 0 && (uint64_t)scanned <= listed,
               "num_scan_inputs is %" PRId64 ", and should be from 1 to %zu", scanned, listed);
    p->scanned = (size_t)scanned;
    p->states = listed - p->scanned;
    MF_REQUIRE(parser->out_count >= p->states, "there are %zu outputs for %zu states",
               parser->out_count, p->states);
    if (p->batched)
        return read_list(parser, "directions", p->scanned, &p->in_backwards);
    const size_t stacked = parser->out_count - p->states;
    MF_TRY(read_list(parser, "scan_input_axes", p->scanned, &p->in_axes));
    MF_TRY(read_list(parser, "scan_input_directions", p->scanned, &p->in_backwards));
    MF_TRY(read_list(parser, "scan_output_axes", stacked, &p->out_axes));
    return read_list(parser, "scan_output_directions", stacked, &p->out_backwards);
}

static int64_t entry(mf_ints list, size_t index) {
    return list.count > 0 ? list.values[index] : 0;
}

static int axis_in(const mf_tensor *tensor, mf_ints axes, size_t index) {
    const int64_t axis = entry(axes, index);
    return (int)(axis < 0 ? axis + tensor->rank : axis);
}

static size_t position(mf_ints backwards, size_t index, int64_t step, int64_t length) {
    return (size_t)(entry(backwards, index) ? length - 1 - step : step);
}

static mf_tensor lane_of(const scan *s, const mf_tensor *tensor, size_t lane) {
    return s->params->batched ? mf_slice_of(tensor, 0, lane) : *tensor;
}

/* Checks that the inputs agree on the number of lanes and on their length. */
static minfer_status measure(scan *s) {
    const scan_params *p = s->params;
    mf_tensor *const *in = s->driver->in + p->first;
    for (size_t i = 0; i < p->states + p->scanned; i++) {
        MF_REQUIRE(in[i]->kind == MINFER_TENSOR, "input %zu is not a tensor", p->first + i);
        s->lanes = p->batched ? in[0]->dims[0] : 1;
        MF_REQUIRE(!p->batched || (in[i]->rank > 0 && in[i]->dims[0] == s->lanes),
                   "input %zu, of shape %s, does not fit the batch", p->first + i,
                   mf_shape_text(in[i]).text);
    }
    for (size_t i = 0; i < p->scanned; i++) {
        const mf_tensor lane = lane_of(s, in[p->states + i], 0);
        const int64_t axis = entry(p->in_axes, i);
        MF_REQUIRE(axis >= -lane.rank && axis < lane.rank,
                   "axis %" PRId64 " is out of range for rank %d", axis, lane.rank);
        const int64_t length = lane.dims[axis_in(&lane, p->in_axes, i)];
        MF_REQUIRE(i == 0 || length == s->length,
                   "the scanned lengths %" PRId64 " and %" PRId64 " differ", s->length, length);
        s->length = length;
    }
    return MINFER_OK;
}

static minfer_status lane_length(const scan *s, size_t lane, int64_t *length) {
    const mf_tensor *lengths = s->params->batched ? s->driver->in[0] : NULL;
    *length = s->length;
    if (!lengths)
        return MINFER_OK;
    MF_REQUIRE(lengths->kind == MINFER_TENSOR && mf_count(lengths) == (size_t)s->lanes,
               "there are %zu lengths for a batch of %" PRId64, mf_count(lengths), s->lanes);
    if (!lengths->placeholder)
        *length = mf_read_int(lengths, lane);
    MF_REQUIRE(*length >= 0 && *length <= s->length,
               "the length %" PRId64 " is not from 0 to %" PRId64, *length, s->length);
    return MINFER_OK;
}

/* Gives an output the shape of a lane for each lane. What shorter lanes leave out is zero. */
static minfer_status open_output(const scan *s, size_t index, const mf_tensor *lane) {
    mf_tensor *out = s->driver->out[index];
    mf_copy_shape(out, lane);
    if (s->params->batched)
        MF_TRY(mf_add_axis(out, 0, s->lanes));
    MF_TRY(s->driver->reserve(s->driver, index, 0));
    if (s->params->batched && mf_bytes(out) > 0 && !out->placeholder)
        memset(out->data, 0, mf_bytes(out));
    return MINFER_OK;
}

/* Lanes write their last states into the output. With no steps to take, it is the first states. */
static minfer_status open_states(const scan *s, size_t index) {
    const mf_tensor *first = s->driver->in[s->params->first + index];
    if (s->length == 0 || !s->driver->out[index])
        return mf_give(s->driver, index, first);
    MF_TRY(mf_check_result(s->driver, index, first));
    const mf_tensor lane = lane_of(s, first, 0);
    return open_output(s, index, &lane);
}

static minfer_status open_stacks(scan *s, const mf_tensor *results) {
    const scan_params *p = s->params;
    for (size_t i = p->states; !s->has_stacks && i < s->driver->out_count; i++) {
        if (!s->driver->out[i])
            continue;
        mf_tensor lane = results[i];
        MF_TRY(mf_add_axis(&lane, entry(p->out_axes, i - p->states), s->length));
        MF_TRY(open_output(s, i, &lane));
    }
    s->has_stacks = true;
    return MINFER_OK;
}

static minfer_status run_step(scan *s, size_t lane, int64_t step, int64_t length) {
    const scan_params *p = s->params;
    mf_driver *driver = s->driver;
    mf_body *body = &driver->bodies[0];
    for (size_t i = 0; i < p->scanned; i++) {
        const size_t index = p->first + p->states + i;
        const mf_tensor whole = lane_of(s, driver->in[index], lane);
        MF_TRY(mf_get_slice(driver, &whole, axis_in(&whole, p->in_axes, i),
                            position(p->in_backwards, i, step, length), &driver->buffers[index],
                            &body->in[p->states + i]));
    }
    MF_TRY(driver->run_body(driver, 0));
    MF_TRY(open_stacks(s, body->out));
    for (size_t index = p->states, i = 0; index < driver->out_count; index++, i++) {
        if (!driver->out[index])
            continue;
        const mf_tensor whole = lane_of(s, driver->out[index], lane);
        MF_TRY(mf_check_result(driver, index, &body->out[index]));
        MF_TRY(mf_put_slice(driver, &whole, axis_in(&whole, p->out_axes, i),
                            position(p->out_backwards, i, step, length), &body->out[index]));
    }
    return mf_carry(body, 0, 0, p->states);
}

static minfer_status run_lane(scan *s, size_t lane) {
    const scan_params *p = s->params;
    mf_driver *driver = s->driver;
    mf_tensor *states = driver->bodies[0].in;
    int64_t length;
    MF_TRY(lane_length(s, lane, &length));
    for (size_t i = 0; i < p->states; i++)
        states[i] = lane_of(s, driver->in[p->first + i], lane);
    for (int64_t step = 0; step < length; step++)
        MF_TRY(run_step(s, lane, step, length));
    for (size_t i = 0; i < p->states; i++) {
        if (!p->batched)
            MF_TRY(mf_give(driver, i, &states[i]));
        else if (driver->out[i])
            MF_TRY(mf_put_slice(driver, driver->out[i], 0, lane, &states[i]));
    }
    return MINFER_OK;
}

static minfer_status drive(mf_driver *driver, const void *params) {
    const scan_params *p = params;
    scan s = {.driver = driver, .params = p};
    MF_TRY(mf_check_body(&driver->bodies[0], p->states + p->scanned, driver->out_count));
    MF_TRY(mf_check_present(driver, p->first));
    MF_TRY(measure(&s));
    driver->bodies[0].rewritten = (mf_range){p->states, p->states + p->scanned};
    for (size_t i = 0; p->batched && i < p->states; i++)
        MF_TRY(open_states(&s, i));
    for (size_t lane = 0; lane < (size_t)s.lanes && (s.length > 0 || !p->batched); lane++)
        MF_TRY(run_lane(&s, lane));
    return open_stacks(&s, driver->bodies[0].declared + driver->bodies[0].in_count);
}

const mf_op mf_op_scan = {
    .name = "Scan",
    .since = 8,
    .inputs = {0, MF_VARIADIC},
    .outputs = {0, MF_VARIADIC},
    .flags = MF_OP_ANY_KIND,
    .params_size = sizeof(scan_params),
    .parse = parse,
    .drive = drive,
    .bodies = MF_CHOICES("body"),
};
