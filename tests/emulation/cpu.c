/* The CPUs that can be emulated, and AMX on its model in place of cpu_x86/amx.c. */
#include "tests/emulation/cpu.h"

#include "backends/cpu_x86/x86.h"
#include "tests/emulation/amx_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AVX512 " avx2 fma bmi avx512f avx512bw avx512dq avx512vl "

/* The first is the default. */
static const struct {
    const char *name, *features;
} cpus[] = {
    {"zen4", AVX512 "avx512vnni avx512bf16 amd amdfam19h "},
    {"skylake", AVX512 "intel "},
    {"cooperlake", AVX512 "avx512vnni avx512bf16 intel "},
    {"sapphirerapids", AVX512 "avx512vnni avx512bf16 avxvnni amx intel "},
    {"alderlake", " avx2 fma bmi avxvnni intel "},
};

bool emulated_cpu_has(const char *name) {
    const char *chosen = getenv("MINFER_EMULATE");
    char word[32];
    snprintf(word, sizeof word, " %s ", name);
    for (size_t i = 0; i < MF_COUNT_OF(cpus); i++)
        if (!chosen || strcmp(chosen, cpus[i].name) == 0)
            return strstr(cpus[i].features, word) != NULL;
    fputs("MINFER_EMULATE must be zen4, skylake, cooperlake, sapphirerapids or alderlake\n",
          stderr);
    abort();
}

static void release_or_fault(void) {
    const char *fault = amx_model_take_fault();
    if (fault) {
        fprintf(stderr, "AMX would fault: %s\n", fault);
        abort();
    }
    amx_model_release();
}

void mf_install_amx(mf_kernels *kernels) {
    if (!emulated_cpu_has("amx"))
        return;
    install_modelled_amx(kernels, NULL);
    for (mf_gemm_type type = 0; type < MF_GEMM_TYPES; type++)
        if (kernels->gemm.low_precision[type].leave)
            kernels->gemm.low_precision[type].leave = release_or_fault;
}
