/* Adds up the slices of a product's sums, in their order, and applies the epilogue. The sums are in
 * A's place: float32 matrices whose rows are whole vectors. WIDTH is 4, and a tile is one vector.
 */

KERNEL(product_arguments args) {
    uint matrix = get_global_id(0);
    if (matrix >= args.items)
        return;
    float4 sum = 0.0f;
    for (uint slice = 0; slice < args.slices; slice++)
        sum += load_vector(A, 4 * (slice * args.items + matrix));
    const int column = take_digit(&matrix, args.column_tiles) * 4;
    const int row = take_digit(&matrix, args.row_tiles);
    FINISH(find_matrix(&args, at, matrix), sum, row, column, args.n - column);
}
