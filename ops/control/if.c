/* If: runs one of two subgraphs. */
#include "ops/control/flow.h"
#include "ops/registry.h"

static minfer_status drive(mf_driver *driver, const void *params) {
    (void)params;
    int64_t condition;
    MF_TRY(mf_read_single(driver->in[0], "the condition", MF_TYPE(BOOL), &condition));
    const size_t branch = condition ? 0 : 1;
    MF_TRY(mf_check_body(&driver->bodies[branch], 0, driver->out_count));
    MF_TRY(driver->run_body(driver, branch));
    for (size_t i = 0; i < driver->out_count; i++)
        MF_TRY(mf_give(driver, i, &driver->bodies[branch].out[i]));
    return MINFER_OK;
}

const mf_op mf_op_if = {
    .name = "If",
    .since = 1,
    .inputs = {1, 1},
    .outputs = {0, MF_VARIADIC},
    .flags = MF_OP_ANY_KIND,
    .drive = drive,
    .bodies = MF_CHOICES("then_branch", "else_branch"),
};
