/* Matrix products. It is included once for each type, with T and NAMED(name) as in numbers.h, and
 * MULTIPLY_ADD(a, b, c). Integers are unsigned, since their signs do not matter. */
#define LANES (VECTOR_BYTES / sizeof(T))

typedef T NAMED(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

/* Adds `depth` steps to a tile of C. Rows past A's last repeat it, and their sums are not used. */
SHARED void NAMED(tile)(const mf_typed_product *p, const T *a, size_t rows, const T *panel,
                        size_t depth, T *c, size_t c_row) {
    typedef NAMED(vector) vector;
    vector sums[TILE_ROWS][2];
    const T *starts[TILE_ROWS];
    MF_UNROLL
    for (size_t row = 0; row < TILE_ROWS; row++) {
        starts[row] = a + mf_min(row, rows - 1) * p->a_row;
        sums[row][0] = ((const vector *)(c + row * c_row))[0];
        sums[row][1] = ((const vector *)(c + row * c_row))[1];
    }
    const size_t step = p->a_column;
    for (size_t k = 0; k < depth; k++) {
        const vector *b = (const vector *)panel + 2 * k;
        MF_UNROLL
        for (size_t row = 0; row < TILE_ROWS; row++) {
            const vector factor = starts[row][k * step] - (vector){0};
            sums[row][0] = VECTOR_MULTIPLY_ADD(factor, b[0], sums[row][0]);
            sums[row][1] = VECTOR_MULTIPLY_ADD(factor, b[1], sums[row][1]);
        }
    }
    MF_UNROLL
    for (size_t row = 0; row < TILE_ROWS; row++) {
        ((vector *)(c + row * c_row))[0] = sums[row][0];
        ((vector *)(c + row * c_row))[1] = sums[row][1];
    }
}

MF_INLINE void NAMED(copy_row)(const T *from, size_t stride, T *to, size_t width) {
    for (size_t i = 0; i < width; i++) {
        KEEP_SCALAR();
        to[i] = from[i * stride];
    }
}

/* All rows of A meet one panel of B. Tiles at C's edges are summed in a buffer. */
static void NAMED(multiply_panel)(const mf_typed_product *p, size_t first, size_t column) {
    const size_t depth = mf_min(p->k - first, PANEL_DEPTH),
                 width = mf_min(p->n - column, 2 * LANES);
    _Alignas(MF_CACHE_LINE) T panel[PANEL_DEPTH][2 * LANES], edge[TILE_ROWS][2 * LANES] = {{0}};
    for (size_t k = 0; k < depth; k++) {
        const T *b = (const T *)p->b + (first + k) * p->b_row + column * p->b_column;
        /* A narrow row may run on into the next ones, since the sums of those lanes are not used.
         */
        if (p->b_column == 1 && (p->k - 1 - first - k) * p->b_row + width >= 2 * LANES) {
            memcpy(panel[k], b, PANEL_BYTES);
            continue;
        }
        memset(panel[k], 0, PANEL_BYTES);
        NAMED(copy_row)(b, p->b_column, panel[k], width);
    }
    for (size_t row = 0; row < p->m; row += TILE_ROWS) {
        const size_t rows = mf_min(p->m - row, TILE_ROWS);
        const T *a = (const T *)p->a + row * p->a_row + first * p->a_column;
        T *c = (T *)p->c + row * p->c_row + column;
        if (rows == TILE_ROWS && width == 2 * LANES) {
            NAMED(tile)(p, a, rows, *panel, depth, c, p->c_row);
            continue;
        }
        MF_UNROLL
        for (size_t i = 0; i < TILE_ROWS; i++)
            memset(edge[i], 0, PANEL_BYTES);
        for (size_t i = 0; first > 0 && i < rows; i++)
            memcpy(edge[i], c + i * p->c_row, width * sizeof(T));
        NAMED(tile)(p, a, rows, *panel, depth, *edge, 2 * LANES);
        for (size_t j = 0; j < width; j++)
            for (size_t i = 0; i < rows; i++)
                c[i * p->c_row + j] = edge[i][j];
    }
}

static T NAMED(dot)(const T *a, const T *b, size_t count) {
    typedef NAMED(vector) vector;
    vector sums[4] = {{0}};
    size_t at = 0;
    for (; at + 4 * LANES <= count; at += 4 * LANES) {
        MF_UNROLL
        for (size_t i = 0; i < 4; i++)
            sums[i] = VECTOR_MULTIPLY_ADD(((const vector *)(a + at))[i],
                                          ((const vector *)(b + at))[i], sums[i]);
    }
    const vector lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    T total = 0;
    for (size_t i = 0; i < LANES; i++)
        total += lanes[i];
    for (; at < count; at++) {
        KEEP_SCALAR();
        total = MULTIPLY_ADD(a[at], b[at], total);
    }
    return total;
}

/* Adds multiples of B's rows to a row of C, which gives the same bits as the tiles do. */
static void NAMED(add_rows)(const mf_typed_product *p, const T *a, T *c) {
    const size_t n = p->n;
    for (size_t k = 0; k < p->k; k++) {
        const T factor = a[k * p->a_column], *b = (const T *)p->b + k * p->b_row;
        EACH(n)
        c[i] = MULTIPLY_ADD(factor, b[i], c[i]);
    }
}

/* So does this, for a B whose rows each fit a vector. A store may run over into C's next row. */
static void NAMED(multiply_narrow)(const mf_typed_product *given) {
    const mf_typed_product p = *given;
    NAMED(vector) b[SHALLOW];
    for (size_t k = 0; k < p.k; k++) {
        b[k] = (NAMED(vector)){0};
        NAMED(copy_row)((const T *)p.b + k * p.b_row, p.b_column, (T *)&b[k], p.n);
    }
    for (size_t row = 0; row < p.m; row++) {
        const T *a = (const T *)p.a + row * p.a_row;
        T *c = (T *)p.c + row * p.c_row;
        NAMED(vector) sums = {0};
        for (size_t k = 0; k < p.k; k++)
            sums = VECTOR_MULTIPLY_ADD(a[k * p.a_column] - (NAMED(vector)){0}, b[k], sums);
        if (p.n == LANES || (p.c_row == p.n && (p.m - row) * p.n >= LANES))
            *(NAMED(vector) *)c = sums;
        else
            NAMED(copy_row)((const T *)(NAMED(vector)[]){sums}, 1, c, p.n);
    }
}

static void NAMED(multiply)(const mf_typed_product *p) {
    if (!p->dots && p->n <= LANES && p->k <= SHALLOW) {
        NAMED(multiply_narrow)(p);
        return;
    }
    const bool streams = p->m <= STREAMED_ROWS && p->b_column == 1 && p->n >= 2 * LANES;
    for (size_t row = 0; row < p->m; row++) {
        const T *a = (const T *)p->a + row * p->a_row;
        T *c = (T *)p->c + row * p->c_row;
        for (size_t column = 0; p->dots && column < p->n; column++)
            c[column] = NAMED(dot)(a, (const T *)p->b + column * p->b_column, p->k);
        if (!p->dots && (streams || p->n >= 2 * LANES || p->k == 0))
            memset(c, 0, p->n * sizeof(T));
        if (!p->dots && streams)
            NAMED(add_rows)(p, a, c);
    }
    for (size_t first = 0; first < p->k && !p->dots && !streams; first += PANEL_DEPTH)
        for (size_t column = 0; column < p->n; column += 2 * LANES)
            NAMED(multiply_panel)(p, first, column);
}

#undef LANES
#undef T
#undef NAMED
#undef MULTIPLY_ADD
#undef VECTOR_MULTIPLY_ADD
