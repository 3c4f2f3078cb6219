/* Which kernels are chosen. Under an emulated CPU, MINFER_EXPECT_LEVELS names the levels that it
 * must get, as in "generic neon fp16". */
#include "backends/precision.h"
#include "tests/emulation/amx_model.h"
#include "tests/support/test.h"

#include <stdlib.h>

TEST(the_levels_are_those_of_the_cpu) {
    const char *expected = getenv("MINFER_EXPECT_LEVELS");
    if (!expected) {
        skip_test("needs an emulated CPU: `tools/test old-x86 arm` runs it");
        return;
    }
    const char *levels = "";
    for (size_t i = 0; every_level(i); i++)
        levels = text("%s%s%s", levels, i > 0 ? " " : "", mf_isa_name(every_level(i)->isa));
    ck_assert_str_eq(levels, expected);
}

TEST(the_default_is_the_highest_level) {
    mf_kernels chosen;
    assert_ok(mf_select_kernels(MF_ISA_AUTO, &chosen));
    size_t last = 0;
    while (every_level(last + 1))
        last++;
    ck_assert_int_eq(chosen.isa, every_level(last)->isa);
    ck_assert(chosen.gemm.f32.multiply == every_level(last)->gemm.f32.multiply);
}

static int family_of(mf_isa isa) {
    return (isa >= MF_ISA_NEON) + (isa >= MF_ISA_SIMD128);
}

TEST(a_ceiling_is_never_passed_and_another_family_is_refused) {
    const mf_isa own = every_level(1) ? every_level(1)->isa : MF_ISA_GENERIC;
    for (mf_isa ceiling = MF_ISA_GENERIC; ceiling < MF_ISA_AUTO; ceiling++) {
        mf_kernels chosen;
        const minfer_status status = mf_select_kernels(ceiling, &chosen);
        const bool foreign = family_of(ceiling) != family_of(own);
        if (status == MINFER_OK)
            ck_assert_int_le(chosen.isa, ceiling);
        if (own != MF_ISA_GENERIC && ceiling != MF_ISA_GENERIC && foreign)
            assert_error(status, mf_isa_name(ceiling), "another family");
    }
}

/* A word for each kind of kernel in which two tables differ. */
static const char *differences(const mf_kernels *a, const mf_kernels *b) {
    const mf_ukernel *x = a->gemm.low_precision, *y = b->gemm.low_precision;
    int integers = 0;
    for (mf_gemm_type type = MF_GEMM_U8S8; type < MF_GEMM_TYPES; type++)
        integers += x[type].accumulate != y[type].accumulate;
    const mf_binary_kind add = MF_BINARY_ADD_HALVES;
    return text("%s%s%s%s%s", a->gemm.f32.multiply != b->gemm.f32.multiply ? " f32" : "",
                a->elementwise.binary[add] != b->elementwise.binary[add] ? " add" : "",
                x[MF_GEMM_F16].accumulate != y[MF_GEMM_F16].accumulate ? " f16" : "",
                x[MF_GEMM_BF16].accumulate != y[MF_GEMM_BF16].accumulate ? " bf16" : "",
                integers == 4                                              ? " int8"
                : x[MF_GEMM_U8S8].accumulate != y[MF_GEMM_U8S8].accumulate ? " u8s8"
                                                                           : "");
}

TEST(each_level_brings_its_own_kernels) {
    /* What AVX-512 BF16 brings depends on the maker. */
    static const char *const brought[MF_ISA_AUTO] = {[MF_ISA_AVX2] = " f32 add bf16 int8",
                                                     [MF_ISA_AVX512] = " f32 add bf16 int8",
                                                     [MF_ISA_AVX_VNNI] = " u8s8",
                                                     [MF_ISA_AVX512_VNNI] = " int8",
                                                     [MF_ISA_AMX] = " bf16 int8",
                                                     [MF_ISA_NEON] = " f32 add bf16 int8",
                                                     [MF_ISA_NEON_FP16] = " add f16",
                                                     [MF_ISA_NEON_DOTPROD] = " int8",
                                                     [MF_ISA_NEON_I8MM] = " int8",
                                                     [MF_ISA_NEON_BF16] = " bf16",
                                                     [MF_ISA_SIMD128] = " f32 add bf16 int8"};
    const mf_kernels *kernels;
    for (size_t i = 1; (kernels = every_level(i)); i++)
        if (brought[kernels->isa])
            ck_assert_str_eq(differences(kernels - 1, kernels), brought[kernels->isa]);
}

static int amx_requests;
static bool amx_granted;

static bool request_amx(void) {
    amx_requests++;
    return amx_granted;
}

TEST(amx_is_asked_for_only_by_a_product_that_uses_it_and_may_be_refused) {
    mf_kernels table = {0};
    mf_install_generic(&table);
    mf_accumulate *const portable = table.gemm.low_precision[MF_GEMM_U8S8].accumulate;
    install_modelled_amx(&table, request_amx);
    ck_assert_ptr_eq(mf_weights_ukernel(&table, MF_PRECISION_F32, 64, 64), &table.gemm.f32);
    ck_assert_ptr_eq(mf_weights_ukernel(&table, MF_PRECISION_BF16, 3, 64), &table.gemm.f32);
    ck_assert_int_eq(amx_requests, 0);

    ck_assert(mf_low_precision_ukernel(&table.gemm, MF_GEMM_U8S8)->accumulate == portable);
    ck_assert_ptr_eq(mf_weights_ukernel(&table, MF_PRECISION_BF16, 64, 64), &table.gemm.f32);
    ck_assert_int_eq(amx_requests, 2);

    amx_granted = true;
    ck_assert(mf_low_precision_ukernel(&table.gemm, MF_GEMM_U8S8)->accumulate != portable);
    ck_assert(mf_ukernel_is_16_bit(mf_weights_ukernel(&table, MF_PRECISION_BF16, 64, 64)));
}
