/* Copies each matrix of B to float32 panels of VECTORS vectors, for direct_product.cl. An item
 * takes one row of one panel, so the row tiles are B's rows here. */

KERNEL(product_arguments args) {
    uint matrix = get_global_id(0);
    if (matrix >= args.items)
        return;
    const uint packed = matrix * VECTORS * WIDTH;
    const int row = take_digit(&matrix, args.row_tiles);
    const int left = take_digit(&matrix, args.column_tiles) * VECTORS * WIDTH;
    const int first = find_matrix(&args, at, matrix).b + row * args.b.row;
    UNROLLED
    for (int i = 0; i < VECTORS * WIDTH; i += WIDTH)
        store_vector(
            gather(B, first + (left + i) * args.b.column, args.b.column, args.n - left - i), OUT,
            packed + i);
}
