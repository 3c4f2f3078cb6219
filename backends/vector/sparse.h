/* The sparse microkernel (backends/sparse.h). Include it after vector/gemm.h. It needs
 * vec_condition_bits from vec.h. */

enum {
    SPARSE_VECTORS = MF_SPARSE_WIDTH / VEC_LANES,
    /* The rows of C and of the addend are prefetched so far ahead. */
    ROWS_AHEAD = 2,
};

static size_t find_nonzeros(const float *row, size_t k, mf_nonzero_mask *masks, size_t stride) {
    size_t count = 0;
    for (size_t first = 0; first < k; first += MF_SPARSE_CHUNK, masks += stride) {
        mf_nonzero_mask mask = 0;
        if (first + MF_SPARSE_CHUNK <= k) {
            MF_UNROLL
            for (size_t at = 0; at < MF_SPARSE_CHUNK; at += VEC_LANES)
                mask |= vec_condition_bits(vec_equal(vec_load(row + first + at), vec_zero())) << at;
            mask = ~mask;
        } else {
            EACH_VECTOR(
                k - first,
                mask |=
                vec_condition_bits(vec_equal(vec_load_some(row + first + at, lanes), vec_zero()))
                << at);
            mask = ~mask & ((UINT64_C(1) << (k - first)) - 1);
        }
        *masks = mask;
        count += (size_t)__builtin_popcountll(mask);
    }
    return count;
}

/* A weight times zero is a zero if the weight is finite, and otherwise NaN. Once the bits of a NaN
 * have been ORed into a lane, that lane stays NaN, and so does the sum of the lanes. */
static void check_panel(float *panel, size_t k, size_t width) {
    vec_u32 unless_finite = {0};
    for (size_t at = 0; at < k * width; at += VEC_LANES)
        unless_finite |= (vec_u32)vec_mul(vec_load(panel + at), vec_zero());
    memset(panel + k * width, 0, width * sizeof(float));
    panel[k * width] = vec_sum((vec)unless_finite);
}

/* A range to prefetch. A burst of prefetches would stall the core, so each row that is multiplied
 * prefetches the next few `lines` of it. */
typedef struct prefetch_run {
    const char *next;
    size_t lines;
} prefetch_run;

MF_INLINE void prefetch_to_l2(prefetch_run *run) {
    for (size_t i = 0; i < run->lines; i++, run->next += MF_CACHE_LINE)
        __builtin_prefetch(run->next, 0, 2);
}

MF_INLINE void prefetch_to_l1(const char *from, size_t bytes) {
    MF_UNROLL
    for (size_t at = 0; at < bytes; at += MF_CACHE_LINE)
        __builtin_prefetch(from + at);
}

/* Progress through a strip. The pointers are at the chunk that is being multiplied. */
typedef struct sparse_state {
    vec bias[SPARSE_VECTORS];
    const mf_strip *strip;
    const char *a, *b, *next_b;
    const mf_nonzero_mask *masks;
    prefetch_run prefetch; /* of what the strip names */
} sparse_state;

/* The inner loop. */
MF_INLINE void add_nonzeros(mf_nonzero_mask mask, const float *a, const char *b, int vectors,
                            vec *sums) {
    for (; mask != 0; mask &= mask - 1) {
        const size_t word = (size_t)__builtin_ctzll(mask);
        const vec *weights = (const vec *)b + word * (size_t)vectors;
        MF_FORGET(weights); /* an address with an index would take Intel's cores another micro-op */
        /* The vector unit's loads bound this loop, so A's word comes through an integer register.
         */
        uint32_t bits;
        memcpy(&bits, a + word, sizeof bits);
        MF_FORGET(bits);
        EACH_IN_TILE (1, vectors)
            sums[j] = vec_fma((vec)((vec_u32){0} + bits), vec_load(weights + j), sums[j]);
    }
}

