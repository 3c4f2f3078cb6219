/* MaxPool and AveragePool. An item has one vector of one pixel's channels. */

/* Whether a position lies in the input or its pads, and not beyond them by ceil_mode. */
INLINE bool is_padded_input(const window_arguments *window, uint3 position) {
    const uint along[] = {position.s0, position.s1, position.s2};
    bool inside = true;
    UNROLLED
    for (int i = 0; i < WINDOW_AXES; i++)
        inside &= along[i] + window->axes[i].pad_begin <
                  window->axes[i].pad_begin + window->axes[i].input + window->axes[i].pad_end;
    return inside;
}

KERNEL(pool_arguments args) {
    uint image = get_global_id(0);
    if (image >= args.items)
        return;
    const int channel = take_digit(&image, args.vectors) * WIDTH, count = args.channels - channel;
    const int own = take_digit(&image, args.pixels);
    const int first = at.s1 + image * args.in_pixels * args.channels + channel * args.in.column;
    const uint3 origin = window_origin(&args.window, own);

    vector result = args.averages ? 0.0f : -INFINITY;
    int terms = 0;
    for (uint tap = 0; tap < args.window.taps; tap++) {
        const uint3 position = origin + tap_offset(&args.window, tap);
        const int pixel = pixel_at(&args.window, position);
        terms += args.counts_padding ? is_padded_input(&args.window, position) : pixel >= 0;
        if (pixel < 0)
            continue;
        const vector x = gather(IN1, first + pixel * args.in.row, args.in.column, count);
        result = args.averages ? result + x : larger(result, x);
    }
    if (args.averages)
        result /= (float)max(terms, 1);
    scatter(result, OUT,
            at.s0 + image * args.pixels.value * args.channels + own * args.out.row +
                channel * args.out.column,
            args.out.column, count);
}
