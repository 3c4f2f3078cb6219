/* The kernels that rearrange data, against plain loops. Gaps in an output must stay untouched. */
#include "tests/support/test.h"

static unsigned char *random_bytes(size_t count) {
    unsigned char *bytes = guarded(count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)random_int(0, 254);
    return bytes;
}

static const size_t sides[] = {1, 2, 3, 4, 5, 8, 15, 16, 17, 35};

TEST_EACH(transpose32_matches_a_plain_loop, MF_COUNT_OF(sides)) {
    const size_t rows = sides[_i];
    for (size_t trial = 0; trial < 3 * MF_COUNT_OF(sides); trial++) {
        const size_t columns = sides[trial / 3];
        const size_t in_stride = (size_t[]){columns, columns + 3, 0}[trial % 3];
        const size_t out_stride = rows + (trial % 3 == 1);
        const size_t bytes = 4 * ((columns - 1) * out_stride + rows);
        const unsigned char *in = random_bytes(4 * ((rows - 1) * in_stride + columns));
        unsigned char *expected = guarded(bytes);
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                memcpy(expected + 4 * (column * out_stride + row),
                       in + 4 * (row * in_stride + column), 4);
        EACH_ISA (kernels) {
            void *out = guarded(bytes);
            kernels->movement.transpose32(in, in_stride, out, out_stride, rows, columns);
            ck_assert_msg(memcmp(out, expected, bytes) == 0, "%zux%zu on %s", rows, columns,
                          mf_isa_name(kernels->isa));
        }
    }
}

static const size_t units[] = {1, 2, 3, 4, 7, 8, 12, 16, 31, 64, 100, 1030};

TEST_EACH(copy_matches_a_plain_loop, MF_COUNT_OF(units)) {
    const ptrdiff_t unit = (ptrdiff_t)units[_i], count = 67, pitch = count * unit + 5;
    for (ptrdiff_t step = -1; step <= 3; step++) {
        const ptrdiff_t span = ((count - 1) * (step < 0 ? 1 : step) + 1) * unit;
        const unsigned char *in = random_bytes(2 * (size_t)span) + (step < 0 ? span - unit : 0);
        const size_t bytes = (size_t)(pitch + count * unit);
        unsigned char *expected = guarded(bytes);
        for (ptrdiff_t row = 0; row < 2; row++)
            for (ptrdiff_t i = 0; i < count; i++)
                memcpy(expected + row * pitch + i * unit, in + row * span + i * step * unit,
                       (size_t)unit);
        EACH_ISA (kernels) {
            void *out = guarded(bytes);
            kernels->movement.copy(in, out, (size_t)unit, &(mf_copy_axis){2, span, pitch},
                                   &(mf_copy_axis){(size_t)count, step * unit, unit});
            ck_assert_msg(memcmp(out, expected, bytes) == 0, "step %td on %s", step,
                          mf_isa_name(kernels->isa));
        }
    }
}

TEST_EACH(pick_matches_a_plain_loop, MF_COUNT_OF(units)) {
    static const size_t indices[] = {4, 0, 4, 2, 1, 4};
    const size_t unit = units[_i], count = MF_COUNT_OF(indices);
    const unsigned char *in = random_bytes(5 * unit);
    EACH_ISA (kernels) {
        unsigned char *out = guarded(count * unit);
        kernels->movement.pick(in, indices, out, unit, count);
        for (size_t i = 0; i < count; i++)
            ck_assert_mem_eq(out + i * unit, in + indices[i] * unit, unit);
    }
}
