/* Adds a bias to a channels-last image, at the speed of a copy whatever the number of channels.
 *
 * The image is taken as one run of vectors. An item has REPEATS of them, a whole number of pixels
 * apart, so that they all meet the same vector of biases, which it gathers once. */

INLINE vector biases_from(global const real *biases, int first, uint channel, uint channels) {
    if (channel + WIDTH <= channels)
        return gather(biases, first + channel, 1, WIDTH);
    vector_lanes result;
    UNROLLED for (int i = 0; i < WIDTH; i++) {
        result.lanes[i] = load(biases, first + channel);
        channel = channel + 1 < channels ? channel + 1 : 0;
    }
    return result.whole;
}

KERNEL(bias_arguments args) {
    uint block = get_group_id(0);
    const uint own = take_digit(&block, args.groups) * GROUP + get_local_id(0);
    if (own >= args.span)
        return;
    uint pixel = own * WIDTH;
    const vector bias =
        biases_from(in2, at.s2, take_digit(&pixel, args.channels), args.channels.value);
    const uint step = args.span * WIDTH, first = block * REPEATS * step + own * WIDTH;

    /* The host sees to it that these vectors are aligned. All are asked for before any is used. */
    if (first + (REPEATS - 1) * step + WIDTH <= args.count) {
        vector x[REPEATS];
        UNROLLED for (int i = 0; i < REPEATS; i++) x[i] =
            load_vector(in1 + at.s1 + first + i * step);
        UNROLLED for (int i = 0; i < REPEATS; i++)
            store_vector(x[i] + bias, out + at.s0 + first + i * step);
        return;
    }
    for (uint i = first; i < args.count; i += step)
        scatter(gather(in1, at.s1 + i, 1, args.count - i) + bias, out, at.s0 + i, 1,
                args.count - i);
}
