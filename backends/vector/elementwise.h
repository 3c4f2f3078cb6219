/* The elementwise kernels, over vec.h. Those that change the element type are here. */
#include "backends/vector/binary.h"
#include "backends/vector/unary.h"

MF_INLINE void compare_lanes(const float *a, const float *b, uint8_t *out, const vec truths[3],
                             size_t at, size_t lanes) {
    const vec x = vec_load_some(a + at, lanes), y = vec_load_some(b + at, lanes);
    vec truth = vec_select(vec_less(x, y), truths[0], vec_zero());
    truth = vec_select(vec_equal(x, y), truths[1], truth);
    vec_store_some_bytes(out + at, vec_select(vec_less(y, x), truths[2], truth), lanes);
}

static void compare_floats(const float *a, const float *b, uint8_t *out, size_t count,
                           unsigned orders) {
    const vec truths[] = {vec_set(orders & MF_LESS ? 1 : 0), vec_set(orders & MF_EQUAL ? 1 : 0),
                          vec_set(orders & MF_GREATER ? 1 : 0)};
    EACH_VECTOR(count, compare_lanes(a, b, out, truths, at, lanes));
}

MF_INLINE void select_lanes(const uint8_t *condition, const float *if_true, const float *if_false,
                            float *out, size_t at, size_t lanes) {
    const vec flags = vec_load_some_bytes(condition + at, lanes, false);
    const vec chosen = vec_select(vec_equal(flags, vec_zero()), vec_load_some(if_false + at, lanes),
                                  vec_load_some(if_true + at, lanes));
    vec_store_some(out + at, chosen, lanes);
}

static void select_words(const uint8_t *condition, const void *if_true, const void *if_false,
                         void *out, size_t count) {
    EACH_VECTOR(count, select_lanes(condition, if_true, if_false, out, at, lanes));
}

/* ---- float16 ---- */

static void half_to_float(const uint16_t *in, float *out, size_t count) {
    EACH_VECTOR(count, vec_store_some(out + at, vec_load_some_halves(in + at, lanes), lanes));
}

static void float_to_half(const float *in, uint16_t *out, size_t count) {
    EACH_VECTOR(count, vec_store_some_halves(out + at, vec_load_some(in + at, lanes), lanes));
}

/* ---- Quantised bytes ---- */

typedef struct lane_scale {
    vec scale, zero;
} lane_scale;

MF_INLINE lane_scale scale_at(mf_byte_scale by, lane_scale first, size_t at, size_t lanes) {
    if (!by.each)
        return first;
    return (lane_scale){vec_load_some(by.scale + at, lanes), vec_load_some(by.zero + at, lanes)};
}

MF_INLINE void quantize_lanes(const float *in, uint8_t *out, mf_byte_scale by, lane_scale first,
                              size_t at, size_t lanes) {
    const lane_scale map = scale_at(by, first, at, lanes);
    const vec low = vec_set(by.is_signed ? INT8_MIN : 0),
              high = vec_set(by.is_signed ? INT8_MAX : UINT8_MAX);
    const vec quant =
        vec_add(vec_round(vec_div(vec_load_some(in + at, lanes), map.scale)), map.zero);
    vec_store_some_bytes(out + at, vec_select(vec_less(low, quant), vec_min(high, quant), low),
                         lanes);
}

static void quantize_bytes(const float *in, void *out, size_t count, mf_byte_scale by) {
    const lane_scale first = {vec_set(*by.scale), vec_set(*by.zero)};
    EACH_VECTOR(count, quantize_lanes(in, out, by, first, at, lanes));
}

MF_INLINE void dequantize_lanes(const uint8_t *in, float *out, mf_byte_scale by, lane_scale first,
                                size_t at, size_t lanes) {
    const lane_scale map = scale_at(by, first, at, lanes);
    const vec quant = vec_load_some_bytes(in + at, lanes, by.is_signed);
    vec_store_some(out + at, vec_mul(vec_sub(quant, map.zero), map.scale), lanes);
}

static void dequantize_bytes(const void *in, float *out, size_t count, mf_byte_scale by) {
    const lane_scale first = {vec_set(*by.scale), vec_set(*by.zero)};
    /* The usual form has a loop with no branch in it. */
    size_t done = 0;
    if (!by.each && !by.is_signed)
        for (; done + VEC_LANES <= count; done += VEC_LANES)
            dequantize_lanes(in, out, by, first, done, VEC_LANES);
    EACH_VECTOR(count - done, dequantize_lanes(in, out, by, first, done + at, lanes));
}

static void install_elementwise(mf_kernels *kernels) {
    kernels->elementwise = (mf_elementwise_kernels){
        .compare = compare_floats,
        .select = select_words,
        .half_to_float = half_to_float,
        .float_to_half = float_to_half,
        .quantize = quantize_bytes,
        .dequantize = dequantize_bytes,
    };
    install_unary(&kernels->elementwise);
    install_binary(&kernels->elementwise);
}
