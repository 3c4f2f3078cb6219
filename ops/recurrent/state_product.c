/* For one sequence, a tile has so few sums that each multiplication waits for the one before. So
 * several panels are multiplied side by side. */
#include "ops/recurrent/state_product.h"

#include "backends/typed.h"

static bool joins_panels(const mf_gemm *gemm) {
    return gemm->m == 1 && gemm->kernels->typed && gemm->ukernel == &gemm->kernels->gemm.f32 &&
           gemm->ukernel->width == MF_ROW_PANEL_WIDTH;
}

void mf_multiply_state(const mf_gemm *gemm, const mf_gemm_operands *operands, mf_range rows,
                       const mf_worker *worker, bool backwards) {
    const size_t together = joins_panels(gemm) ? MF_ROW_PANELS : 1;
    const mf_range groups = mf_share(worker, mf_divide_up(gemm->panels, together));
    for (size_t i = groups.begin; i < groups.end; i++) {
        const size_t first = (backwards ? groups.begin + groups.end - 1 - i : i) * together;
        const size_t end = mf_min(first + together, gemm->panels),
                     column = first * MF_ROW_PANEL_WIDTH;
        /* The last panels may be fewer or narrower. */
        if (together > 1 &&
            mf_panel_columns(&gemm->b, end - 1).end == column + together * MF_ROW_PANEL_WIDTH) {
            const mf_epilogue epilogue = mf_epilogue_at(operands->epilogue, 0, column);
            gemm->kernels->typed->multiply_row(
                operands->a.data, (const float *)operands->b + column * gemm->depth, gemm->depth,
                epilogue.bias, epilogue.addend, (float *)operands->c + column);
            continue;
        }
        for (mf_gemm_task task = {.panel = first, .rows = rows}; task.panel < end; task.panel++)
            mf_gemm_compute(gemm, &task, operands, NULL);
    }
}
