/* A product for devices with local memory. A convolution is an implicit GEMM: its patches are
 * gathered as A's tiles are loaded.
 *
 * A work-group has a tile of TILE_M x TILE_N sums, and each of its items has BLOCKS x BLOCKS blocks
 * of 4 x 4. It walks the depth in steps of TILE_K. While it multiplies one pair of tiles from local
 * memory, the next pair is on its way into registers. WIDTH is 4.
 *
 * Where there are too few tiles to fill the device, the depth is split into slices. Their sums then
 * go to scratch in float32, and finish_product.cl adds them up. */

#define ITEMS_M (TILE_M / 4 / BLOCKS)
#define ITEMS_N (TILE_N / 4 / BLOCKS)
#define A_LOADS (TILE_M * TILE_K / 4 / GROUP)
#define B_LOADS (TILE_N * TILE_K / 4 / GROUP)

/* Four elements along the depth of A's row whose window starts at `origin`, zeros from `end` on. */
INLINE float4 load_patch(const product_arguments *args, operand a, int first, uint3 origin,
                         uint depth, uint end) {
    const window_arguments *window = &args->window;
    if (depth >= end)
        return 0.0f;
    uint tap = depth, channel = depth;
    uint3 position = origin;
    if (WINDOWED) {
        channel = take_digit(&tap, args->k);
        position += tap_offset(window, tap);
    }
    int pixel = WINDOWED ? pixel_at(window, position) : origin.s2;
    if (!WINDOWED || channel + 4 <= args->k.value)
        return pixel < 0 ? (float4)0.0f
                         : gather(a, first + pixel * args->a.row + channel * args->a.column,
                                  args->a.column, end - depth);
    vector_lanes patch; /* which spans several taps */
    UNROLLED
    for (int i = 0; i < 4; i++) {
        patch.lanes[i] = pixel < 0 || depth + i >= end
                             ? 0.0f
                             : load(a, first + pixel * args->a.row + channel * args->a.column);
        if (++channel == args->k.value) {
            channel = 0;
            pixel = pixel_at(window, origin + tap_offset(window, ++tap));
        }
    }
    return patch.whole;
}

KERNEL(product_arguments args) {
    /* A is stored transposed. The extra column spreads those stores over the banks. */
    local float4 a_tile[2][TILE_K][TILE_M / 4 + 1], b_tile[2][TILE_K][TILE_N / 4];
    const uint item = get_local_id(0);
    uint slice = get_group_id(0);
    const int left = take_digit(&slice, args.column_tiles) * TILE_N;
    const int top = take_digit(&slice, args.row_tiles) * TILE_M;
    const uint matrix = take_digit(&slice, args.matrices);
    const matrix_offsets first = find_matrix(&args, at, matrix);
    const uint begin = slice * args.slice_depth;
    const uint end = min(begin + args.slice_depth, args.window.taps * args.k.value);

    /* What this item loads. Rows past the end repeat the last, and their sums are dropped. */
    const uint a_row = item / (TILE_K / 4), a_depth = item % (TILE_K / 4) * 4;
    const uint b_depth = item / (TILE_N / 4), b_vector = item % (TILE_N / 4);
    const int b_column = left + 4 * b_vector;
    uint3 origins[A_LOADS];
    UNROLLED
    for (int i = 0; i < A_LOADS; i++) {
        const uint row = min(top + a_row + i * (TILE_M / A_LOADS), args.m - 1);
        origins[i] = WINDOWED ? window_origin(&args.window, row) : (uint3)row;
    }

    /* What it multiplies: sums[(4 i + r) BLOCKS + j] is row r of block (i, j). */
    const uint own_row = item / ITEMS_N, own_column = item % ITEMS_N;
    float4 sums[4 * BLOCKS * BLOCKS];
    UNROLLED
    for (int i = 0; i < 4 * BLOCKS * BLOCKS; i++)
        sums[i] = 0.0f;

    for (uint depth = begin, side = 0; depth < end + TILE_K; depth += TILE_K, side ^= 1) {
        float4 next_a[A_LOADS], next_b[B_LOADS];
        UNROLLED
        for (int i = 0; i < A_LOADS; i++)
            next_a[i] = load_patch(&args, A, first.a, origins[i], depth + a_depth, end);
        UNROLLED
        for (int i = 0; i < B_LOADS; i++) {
            const uint row = depth + b_depth + i * (TILE_K / B_LOADS);
            next_b[i] = gather(B, first.b + row * args.b.row + b_column * args.b.column,
                               args.b.column, row < end ? (int)args.n - b_column : 0);
        }

        if (depth > begin) {
            UNROLLED
            for (int k = 0; k < TILE_K; k++) {
                UNROLLED
                for (int i = 0; i < BLOCKS; i++) {
                    const vector_lanes a = {a_tile[side ^ 1][k][own_row + i * ITEMS_M]};
                    UNROLLED
                    for (int j = 0; j < BLOCKS; j++) {
                        const float4 b = b_tile[side ^ 1][k][own_column + j * ITEMS_N];
                        UNROLLED
                        for (int r = 0; r < 4; r++)
                            sums[(4 * i + r) * BLOCKS + j] += a.lanes[r] * b;
                    }
                }
            }
        }

        UNROLLED
        for (int i = 0; i < A_LOADS; i++) {
            const vector_lanes a = {next_a[i]};
            UNROLLED
            for (int k = 0; k < 4; k++)
                ((local float *)a_tile[side][a_depth + k])[a_row + i * (TILE_M / A_LOADS)] =
                    a.lanes[k];
        }
        UNROLLED
        for (int i = 0; i < B_LOADS; i++)
            b_tile[side][b_depth + i * (TILE_K / B_LOADS)][b_vector] = next_b[i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    NOT_UNROLLED
    for (int i = 0; i < 4 * BLOCKS * BLOCKS; i++) {
        const float4 sum = take_first(sums, 4 * BLOCKS * BLOCKS);
        const int row = top + 4 * (own_row + i / BLOCKS / 4 * ITEMS_M) + i / BLOCKS % 4;
        const int column = left + 4 * (own_column + i % BLOCKS * ITEMS_N);
        if (row >= args.m || column >= args.n)
            continue;
        if (args.slices == 1) {
            FINISH(first, sum, row, column, args.n - column);
        } else {
            const uint rows_before = (slice * args.matrices.value + matrix) * args.m + row;
            store_vector(sum, OUT, rows_before * ((args.n + 3) & ~3) + column);
        }
    }
}
