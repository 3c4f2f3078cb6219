/* A convolution whose groups are too narrow for tiles, the depthwise one above all. An item has one
 * vector of one pixel's channels, counted over all groups. The lanes are of one group, or else are
 * one group each. The host passes the whole as one group, with `group_outputs`. */

KERNEL(product_arguments args) {
    uint matrix = get_global_id(0);
    if (matrix >= args.items)
        return;
    const int column = take_digit(&matrix, args.column_tiles) * WIDTH, count = args.n - column;
    const int row = take_digit(&matrix, args.row_tiles);
    const matrix_offsets first = find_matrix(&args, at, matrix);
    const int channel = divide(column, args.group_outputs) * args.k.value;
    const int lane_stride = args.group_outputs.value == 1 ? args.k.value * args.a.column : 0;
    const uint3 origin = window_origin(&args.window, row);

    vector sum = 0.0f;
    for (uint tap = 0; tap < args.window.taps; tap++) {
        const int pixel = pixel_at(&args.window, origin + tap_offset(&args.window, tap));
        for (int c = 0; pixel >= 0 && c < args.k.value; c++) {
            const int x = first.a + pixel * args.a.row + (channel + c) * args.a.column;
            const int w = first.b + (tap * args.k.value + c) * args.b.row + column * args.b.column;
            sum += gather(A, x, lane_stride, count) * gather(B, w, args.b.column, count);
        }
    }
    FINISH(first, sum, row, column, count);
}
