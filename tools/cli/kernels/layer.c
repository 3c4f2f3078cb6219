/* A model of one layer as a workload. That is how convolutions are measured, and all that runs on a
 * device. */
#include <stdlib.h>
#include <string.h>

#include "layer_model.h"
#include "regions.h"

typedef struct layer {
    minfer_model *model;
    minfer_session *session;
} layer;

static minfer_status run(workload *work) {
    return minfer_run(((layer *)work->state)->session);
}

static double device_seconds(const workload *work) {
    const minfer_session *session = ((const layer *)work->state)->session;
    double seconds = 0;
    for (size_t i = 0; i < minfer_step_count(session); i++) {
        const minfer_step *step = minfer_step_at(session, i);
        seconds += is_transfer(step) ? 0 : minfer_step_seconds(step);
    }
    return seconds;
}

static void fetch(workload *work) {
    const minfer_value *output = minfer_output(((layer *)work->state)->session, 0);
    if (minfer_value_bytes(output) == work->result.count * sizeof(float))
        memcpy(work->result.data, minfer_value_data(output), minfer_value_bytes(output));
}

static void close_layer(void *state) {
    layer *opened = state;
    minfer_session_free(opened->session);
    minfer_close(opened->model);
    free(opened);
}

static bool set_options(const request *asked, const char *precision) {
    return succeeded(minfer_options_set(asked->options, "precision", precision)) &&
           (!asked->on_device ||
            (succeeded(minfer_options_set(asked->options, "profile", "1")) &&
             succeeded(minfer_options_set(asked->options, "optimize", "-device"))));
}

static bool bind(const layer *opened, size_t index, const operand *given) {
    const minfer_value *input = minfer_input_info(opened->model, index);
    return !input ||
           succeeded(minfer_bind(opened->session, minfer_value_name(input), MINFER_FLOAT32,
                                 minfer_value_dims(input), (size_t)minfer_value_rank(input),
                                 given->data, given->count * sizeof(float)));
}

bool layer_open(workload *work, encoding file) {
    const request *asked = &work->asked;
    const char *precision = asked->a_dtype == MINFER_BFLOAT16  ? "bf16"
                            : asked->a_dtype == MINFER_FLOAT16 ? "f16"
                                                               : "f32";
    layer *opened = work->state = allocate(1, sizeof *opened);
    work->run = run;
    work->own_seconds = asked->on_device ? device_seconds : NULL;
    work->fetch = fetch;
    work->close = close_layer;
    const bool ok =
        set_options(asked, precision) &&
        succeeded(minfer_open_memory(file.bytes, file.size, asked->options, &opened->model)) &&
        succeeded(minfer_session_new(opened->model, NULL, &opened->session));
    free(file.bytes);
    work->arithmetic = ok && strcmp(minfer_precision(opened->model), precision) == 0
                           ? asked->a_dtype
                           : MINFER_FLOAT32;
    return ok && bind(opened, 0, &work->a) && bind(opened, 1, &work->b);
}

bool matmul_layer_open(workload *work) {
    return matmul_prepare(work) && layer_open(work, matmul_model(&work->asked, &work->b));
}
