/* The softmax of doubles down the columns of a tile. It follows math.h. */
#include "backends/typed/loop.h"

static bool softmax_columns(double *tile, size_t rows, size_t width, bool logarithm) {
    /* One largest input's 1 stays out of `others`, where it could swallow the rest. */
    _Alignas(MF_CACHE_LINE) double largest[MF_TYPED_BLOCK], others[MF_TYPED_BLOCK],
        ones[MF_TYPED_BLOCK], spare[MF_TYPED_BLOCK];
    double *const end = tile + rows * width;
    EACH(width) {
        largest[i] = tile[i];
        others[i] = 0;
        ones[i] = -1;
    }
    for (const double *row = tile + width; row < end; row += width) {
        EACH(width)
        largest[i] = row[i] > largest[i] ? row[i] : largest[i];
    }
    for (double *row = tile; row < end; row += width) {
        double *powers = logarithm ? spare : row;
        EACH(width)
        row[i] -= largest[i];
        exponentials(row, powers, width, 0);
        EACH(width) {
            const double one = powers[i] >= 1 ? 1 : 0;
            ones[i] += one;
            others[i] += powers[i] - one;
        }
    }
    double *sums = largest;
    EACH(width) {
        others[i] += ones[i];
        sums[i] = 1 + others[i];
    }
    if (logarithm) {
        precise_logarithms(sums, spare, width);
        EACH(width) /* makes up for what adding 1 lost */
        spare[i] += (others[i] - (sums[i] - 1)) / sums[i];
    }
    for (double *row = tile; row < end; row += width) {
        if (logarithm) {
            EACH(width)
            row[i] -= spare[i];
        } else {
            EACH(width)
            row[i] /= sums[i];
        }
    }
    return true;
}
