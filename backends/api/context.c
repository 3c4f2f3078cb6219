/* From options to kernels and a thread count. */
#include "backends/api/context.h"

#include "minfer_kernels.h"

static minfer_status resolve(mf_settings settings, mf_kernel_context *context) {
    context->threads = settings.threads ? settings.threads : mf_default_threads();
    context->pool = settings.pool;
    MF_TRY(mf_select_kernels(settings.isa, &context->kernels));
    /* Sums in f16 lose digits that an f16 result has room for, so they must be asked for. */
    if (settings.precision != MF_PRECISION_F16)
        context->kernels.gemm.low_precision[MF_GEMM_F16] = (mf_ukernel){0};
    return MINFER_OK;
}

minfer_status mf_open_kernel_context(const minfer_options *options, mf_kernel_context *context) {
    const mf_settings settings = mf_settings_of(options);
    if (settings.opencl)
        return MF_UNSUPPORTED("single kernels work on the host's memory; a device runs models");
    return resolve(settings, context);
}

minfer_status minfer_resolve_options(const minfer_options *options, const char **isa,
                                     size_t *threads) {
    if (!isa || !threads)
        return MF_MISUSE("minfer_resolve_options needs places for the results");
    mf_kernel_context context;
    MF_TRY(resolve(mf_settings_of(options), &context));
    *isa = mf_isa_name(context.kernels.isa);
    *threads = context.threads;
    return MINFER_OK;
}
