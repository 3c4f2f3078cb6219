/* The product of one row by several panels (mf_stream_panels), for AVX2. It follows paired_loop.h.
 *
 * The hardware's prefetcher follows the streams, and keeps more lines on their way than prefetch
 * instructions could. */

enum {
    PANEL_WIDTH = TILE_VECTORS * VEC_LANES
};

typedef vec streamed_sums[MF_STREAMED_PANELS][TILE_VECTORS];

static void stream_panels(const float *row, size_t k, const float *panels, float *out) {
    streamed_sums sums = {0};
    for (size_t word = 0; word < k; word++, panels += PANEL_WIDTH)
        EACH_IN_TILE ((size_t)MF_STREAMED_PANELS, (size_t)TILE_VECTORS)
            sums[i][j] =
                vec_fma(vec_set(row[word]), vec_load(panels + i * k * PANEL_WIDTH + j * VEC_LANES),
                        sums[i][j]);
    EACH_IN_TILE ((size_t)MF_STREAMED_PANELS, (size_t)TILE_VECTORS)
        vec_store(out + i * PANEL_WIDTH + j * VEC_LANES, sums[i][j]);
}

/* For a model whose rows were not known when it was packed, such as a decoder. Pairs would not make
 * one row faster, so this undoes the pairing of each weight as it is read. */
static void stream_paired_panels(const float *row, size_t k, const float *panels, float *out) {
    const size_t depth = mf_round_up(k, PAIRED_GROUP),
                 stride = (depth + MF_PAIR_TERMS) * PANEL_WIDTH;
    streamed_sums sums = {0}, unscales;
    vec_u32 has_differences[MF_STREAMED_PANELS]; /* all ones, or zero */
    for (size_t i = 0; i < MF_STREAMED_PANELS; i++) {
        const float *starts = panels + i * stride + depth * PANEL_WIDTH;
        has_differences[i] =
            (vec_u32){0} - !isnan(vec_sum(vec_add(vec_load(starts), vec_load(starts + VEC_LANES))));
        memcpy(unscales[i], starts + PANEL_WIDTH, sizeof unscales[i]);
    }
    for (size_t word = 0; word < k; word++, panels += PANEL_WIDTH) {
        const vec a = vec_set(word % CHUNK_WORDS == NEGATED_WORD ? -row[word] : row[word]);
        EACH_IN_TILE ((size_t)MF_STREAMED_PANELS, (size_t)TILE_VECTORS) {
            vec weights = vec_load(panels + i * stride + j * VEC_LANES);
            if (j > 0 && word % PAIR_SPACING < 2)
                weights = vec_add(
                    weights, (vec)((vec_u32)vec_load(panels + i * stride) & has_differences[i]));
            sums[i][j] = vec_fma(a, vec_mul(weights, unscales[i][j]), sums[i][j]);
        }
    }
    EACH_IN_TILE ((size_t)MF_STREAMED_PANELS, (size_t)TILE_VECTORS)
        vec_store(out + i * PANEL_WIDTH + j * VEC_LANES, sums[i][j]);
}
