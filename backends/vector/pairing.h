/* The scales of a paired product's operands (backends/paired.h), whatever their layout. */

/* Sums of squares outside this range may have overflowed, or have lost terms to underflow. */
static const float LEAST_SQUARES = 0x1p-90F, MOST_SQUARES = 0x1p100F;
/* A row of huge numbers is scaled by this, since B's scaling may have enlarged the products. */
static const float HEADROOM = 0x1p-24F;

/* The power of two that is nearest to 1 / sqrt(mean_square), within a factor of sqrt(2). */
MF_INLINE float normalizer(float mean_square) {
    uint32_t bits;
    memcpy(&bits, &mean_square, sizeof bits);
    bits = (127 + 63 - (bits >> 24)) << 23;
    float factor;
    memcpy(&factor, &bits, sizeof factor);
    return factor;
}

static bool is_all_zeros(const float *row, size_t k) {
    vec any = vec_zero();
    EACH_VECTOR(k, any = vec_add(any, vec_abs(vec_load_some(row + at, lanes))));
    return vec_sum(any) == 0;
}

/* Gives the scale of a row of A, and writes its terms. `squares` is the sum of its squares, and
 * `products` that of its pairs' products. */
MF_INLINE float scale_of_row(const float *row, size_t k, float squares, float products,
                             mf_pair_terms *terms) {
    float scale = normalizer(squares * (1 / (float)k));
    *terms = (mf_pair_terms){-products * scale * scale, 1 / scale};
    if (!(squares >= LEAST_SQUARES && squares <= MOST_SQUARES)) {
        scale = squares < 1 ? 1 : HEADROOM;
        *terms = is_all_zeros(row, k) ? (mf_pair_terms){0, 0} : (mf_pair_terms){NAN, 1 / scale};
    }
    return scale;
}

/* Gives the scale of each of a vector of columns, and writes what undoes it. */
static vec scale_of_columns(const float *columns, size_t k, size_t width, float *unscales) {
    vec squares = vec_zero(), largest = vec_zero(), scales = vec_set(1);
    for (size_t row = 0; row < k; row++) {
        const vec x = vec_load(columns + row * width);
        squares = vec_fma(x, x, squares);
        largest = vec_max(largest, vec_abs(x));
    }
    for (size_t i = 0; i < VEC_LANES; i++) {
        int exponent = 0;
        if (squares[i] >= LEAST_SQUARES && squares[i] <= MOST_SQUARES)
            scales[i] = normalizer(squares[i] / (float)k);
        else if (isnormal(largest[i]) && frexpf(largest[i], &exponent) > 0)
            scales[i] = ldexpf(1, (int)mf_clamp(-exponent, -126, 126));
        unscales[i] = largest[i] == 0 && squares[i] == 0 ? 0 : 1 / scales[i];
    }
    return scales;
}
