/* Multiplies and adds in registers, in CHAINS chains that do not wait for each other. */

KERNEL(convert_arguments args) {
    vector sums[CHAINS];
    UNROLLED
    for (int i = 0; i < CHAINS; i++)
        sums[i] = (float)(get_global_id(0) + i);
    const float factor = 1.0f - 1.0f / args.count;
    UNROLLED_BY_4
    for (uint round = 0; round < args.count; round++)
        UNROLLED
    for (int i = 0; i < CHAINS; i++)
        sums[i] = sums[i] * factor + 1.0f;
    UNROLLED
    for (int i = 1; i < CHAINS; i++)
        sums[0] += sums[i];
    store_vector(sums[0], OUT, get_global_id(0) * WIDTH);
}
