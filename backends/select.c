/* Chooses the kernels for this CPU. */
#include "backends/kernels.h"

#include "backends/typed.h"
#include "core/os.h"

#include <string.h>

enum {
    /* The smallest L2 that a recent core has to itself, and the most of one that is worth filling.
     */
    LEAST_CACHE = 512 << 10,
    MOST_CACHE = 2 << 20,
};

typedef struct family {
    mf_isa lowest, highest;
    void (*install)(mf_isa ceiling, mf_kernels *kernels);
} family;

#if defined(__x86_64__)
static const family native = {MF_ISA_AVX2, MF_ISA_AMX, mf_install_x86};
#elif defined(__aarch64__)
static const family native = {MF_ISA_NEON, MF_ISA_NEON_BF16, mf_install_arm};
#elif defined(__wasm__)
static const family native = {MF_ISA_SIMD128, MF_ISA_SIMD128, mf_install_wasm};
#else
static const family native = {MF_ISA_GENERIC, MF_ISA_GENERIC, NULL};
#define MF_WITHOUT_TYPED_KERNELS 1
#endif

minfer_status mf_select_kernels(mf_isa ceiling, mf_kernels *kernels) {
    if (ceiling == MF_ISA_AUTO)
        ceiling = native.highest;
    if (ceiling != MF_ISA_GENERIC && (ceiling < native.lowest || ceiling > native.highest))
        return MF_MISUSE("isa '%s' belongs to another family of CPUs", mf_isa_name(ceiling));
    memset(kernels, 0, sizeof *kernels);
    kernels->cache_bytes = mf_min(mf_max(mf_os_l2_bytes(), LEAST_CACHE), MOST_CACHE);
    mf_install_generic(kernels);
    if (MF_HAS_DECODING)
        mf_install_generic_decoding(kernels);
    if (ceiling != MF_ISA_GENERIC)
        native.install(ceiling, kernels);
#ifndef MF_WITHOUT_TYPED_KERNELS
    if (kernels->isa != MF_ISA_GENERIC)
        kernels->typed = &mf_native_typed_kernels;
#endif
    return MINFER_OK;
}
