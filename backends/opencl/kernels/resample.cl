/* Resamples one axis. An item has one vector of the elements inside it. IN2 is the table, which has
 * a source position and a weight for each tap of each output position. */

KERNEL(resample_arguments args) {
    uint outer = get_global_id(0);
    if (outer >= args.items)
        return;
    const int column = take_digit(&outer, args.vectors) * WIDTH, count = args.inner - column;
    const int to = at.s0 + outer * args.inner + column;
    global const int2 *taps =
        (global const int2 *)IN2.data + take_digit(&outer, args.output) * args.taps;
    vector sum = -0.0f; /* which leaves a lone tap as it is */
    for (uint i = 0; i < args.taps; i++) {
        const int from = at.s1 + (outer * args.input + taps[i].s0) * args.inner + column;
        sum += as_float(taps[i].s1) * gather(IN1, from, 1, count);
    }
    scatter(sum, OUT, to, 1, count);
}
