/* The inner loop of the f32 microkernel, unrolled for AVX2. At one word a round, a fifth of the
 * instructions would be the loop's own. That slows a core that issues few instructions a cycle, or
 * one that two threads share. */

enum {
    UNROLLED_WORDS = 4,
    /* The rows of a whole panel, packed for this microkernel or for the sparse one. */
    DENSE_STRIDE = TILE_VECTORS * sizeof(vec),
    SPARSE_STRIDE = MF_SPARSE_WIDTH * sizeof(float),
};

/* With one register to spare, the compiler would move and spill the sums of an unrolled loop. */
MF_INLINE void add_product(vec *sum, vec a, vec b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(*sum) : "x"(a), "x"(b));
}

MF_INLINE void add_round(int rows, size_t b_stride, tile_cursor *at, tile_sums sums) {
    __builtin_prefetch((const void *)at->prefetch, 0, 2);
    MF_UNROLL
    for (size_t word = 0; word < UNROLLED_WORDS; word++) {
        const char *b = at->b + word * b_stride;
        const vec left = vec_load(b), right = vec_load(b + sizeof(vec));
        MF_UNROLL
        for (int i = 0; i < rows; i++) {
            const vec a = vec_set(((const float *)(at->a[i] + (ptrdiff_t)at->a_offset))[word]);
            add_product(&sums[i][0], a, left);
            add_product(&sums[i][1], a, right);
        }
    }
    at->a_offset += UNROLLED_WORDS * (size_t)MF_WORD;
    at->b += UNROLLED_WORDS * b_stride;
    at->prefetch += UNROLLED_WORDS * at->prefetch_step;
}

/* A round prefetches only one cache line. A strip that must prefetch faster, as one of few rows
 * must, takes the plain loop. */
MF_INLINE void add_words(tile_shape shape, tile_cursor *at, size_t end, tile_sums sums) {
    if (shape.rows >= TILE_ROWS - 1 && shape.vectors == TILE_VECTORS &&
        at->prefetch_step <= MF_CACHE_LINE / UNROLLED_WORDS) {
        const size_t last = end - (end - at->a_offset) % (UNROLLED_WORDS * (size_t)MF_WORD);
        if (at->b_stride == DENSE_STRIDE)
            while (at->a_offset != last)
                add_round(shape.rows, DENSE_STRIDE, at, sums);
        else if (at->b_stride == SPARSE_STRIDE)
            while (at->a_offset != last)
                add_round(shape.rows, SPARSE_STRIDE, at, sums);
    }
    add_each_word(shape, at, end, sums);
}
