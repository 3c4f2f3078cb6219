/* TensorScatter: writes new steps into a cache, at a position for each item of the batch. */
#include "ops/engines/indices.h"
#include "ops/engines/lines.h"
#include "ops/registry.h"

#include <string.h>

enum {
    CACHE,
    UPDATE,
    POSITIONS
};

typedef struct scatter_params {
    int64_t axis;
    bool circular;
} scatter_params;

static minfer_status parse(mf_parser *parser, void *params) {
    *(scatter_params *)params = (scatter_params){
        mf_attribute_int(parser, "axis", -2),
        mf_attribute_choice(parser, "mode", MF_CHOICES("linear", "circular")) == 1};
    return MINFER_OK;
}

static minfer_status types(const mf_step *step) {
    MF_TRY(mf_check_same_type(step, UPDATE, CACHE));
    return mf_check_type(step, POSITIONS, MF_INDICES);
}

static minfer_status infer(mf_step *step) {
    const mf_tensor *cache = step->in[CACHE], *update = step->in[UPDATE];
    int *axis = step->plan;
    MF_TRY(mf_resolve_axis(step, ((const scatter_params *)step->params)->axis, cache->rank, axis));
    MF_REQUIRE(*axis > 0, "the axis cannot be the batch's");
    bool fits = update->rank == cache->rank;
    for (int i = 0; fits && i < cache->rank; i++)
        fits = i == *axis ? update->dims[i] <= cache->dims[i] : update->dims[i] == cache->dims[i];
    MF_REQUIRE(fits, "an update of the shape %s does not fit a cache of %s",
               mf_shape_text(update).text, mf_shape_text(cache).text);
    MF_REQUIRE(!step->in[POSITIONS] || mf_count(step->in[POSITIONS]) == (size_t)cache->dims[0],
               "there are %zu write indices for a batch of %" PRId64, mf_count(step->in[POSITIONS]),
               cache->dims[0]);
    step->out[0]->writable = cache->writable;
    return MINFER_OK;
}

static mf_update updates(const mf_step *step, size_t output) {
    (void)step, (void)output;
    return (mf_update){MF_OVERWRITES, CACHE};
}

static minfer_status run(const mf_step *step, mf_worker *worker) {
    const mf_tensor *cache = step->in[CACHE], *positions = step->in[POSITIONS];
    const bool circular = ((const scatter_params *)step->params)->circular;
    const int axis = *(const int *)step->plan;
    const mf_lines lines = mf_lines_along(cache, axis);
    const size_t bytes = lines.inner * mf_dtype_size(cache->dtype);
    const size_t steps = (size_t)step->in[UPDATE]->dims[axis];
    const mf_range mine = mf_share(worker, lines.outer);
    for (size_t line = mine.begin; line < mine.end; line++) {
        const int64_t position =
            positions ? mf_index_at(positions, line / mf_span(cache, 1, axis)) : 0;
        MF_REQUIRE(position >= 0 && (circular || (uint64_t)position <= lines.count - steps),
                   "cannot write %zu steps at %" PRId64 " in a cache of %zu", steps, position,
                   lines.count);
        char *out = (char *)step->out[0]->data + line * lines.count * bytes;
        const char *before = (const char *)cache->data + line * lines.count * bytes;
        if (out != before)
            memcpy(out, before, lines.count * bytes);
        if (steps == 0)
            continue;
        const char *update = (const char *)step->in[UPDATE]->data + line * steps * bytes;
        const size_t first = (size_t)((uint64_t)position % lines.count);
        const size_t before_end = mf_min(steps, lines.count - first);
        memcpy(out + first * bytes, update, before_end * bytes);
        memcpy(out, update + before_end * bytes, (steps - before_end) * bytes);
    }
    return MINFER_OK;
}

const mf_op mf_op_tensor_scatter = {
    .name = "TensorScatter",
    .since = 24,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .flags = MF_OP_KEEPS_SHAPE,
    .params_size = sizeof(scatter_params),
    .plan_size = sizeof(int),
    .parse = parse,
    .types = types,
    .infer = infer,
    .run = run,
    .updates = updates,
};
