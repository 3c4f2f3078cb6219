/* What the kernels of a product share: finding a matrix's operands, and the epilogue. */

#define A IN1
#define B IN2

typedef struct {
    int out, a, b, residual, bias, scale; /* each operand's first element, or -1 */
} matrix_offsets;

INLINE matrix_offsets find_matrix(const product_arguments *args, int8 at, uint matrix) {
    const int group = take_digit(&matrix, args->groups), column = group * args->n;
    const int4 first = at.lo + locate(&args->batch, matrix);
    const matrix_offsets found = {first.s0 + column * args->out.column,
                                  first.s1 + group * args->k.value * args->a.column,
                                  first.s2 + column * args->b.column,
                                  at.s3 < 0 ? -1 : first.s3 + column * args->residual.column,
                                  at.s4 < 0 ? -1 : at.s4 + column,
                                  at.s5 < 0 ? -1 : at.s5 + column};
    return found;
}

/* Applies the epilogue to the sums of a row's `count` columns from `column` on, and stores them. */
INLINE void finish(const product_arguments *args, matrix_offsets first, operand out,
                   operand residual, operand bias, operand scale, vector sums, int row, int column,
                   int count) {
    sums *= args->alpha;
    if (first.scale >= 0)
        sums *= gather(scale, first.scale + column, 1, count);
    if (first.bias >= 0)
        sums += gather(bias, first.bias + column, 1, count);
    if (first.residual >= 0)
        sums += gather(residual,
                       first.residual + row * args->residual.row + column * args->residual.column,
                       args->residual.column, count);
    scatter(activate(sums, args->activation), out,
            first.out + row * args->out.row + column * args->out.column, args->out.column, count);
}

/* The same in a kernel, with its operands. */
#define FINISH(first, sums, row, column, count)                                                    \
    finish(&args, first, OUT, IN3, IN4, IN5, sums, row, column, count)

/* Gives the first of an item's sums, and moves the others up. A loop that takes them so needs no
 * unrolling to keep them in registers, and so has one copy of the epilogue's code. */
INLINE vector take_first(vector *sums, const int count) {
    const vector first = sums[0];
    UNROLLED
    for (int i = 1; i < count; i++)
        sums[i - 1] = sums[i];
    return first;
}
