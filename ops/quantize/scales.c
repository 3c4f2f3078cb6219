/* Checks the shapes of scales and zero points, and cuts a tensor into runs by them. */
#include "ops/quantize/scales.h"

#include <string.h>

static minfer_dtype optional_dtype(mf_parser *parser, const char *name) {
    return mf_attribute_int(parser, name, 0) == 0
               ? MINFER_UNDEFINED
               : mf_attribute_dtype(parser, name, MINFER_UNDEFINED);
}

minfer_status mf_parse_scales(mf_parser *parser, void *params) {
    mf_scale_params *scales = params;
    *scales = (mf_scale_params){
        .axis = mf_attribute_int(parser, "axis", 1),
        .block_size = mf_attribute_int(parser, "block_size", 0),
        .output = optional_dtype(parser, "output_dtype"),
        .precision = optional_dtype(parser, "precision"),
        .rules.overflows = !mf_attribute_flag(parser, "saturate", true),
    };
    MF_REQUIRE(scales->block_size >= 0, "block_size is negative");
    if (scales->block_size > 0)
        parser->operation->layout = MF_LAYOUT_FIXED;
    return MINFER_OK;
}

minfer_status mf_infer_scales(mf_step *step) {
    const mf_scale_params *params = step->params;
    const mf_tensor *in = step->in[0], *scale = step->in[1], *zero = step->in[2];
    mf_scale_layout *layout = step->plan;
    MF_REQUIRE(!zero || mf_count(zero) == mf_count(scale),
               "the scale has the shape %s, but the zero point %s", mf_shape_text(scale).text,
               mf_shape_text(zero).text);

    if (mf_count(scale) == 1) {
        layout->lines = (mf_lines){1, 1, mf_count(in)};
        return MINFER_OK;
    }
    int axis;
    MF_TRY(mf_resolve_axis(step, in->rank == 1 && params->axis == 1 ? 0 : params->axis, in->rank,
                           &axis));
    *layout = (mf_scale_layout){mf_lines_along(in, axis), mf_narrow(params->block_size)};
    mf_tensor wanted = {.kind = scale->kind, .rank = 1, .dims = {in->dims[axis]}};
    if (layout->block_size > 0) {
        mf_copy_shape(&wanted, in);
        wanted.dims[axis] = (int64_t)mf_divide_up(layout->lines.count, layout->block_size);
    }
    MF_REQUIRE(mf_same_shape(scale, &wanted), "the scale has the shape %s, and should have %s",
               mf_shape_text(scale).text, mf_shape_text(&wanted).text);
    return MINFER_OK;
}

/* Gives the length of the run from `at`, the index of its first scale, and whether more follow. */
static size_t locate(const mf_scale_layout *layout, size_t at, size_t *first, bool *each) {
    const mf_lines lines = layout->lines;
    const size_t block = layout->block_size, row = at / lines.inner, column = at % lines.inner;
    const size_t index = row % lines.count;
    *each = (block > 0) == (lines.inner > 1);
    *first = index;
    if (block > 0)
        *first =
            (row / lines.count * mf_divide_up(lines.count, block) + index / block) * lines.inner +
            column;
    if (lines.inner > 1)
        return lines.inner - column;
    return mf_min(lines.count - index, block > 0 ? block - index % block : SIZE_MAX);
}

static const float *as_floats(const mf_step *step, const mf_tensor *tensor, size_t first,
                              size_t count, float *buffer) {
    if (!tensor)
        return memset(buffer, 0, count * sizeof *buffer);
    if (tensor->dtype == MINFER_FLOAT32)
        return mf_element(tensor, first);
    mf_cast(step->kernels, tensor->dtype, mf_element(tensor, first), MINFER_FLOAT32, buffer, count);
    return buffer;
}

enum {
    /* Shorter runs take less time than finding them does. */
    SHORT_RUN = 32
};

/* Gives each of `count` elements its own value, from `position` in the period of the scales on. */
static void spread(const mf_step *step, const mf_tensor *tensor, size_t position, size_t count,
                   float *out) {
    const mf_lines lines = ((const mf_scale_layout *)step->plan)->lines;
    float buffer[MF_BLOCK];
    for (size_t done = 0; done < count; position = 0) {
        const size_t first = position / lines.inner, skipped = position % lines.inner;
        const size_t end = mf_min(count, done + lines.count * lines.inner - position);
        const float *value =
            as_floats(step, tensor, first, mf_divide_up(end - done + skipped, lines.inner), buffer);
        for (size_t column = skipped; done < end; done++) {
            out[done] = *value;
            column = column + 1 == lines.inner ? 0 : column + 1;
            value += column == 0;
        }
    }
}

/* Joins many short runs. If the scales repeat within a block, it takes whole periods, so that the
 * next run can use the same arrays. */
static void join_runs(const mf_step *step, size_t available, mf_scaled_run *run) {
    const mf_lines lines = ((const mf_scale_layout *)step->plan)->lines;
    const size_t period = lines.count * lines.inner, position = run->at % period;
    run->count = mf_min(available, period <= MF_BLOCK ? MF_BLOCK / period * period : MF_BLOCK);
    run->by = (mf_byte_scale){run->scales, run->zeros, .each = true};
    if (run->spread_for == position + 1)
        return;
    run->spread_for = position + 1;
    spread(step, step->in[1], position, run->count, run->scales);
    spread(step, step->in[2], position, run->count, run->zeros);
}

bool mf_next_scaled_run(const mf_step *step, mf_range *rest, mf_scaled_run *run) {
    const mf_scale_layout *layout = step->plan;
    const mf_lines lines = layout->lines;
    if (rest->begin >= rest->end || lines.inner == 0)
        return false;
    run->at = rest->begin;
    if (layout->block_size == 0 && lines.count > 1 &&
        (lines.inner > 1 ? lines.inner : lines.count) < SHORT_RUN) {
        join_runs(step, rest->end - rest->begin, run);
        rest->begin += run->count;
        return true;
    }
    size_t first;
    const size_t length = locate(layout, rest->begin, &first, &run->by.each);
    run->count =
        mf_min(mf_min(length, rest->end - rest->begin), run->by.each ? MF_BLOCK : run->most);
    rest->begin += run->count;
    const size_t scales = run->by.each ? run->count : 1;
    run->by.scale = as_floats(step, step->in[1], first, scales, run->scales);
    run->by.zero = as_floats(step, step->in[2], first, scales, run->zeros);
    return true;
}