/* Applies the epilogue, but for an expensive activation. */
MF_INLINE void finish_sparse_row(const sparse_state *state, size_t row, int vectors, vec *sums) {
    const mf_strip *strip = state->strip;
    const mf_epilogue *epilogue = &strip->epilogue;
    const size_t last_lanes = strip->columns - (size_t)(vectors - 1) * VEC_LANES;
    const size_t bytes = (size_t)vectors * sizeof(vec);
    EACH_IN_TILE (1, vectors)
        sums[j] = vec_fma(sums[j], vec_set(epilogue->scale), state->bias[j]);
    if (epilogue->addend) {
        const char *addend = (const char *)epilogue->addend + row * epilogue->addend_stride;
        if (row + ROWS_AHEAD < strip->rows)
            prefetch_to_l1(addend + ROWS_AHEAD * epilogue->addend_stride, bytes);
        EACH_IN_TILE (1, vectors)
            sums[j] = vec_fma(vec_load_some(addend + (size_t)j * sizeof(vec),
                                            j + 1 < vectors ? VEC_LANES : last_lanes),
                              vec_set(epilogue->addend_scale), sums[j]);
    }
    if (epilogue->activation.kind == MF_UNARY_CLAMP)
        EACH_IN_TILE (1, vectors)
            sums[j] = vec_clamp(sums[j], vec_set(epilogue->activation.alpha),
                                vec_set(epilogue->activation.beta));
    char *c = (char *)strip->c + row * strip->c_stride;
    if (row + ROWS_AHEAD < strip->rows)
        prefetch_to_l1(c + ROWS_AHEAD * strip->c_stride, bytes);
    EACH_IN_TILE (1, vectors)
        vec_store_some(c + (size_t)j * sizeof(vec), sums[j],
                       j + 1 < vectors ? VEC_LANES : last_lanes);
}

/* Adds one chunk's products to the sums of every row. The `first` chunk starts them at zero, and
 * the `last` writes C. Without masks the sums are complete already, and only C is written. */
MF_INLINE void multiply_chunk_as(sparse_state *state, bool first, bool last, int vectors) {
    const mf_strip *strip = state->strip;
    const size_t rows = strip->rows, *offsets = strip->a.offsets;
    const size_t row_bytes = (size_t)vectors * sizeof(vec);
    /* The next chunk of B is prefetched whole if most of it is needed, and else word by word. */
    mf_nonzero_mask needed = state->masks ? state->masks[rows] : 0;
    const size_t count = (size_t)__builtin_popcountll(needed), words = mf_divide_up(count, rows);
    prefetch_run weights = {state->next_b}, callers = state->prefetch;
    if (count > MF_SPARSE_CHUNK * 3 / 4) {
        weights.lines = mf_divide_up(MF_SPARSE_CHUNK * row_bytes / MF_CACHE_LINE, rows);
        needed = 0;
    }
    const char *next = state->a + (offsets ? offsets[0] : 0);
    for (size_t row = 0; row < rows; row++) {
        const float *a = (const float *)next;
        if (row + 1 < rows)
            next = offsets ? state->a + offsets[row + 1] : next + strip->a.stride;
        prefetch_to_l1(next, MF_SPARSE_CHUNK * sizeof(float));
        prefetch_to_l2(&weights);
        prefetch_to_l2(&callers);
        for (size_t i = 0; needed != 0 && i < words; i++, needed &= needed - 1)
            prefetch_to_l1(state->next_b + (size_t)__builtin_ctzll(needed) * row_bytes, row_bytes);

        float *kept = strip->sparse.sums[row];
        vec sums[SPARSE_VECTORS];
        EACH_IN_TILE (1, vectors)
            sums[j] = first ? vec_zero() : vec_load(kept + (size_t)j * VEC_LANES);
        add_nonzeros(state->masks ? state->masks[row] : 0, a, state->b, vectors, sums);
        if (last)
            finish_sparse_row(state, row, vectors, sums);
        else
            EACH_IN_TILE (1, vectors)
                vec_store(kept + (size_t)j * VEC_LANES, sums[j]);
    }
    state->prefetch = callers;
}

