/* The kernels for functions of two floats, over vec.h. */
#include "backends/vector/narrow.h"

MF_INLINE vec vec_binary(mf_binary_kind kind, vec a, vec b) {
    switch (kind) {
    case MF_BINARY_SUBTRACT: return vec_sub(a, b);
    case MF_BINARY_MULTIPLY: return vec_mul(a, b);
    case MF_BINARY_DIVIDE: return vec_div(a, b);
    case MF_BINARY_MIN: return vec_select(vec_equal(a, a), vec_min(a, b), a);
    case MF_BINARY_MAX: return vec_select(vec_equal(a, a), vec_max(a, b), a);
    case MF_BINARY_PRELU: return vec_select(vec_less(a, vec_zero()), vec_mul(a, b), a);
    default: return vec_add(a, b);
    }
}

/* What a kernel is specialised for. */
typedef struct binary_form {
    mf_binary_kind kind;
    bool a_repeats, b_repeats;
} binary_form;

typedef struct binary_row {
    const char *a, *b;
    char *out;
    vec repeated;
} binary_row;

MF_INLINE size_t binary_size(binary_form form) {
    return form.kind == MF_BINARY_ADD_HALVES ? sizeof(uint16_t) : sizeof(float);
}

MF_INLINE vec binary_load(binary_form form, const char *row, size_t at, size_t lanes) {
    const char *from = row + at * binary_size(form);
    return form.kind == MF_BINARY_ADD_HALVES ? vec_load_some_halves(from, lanes)
                                             : vec_load_some(from, lanes);
}

MF_INLINE vec binary_repeat(binary_form form, const char *from) {
    if (form.kind != MF_BINARY_ADD_HALVES)
        return vec_set(*(const float *)from);
    uint16_t halves[VEC_LANES];
    for (size_t i = 0; i < VEC_LANES; i++)
        halves[i] = *(const uint16_t *)from;
    return vec_load_halves(halves);
}

MF_INLINE vec binary_result(binary_form form, binary_row row, size_t at, size_t lanes) {
    return vec_binary(form.kind,
                      form.a_repeats ? row.repeated : binary_load(form, row.a, at, lanes),
                      form.b_repeats ? row.repeated : binary_load(form, row.b, at, lanes));
}

MF_INLINE void binary_store(binary_form form, binary_row row, size_t at, vec v, size_t lanes) {
    if (form.kind == MF_BINARY_ADD_HALVES)
        vec_store_some_halves(row.out + at * binary_size(form), v, lanes);
    else
        vec_store_some(row.out + at * binary_size(form), v, lanes);
}

/* The last vector overlaps the one before it. It is read first, as the output may be an input. */
MF_INLINE void binary_along(binary_form form, binary_row row, size_t width) {
    if (width < VEC_LANES) {
        binary_store(form, row, 0, binary_result(form, row, 0, width), width);
        return;
    }
    const size_t last = width - VEC_LANES;
    const vec tail = binary_result(form, row, last, VEC_LANES);
    size_t at = 0;
    for (; at + VEC_LANES < last; at += (size_t)2 * VEC_LANES) {
        const vec first = binary_result(form, row, at, VEC_LANES);
        const vec second = binary_result(form, row, at + VEC_LANES, VEC_LANES);
        binary_store(form, row, at, first, VEC_LANES);
        binary_store(form, row, at + VEC_LANES, second, VEC_LANES);
    }
    if (at < last)
        binary_store(form, row, at, binary_result(form, row, at, VEC_LANES), VEC_LANES);
    binary_store(form, row, last, tail, VEC_LANES);
}

MF_INLINE void binary_rows(binary_form form, mf_binary_job job) {
    const size_t size = binary_size(form);
    for (size_t i = 0; i < job.rows; i++) {
        binary_row row = {(const char *)job.a.data + i * job.a.row_stride * size,
                          (const char *)job.b.data + i * job.b.row_stride * size,
                          (char *)job.out + i * job.width * size, vec_zero()};
        if (form.a_repeats || form.b_repeats)
            row.repeated = binary_repeat(form, form.a_repeats ? row.a : row.b);
        binary_along(form, row, job.width);
    }
}

MF_INLINE void map_binary(mf_binary_kind kind, mf_binary_job job) {
    const bool ordered =
        kind == MF_BINARY_SUBTRACT || kind == MF_BINARY_DIVIDE || kind == MF_BINARY_PRELU;
    if (job.a.repeats && ordered) {
        binary_rows((binary_form){kind, .a_repeats = true}, job);
        return;
    }
    if (job.a.repeats)
        job = (mf_binary_job){job.b, job.a, job.out, job.rows, job.width};
    if (job.b.repeats)
        binary_rows((binary_form){kind, .b_repeats = true}, job);
    else
        binary_rows((binary_form){kind}, job);
}

#define EACH_BINARY(X) X(ADD) X(SUBTRACT) X(MULTIPLY) X(DIVIDE) X(MIN) X(MAX) X(PRELU) X(ADD_HALVES)

#define DEFINE_BINARY(kind)                                                                        \
    static void binary_##kind(const mf_binary_job *job) {                                          \
        map_binary(MF_BINARY_##kind, *job);                                                        \
    }
#define INSTALL_BINARY(kind) kernels->binary[MF_BINARY_##kind] = binary_##kind;

EACH_BINARY(DEFINE_BINARY)

static void install_binary(mf_elementwise_kernels *kernels) {
    EACH_BINARY(INSTALL_BINARY)
}
