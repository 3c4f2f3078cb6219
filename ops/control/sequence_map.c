/* SequenceMap: runs a subgraph on each item of a sequence. Further inputs are sequences of the same
 * length, or tensors that every run sees. */
#include "ops/control/flow.h"
#include "ops/engines/strided.h"
#include "ops/registry.h"

static minfer_status begin_sequence(mf_driver *driver, size_t index, size_t length) {
    mf_buffer *items = &driver->buffers[driver->in_count + index];
    MF_TRY(mf_buffer_reserve(items, length * sizeof(mf_tensor), 0));
    mf_copy_shape(driver->out[index],
                  &(mf_tensor){.kind = MINFER_SEQUENCE, .rank = 1, .items = items->data});
    return driver->reserve(driver, index, 0);
}

static minfer_status append(mf_driver *driver, size_t index, const mf_tensor *item) {
    MF_REQUIRE(item->kind == MINFER_TENSOR, "the subgraph's output %zu is not a tensor", index);
    MF_TRY(mf_check_result(driver, index, item));
    mf_tensor *out = driver->out[index], *items = driver->buffers[driver->in_count + index].data;
    const size_t kept = mf_bytes(out);
    items[out->dims[0]++] = *item;
    MF_TRY(driver->reserve(driver, index, kept));
    mf_copy_bytes(item->data, (char *)out->data + kept, mf_bytes(item), MF_SOLO(NULL));
    return MINFER_OK;
}

static minfer_status drive(mf_driver *driver, const void *params) {
    (void)params;
    mf_tensor *const *in = driver->in;
    mf_body *body = &driver->bodies[0];
    MF_TRY(mf_check_body(body, driver->in_count, driver->out_count));
    MF_TRY(mf_check_present(driver, 0));
    MF_REQUIRE(in[0]->kind == MINFER_SEQUENCE, "input 0 is not a sequence");
    const size_t length = (size_t)in[0]->dims[0];
    for (size_t i = 1; i < driver->in_count; i++)
        MF_REQUIRE(in[i]->kind != MINFER_SEQUENCE || (size_t)in[i]->dims[0] == length,
                   "the sequences have %zu and %" PRId64 " items", length, in[i]->dims[0]);
    for (size_t i = 0; i < driver->out_count; i++)
        if (driver->out[i])
            MF_TRY(begin_sequence(driver, i, length));
    for (size_t item = 0; item < length; item++) {
        for (size_t i = 0; i < driver->in_count; i++)
            body->in[i] = in[i]->kind == MINFER_SEQUENCE ? mf_item(in[i], item) : *in[i];
        MF_TRY(driver->run_body(driver, 0));
        for (size_t i = 0; i < driver->out_count; i++)
            if (driver->out[i])
                MF_TRY(append(driver, i, &body->out[i]));
    }
    return MINFER_OK;
}

const mf_op mf_op_sequence_map = {
    .name = "SequenceMap",
    .since = 17,
    .inputs = {1, MF_VARIADIC},
    .outputs = {0, MF_VARIADIC},
    .flags = MF_OP_ANY_KIND,
    .drive = drive,
    .bodies = MF_CHOICES("body"),
};