static void multiply_chunk(sparse_state *state, bool first, bool last) {
    _Static_assert(SPARSE_VECTORS <= 8, "each width of a panel needs a case");
    switch (mf_divide_up(state->strip->columns, VEC_LANES)) {
    case 1: multiply_chunk_as(state, first, last, 1); break;
    case 2: multiply_chunk_as(state, first, last, 2); break;
    case 3: multiply_chunk_as(state, first, last, 3); break;
    case 4: multiply_chunk_as(state, first, last, 4); break;
    case 5: multiply_chunk_as(state, first, last, mf_min(5, SPARSE_VECTORS)); break;
    case 6: multiply_chunk_as(state, first, last, mf_min(6, SPARSE_VECTORS)); break;
    case 7: multiply_chunk_as(state, first, last, mf_min(7, SPARSE_VECTORS)); break;
    default: multiply_chunk_as(state, first, last, SPARSE_VECTORS);
    }
}

static void multiply_chunks(sparse_state *state) {
    const mf_strip *strip = state->strip;
    const size_t visits = strip->blocks * mf_divide_up(strip->depth, MF_SPARSE_CHUNK) * strip->rows;
    state->masks = strip->sparse.masks;
    state->prefetch = (prefetch_run){strip->prefetch,
                                     mf_divide_up(strip->prefetch_bytes, visits * MF_CACHE_LINE)};
    for (size_t block = 0; block < strip->blocks; block++) {
        for (size_t word = 0; word < strip->depth; word += MF_SPARSE_CHUNK) {
            state->a = (const char *)strip->a.data + word * MF_WORD +
                       (strip->a.block_offsets ? strip->a.block_offsets[block] : 0);
            state->b = mf_b_block(strip, block) + word * strip->b_stride;
            state->next_b =
                state->b + mf_min(strip->depth - word, MF_SPARSE_CHUNK) * strip->b_stride;
            multiply_chunk(state, block == 0 && word == 0,
                           block + 1 == strip->blocks && word + MF_SPARSE_CHUNK >= strip->depth);
            state->masks += strip->rows + 1;
        }
    }
}

/* Multiplies the zeros too, with the plain microkernel. The sums go to the strip's scratch rows,
 * from which multiply_chunk applies the epilogue. */
static void multiply_in_full(const mf_strip *sparse) {
    const size_t width = (size_t)TILE_VECTORS * VEC_LANES;
    const size_t columns = mf_round_up(sparse->columns, VEC_LANES);
    mf_strip strip = *sparse;
    strip.height = mf_tile_height(&strip.kernels->gemm.f32, strip.rows);
    strip.c = sparse->sparse.sums;
    strip.c_stride = sizeof *sparse->sparse.sums;
    strip.epilogue = MF_PLAIN_SUM;
    strip.prefetch_bytes /= mf_divide_up(columns, width);
    for (size_t column = 0; column < columns; column += width) {
        multiply_columns(&strip, column, mf_min(columns - column, width));
        strip.prefetch = (const char *)strip.prefetch + strip.prefetch_bytes;
    }
}

static void multiply_sparse(const mf_strip *strip) {
    sparse_state state = {.strip = strip, .a = strip->a.data};
    /* A sum of zero may be +0 or -0, depending on whether zeros were skipped. Adding +0 makes both
     * +0, so a bias is always added, with any -0 in it turned into +0 here. */
    const float *bias = strip->epilogue.bias;
    if (bias)
        EACH_VECTOR(strip->columns, state.bias[at / VEC_LANES] =
                                        vec_add(vec_load_some(bias + at, lanes), vec_zero()));
    if (strip->sparse.masks) {
        multiply_chunks(&state);
    } else {
        multiply_in_full(strip);
        multiply_chunk(&state, false, true);
    }
    if (is_expensive(&strip->epilogue.activation))
        activate_patch(&strip->epilogue.activation,
                       &(patch){strip->c, strip->c_stride, strip->rows, strip->columns});
}

static void install_sparse(mf_kernels *kernels) {
    kernels->gemm.sparse = (mf_ukernel){.multiply = multiply_sparse,
                                        .height = TILE_ROWS,
                                        .width = MF_SPARSE_WIDTH,
                                        .lanes = VEC_LANES,
                                        .per_word = 1,
                                        .chunk = MF_SPARSE_CHUNK,
                                        .find_nonzeros = find_nonzeros,
                                        .check_panel = check_panel};
}
