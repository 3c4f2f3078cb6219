/* Adds a bias to a channels-last image, at the speed of a copy whatever the number of channels.
 *
 * The image is taken as rows of `span` vectors, which are whole pixels, so that every row meets the
 * same biases. An item has RUN neighbouring vectors of REPEATS rows, and gathers their biases once.
 * It asks for AT_ONCE rows before it uses any, which hides a GPU's latency. */

INLINE vector biases_from(operand biases, int first, uint channel, uint channels) {
    if (channel + WIDTH <= channels)
        return gather(biases, first + channel, 1, WIDTH);
    vector_lanes result;
    UNROLLED
    for (int i = 0; i < WIDTH; i++) {
        result.lanes[i] = load(biases, first + channel);
        channel = channel + 1 < channels ? channel + 1 : 0;
    }
    return result.whole;
}

KERNEL(bias_arguments args) {
    uint block = get_group_id(0);
    const uint own = (take_digit(&block, args.groups) * GROUP + get_local_id(0)) * RUN;
    if (own >= args.span)
        return;
    const int run = RUN == 1 ? 1 : min((uint)RUN, args.span - own);
    vector biases[RUN];
    for (int j = 0; j < run; j++) {
        uint pixel = (own + j) * WIDTH;
        biases[j] = j >= args.period ? biases[j - args.period]
                                     : biases_from(IN2, at.s2, take_digit(&pixel, args.channels),
                                                   args.channels.value);
    }

    const int pitch = args.span * WIDTH;
    int first = block * REPEATS * pitch + own * WIDTH;
    const int end = min(first + REPEATS * pitch, (int)args.count);
    /* The host sees to it that these vectors are aligned. */
    for (; first + (AT_ONCE - 1) * pitch + run * WIDTH <= end; first += AT_ONCE * pitch) {
        UNROLLED_BY_4
        for (ptrdiff_t j = 0; j < run; j++) {
            vector x[AT_ONCE];
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                x[i] = load_vector(IN1, at.s1 + first + i * pitch + j * WIDTH);
            UNROLLED
            for (int i = 0; i < AT_ONCE; i++)
                store_vector(x[i] + biases[j], OUT, at.s0 + first + i * pitch + j * WIDTH);
        }
    }
    for (; first < end; first += pitch)
        for (int j = 0, i = first; j < run && i < end; j++, i += WIDTH)
            scatter(gather(IN1, at.s1 + i, 1, end - i) + biases[j], OUT, at.s0 + i, 1, end - i);
}
