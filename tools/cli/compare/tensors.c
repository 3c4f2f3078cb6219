/* Compares the tensors inside two models, which are opened again to keep them as outputs. */
#include <stdlib.h>
#include <string.h>

#include "compare/compare.h"
#include "compare/pairing.h"

/* The most that one run's kept tensors should take. A model with more is opened and run several
 * times, for a part of them each. */
static const double bytes_per_run = 2e9;

static trace list_tensors(const minfer_model *model) {
    const size_t inputs = minfer_input_count(model), count = inputs + minfer_tensor_count(model);
    const trace listed = {allocate(count, sizeof(traced_tensor)), count};
    for (size_t i = 0; i < inputs; i++)
        listed.items[i].name = minfer_value_name(minfer_input_info(model, i));
    for (size_t i = 0; i < count - inputs; i++)
        listed.items[inputs + i] = (traced_tensor){.name = minfer_tensor_name(model, i),
                                                   .node = minfer_tensor_node(model, i),
                                                   .op = minfer_tensor_operator(model, i)};
    return listed;
}

/* As if the call had --keep for each. */
static bool open_keeping(const char *path, const arguments *call, trace kept, open_model *opened) {
    arguments more = *call;
    more.flags = allocate(call->flag_count + kept.count, sizeof(given_flag));
    for (size_t i = 0; i < call->flag_count; i++)
        more.flags[i] = call->flags[i];
    for (size_t i = 0; i < kept.count; i++)
        more.flags[more.flag_count++] = (given_flag){"keep", kept.items[i].name};
    const bool ok = model_open(path, &more, opened);
    free(more.flags);
    return ok;
}

static const minfer_value *output_named(const open_model *opened, const char *name) {
    for (size_t i = 0; i < minfer_output_count(opened->model); i++)
        if (strcmp(minfer_value_name(minfer_output_info(opened->model, i)), name) == 0)
            return minfer_output(opened->session, i);
    return NULL;
}

static bool sketch_part(model_pair *pair, const sample *read, int which, trace part) {
    open_model opened;
    bool ok = open_keeping(pair->sides[which].opened.path, pair->call, part, &opened) &&
              sample_run(pair, read, which, opened.session, NULL);
    for (traced_tensor *each = part.items; ok && each < part.items + part.count; each++) {
        const minfer_value *value = output_named(&opened, each->name);
        if (which == CHANGED || is_floating(minfer_value_dtype(value)))
            ok = sketch_make(value, &each->values);
    }
    model_close(&opened);
    return ok;
}

/* A tensor is seldom larger than all that was alive at one step of A's ordinary run. */
static bool sketch_all(model_pair *pair, const sample *read, int which, trace all) {
    const size_t largest = minfer_live_bytes(pair->sides[ORIGINAL].opened.session) + 1;
    const size_t per_run = (size_t)(bytes_per_run / (double)largest) + 1;
    for (size_t first = 0; first < all.count; first += per_run) {
        const size_t count = all.count - first < per_run ? all.count - first : per_run;
        if (!sketch_part(pair, read, which, (trace){all.items + first, count}))
            return false;
    }
    return true;
}

static void list_gaps(const trace *a, tensor_gaps *gaps) {
    gaps->items = allocate(a->count, sizeof *gaps->items);
    for (const traced_tensor *each = a->items; each < a->items + a->count; each++) {
        gaps->floats += each->values != NULL;
        if (each->partner)
            gaps->items[gaps->count++] = (tensor_gap){.name = each->name,
                                                      .counterpart = each->partner->name,
                                                      .node = each->node,
                                                      .op = each->op,
                                                      .paired_by = each->paired_by,
                                                      .error = each->error};
    }
}

bool compare_tensors(model_pair *pair, const sample *read, tensor_gaps *gaps) {
    trace traces[SIDES];
    bool ok = true;
    for (int which = 0; which < SIDES; which++) {
        traces[which] = list_tensors(pair->sides[which].opened.model);
        ok = ok && sketch_all(pair, read, which, traces[which]);
    }
    if (ok) {
        pair_tensors(&traces[ORIGINAL], &traces[CHANGED]);
        list_gaps(&traces[ORIGINAL], gaps);
    }
    for (const trace *each = traces; each < traces + SIDES; each++) {
        for (size_t i = 0; i < each->count; i++)
            free(each->items[i].values);
        free(each->items);
    }
    return ok || FAIL("cannot compare the tensors inside: %s", failure());
}
