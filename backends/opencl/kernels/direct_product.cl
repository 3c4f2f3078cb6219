/* A product for devices with no local memory of their own, such as CPUs and Mali. An item keeps
 * ROWS x VECTORS vectors of sums in registers, and reads its operands through the caches. If PACKED
 * is 1, B is the panels that pack_panels.cl has made of so many `matrices`, which then repeat. */

#define PANEL (VECTORS * WIDTH)

/* Adds one tap's terms. `rows` are A's, of which those in the padding are -1 if `padded`. */
INLINE void add_tap(const product_arguments *args, vector *sums, operand a, const int *rows,
                    const bool padded, operand b, int b_first, int columns) {
    for (ptrdiff_t c = 0; c < args->k.value; c++) {
        vector weights[VECTORS];
        UNROLLED
        for (int j = 0; j < VECTORS; j++)
            weights[j] = PACKED ? load_vector(b, b_first + c * PANEL + j * WIDTH)
                                : gather(b, b_first + c * args->b.row + j * WIDTH * args->b.column,
                                         args->b.column, columns - j * WIDTH);
        UNROLLED
        for (int i = 0; i < ROWS; i++) {
            const float x = padded && rows[i] < 0 ? 0.0f : load(a, rows[i] + c * args->a.column);
            UNROLLED
            for (int j = 0; j < VECTORS; j++)
                sums[i * VECTORS + j] += x * weights[j];
        }
    }
}

KERNEL(product_arguments args) {
    uint matrix = get_global_id(0);
    if (matrix >= args.items)
        return;
    const int top = take_digit(&matrix, args.row_tiles) * ROWS;
    const uint column_tile = take_digit(&matrix, args.column_tiles);
    const int left = column_tile * PANEL;
    const matrix_offsets first = find_matrix(&args, at, matrix);
    const uint panel = take_digit(&matrix, args.matrices) * args.column_tiles.value + column_tile;

    vector sums[ROWS * VECTORS];
    UNROLLED
    for (int i = 0; i < ROWS * VECTORS; i++)
        sums[i] = 0.0f;
    for (uint tap = 0; tap < args.window.taps; tap++) {
        /* Rows past the end repeat the last, and their sums are dropped. */
        int rows[ROWS];
        bool padded = false;
        UNROLLED
        for (int i = 0; i < ROWS; i++) {
            const uint3 origin = window_origin(&args.window, min((uint)(top + i), args.m - 1));
            const int pixel = pixel_at(&args.window, origin + tap_offset(&args.window, tap));
            rows[i] = pixel < 0 ? -1 : first.a + pixel * args.a.row;
            padded |= pixel < 0;
        }
        const int b_first = PACKED
                                ? (panel * args.window.taps + tap) * args.k.value * PANEL
                                : first.b + tap * args.k.value * args.b.row + left * args.b.column;
        if (padded)
            add_tap(&args, sums, A, rows, true, B, b_first, args.n - left);
        else
            add_tap(&args, sums, A, rows, false, B, b_first, args.n - left);
    }

    NOT_UNROLLED
    for (int i = 0; i < ROWS * VECTORS; i++) {
        const vector sum = take_first(sums, ROWS * VECTORS);
        const int row = top + i / VECTORS, column = left + i % VECTORS * WIDTH;
        if (row < args.m && column < args.n)
            FINISH(first, sum, row, column, args.n - column);
    }
}
