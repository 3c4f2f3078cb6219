/* oneDNN's matmul primitive, made outside the timing. The threads come from OMP_NUM_THREADS. */
#include <stdlib.h>

#include <dnnl.h>

#include "engine.h"

const char *engine_version(void) {
    static char text[32];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d", version->major, version->minor, version->patch);
    return text;
}

enum {
    ARGUMENTS = 4
};

typedef struct product {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[ARGUMENTS];
} product;

/* A failure leaves NaN in the result, which the check finds. */
static minfer_status run(workload *work) {
    product *state = work->state;
    dnnl_primitive_execute(state->primitive, state->stream, ARGUMENTS, state->arguments);
    return MINFER_OK;
}

static void close_product(void *opened) {
    product *state = opened;
    for (size_t i = 0; i < ARGUMENTS; i++)
        dnnl_memory_destroy(state->arguments[i].memory);
    dnnl_primitive_destroy(state->primitive);
    dnnl_stream_destroy(state->stream);
    dnnl_engine_destroy(state->engine);
    free(state);
}

static dnnl_memory_desc_t describe(size_t batch, size_t rows, size_t columns, bool transposed) {
    dnnl_memory_desc_t made = NULL;
    dnnl_dims_t dims = {(dnnl_dim_t)batch, (dnnl_dim_t)rows, (dnnl_dim_t)columns};
    dnnl_memory_desc_create_with_tag(&made, 3, dims, dnnl_f32, transposed ? dnnl_acb : dnnl_abc);
    return made;
}

static bool bind(product *state, const workload *work, const_dnnl_primitive_desc_t chosen) {
    const int names[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    void *data[] = {work->a.data, work->b.data, work->result.data, DNNL_MEMORY_ALLOCATE};
    for (size_t i = 0; i < ARGUMENTS; i++) {
        state->arguments[i].arg = names[i];
        if (dnnl_memory_create(
                &state->arguments[i].memory,
                dnnl_primitive_desc_query_md(chosen, dnnl_query_exec_arg_md, names[i]),
                state->engine, data[i]))
            return false;
    }
    return true;
}

bool engine_open(workload *work, int threads) {
    (void)threads;
    const size_t *sizes = work->asked.shape.sizes;
    bool transposed = work->asked.transposed_a;
    if (!matmul_prepare(work))
        return false;
    product *state = work->state = allocate(1, sizeof *state);
    work->run = run;
    work->close = close_product;
    dnnl_memory_desc_t a = describe(sizes[0], sizes[1], sizes[2], transposed),
                       b = describe(sizes[0], sizes[2], sizes[3], transposed),
                       c = describe(sizes[0], sizes[1], sizes[3], false);
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_primitive_desc_t chosen = NULL;
    bool ok =
        !dnnl_engine_create(&state->engine, dnnl_cpu, 0) &&
        !dnnl_stream_create(&state->stream, state->engine, dnnl_stream_default_flags) &&
        !dnnl_primitive_attr_create(&attributes) &&
        !dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user) &&
        !dnnl_matmul_primitive_desc_create(&chosen, state->engine, a, b, NULL, c, attributes) &&
        !dnnl_primitive_create(&state->primitive, chosen) && bind(state, work, chosen);
    dnnl_primitive_desc_destroy(chosen);
    dnnl_primitive_attr_destroy(attributes);
    dnnl_memory_desc_destroy(a);
    dnnl_memory_desc_destroy(b);
    dnnl_memory_desc_destroy(c);
    return ok || FAIL("oneDNN cannot make this product");
}
