/* Converts what is transferred, where the host's type is not the device's. The host's side of it
 * lies in scratch: in1 if IMPORTS is 1, and otherwise the output. */

/* A finite number stays finite, or the usual mask of -3e38 would make NaN of 0 x mask. */
INLINE float saturated(float x) {
    return HALVES && isfinite(x) ? clamp(x, -65504.0f, 65504.0f) : x;
}

KERNEL(convert_arguments args) {
    const uint i = get_global_id(0);
    if (i >= args.count)
        return;
    if (!IMPORTS)
        ((global float *)out)[i] = load(in1, at.s1 + i);
    else if (args.from_bools)
        store(((global const uchar *)in1)[i] ? 1.0f : 0.0f, out, at.s0 + i);
    else
        store(saturated(((global const float *)in1)[i]), out, at.s0 + i);
}
