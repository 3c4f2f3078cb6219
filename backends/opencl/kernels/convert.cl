/* Converts what is transferred, where the host's type is not the device's. An item has one vector.
 */

KERNEL(convert_arguments args) {
    const int first = get_global_id(0) * WIDTH, count = args.count - first;
    vector_lanes x;
    if (args.from_bools) {
        UNROLLED
        for (int i = 0; i < WIDTH; i++)
            x.lanes[i] = i < count && ((global uchar *)IN1.data)[first + i] != 0;
    } else {
        x.whole = gather(IN1, at.s1 + first, 1, count);
    }
    scatter(x.whole, OUT, at.s0 + first, 1, count);
}
