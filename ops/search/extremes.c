/* One search for each shape of work: long rows, many columns, tall and narrow ones, and short
 * lines. */
#include "ops/search/extremes.h"

#include "ops/engines/blocks.h"
#include "ops/engines/reducer.h"
#include "ops/engines/tiles.h"

enum {
    /* A long row is reduced in pieces of this length, and then only the best piece is searched. */
    PIECE = 64,
    LONG_ROW = 2 * PIECE,
    TILE_BYTES = 16384,
};

static inline mf_ranked better(mf_ranked best, uint64_t key, size_t index, bool takes_last) {
    const bool wins = takes_last ? key <= best.key : key < best.key;
    return wins ? (mf_ranked){key, index} : best;
}

/* Goes on from `best` with keys that have the indices from `first` on. */
static inline mf_ranked scan(mf_ranked best, const uint64_t *keys, size_t first, size_t count,
                             bool takes_last) {
    for (size_t i = 0; takes_last && i < count; i++)
        best = better(best, keys[i], first + i, true);
    for (size_t i = 0; !takes_last && i < count; i++)
        best = better(best, keys[i], first + i, false);
    return best;
}

static const mf_ranked NONE_YET = {UINT64_MAX, 0};

static mf_ranked scan_run(const mf_extreme_search *s, mf_ranked best, size_t start, mf_range run) {
    const size_t stride = s->lines.inner;
    uint64_t keys[MF_KEY_BLOCK];
    for (size_t at = run.begin; at < run.end; at += MF_KEY_BLOCK) {
        const size_t count = mf_min(run.end - at, MF_KEY_BLOCK);
        mf_order_keys(s->kernels, s->in, start + at * stride, stride, count, s->largest, keys);
        best = scan(best, keys, at, count, s->takes_last);
    }
    return best;
}

static mf_reducer reducer_of(const mf_extreme_search *s) {
    return (mf_reducer){s->kernels, s->largest ? MF_REDUCE_MAX : MF_REDUCE_MIN, s->in->dtype,
                        s->in->dtype};
}

static size_t search_long_row(const mf_extreme_search *s, size_t start) {
    const mf_reducer reducer = reducer_of(s);
    const size_t count = s->lines.count, pieces = count / PIECE;
    mf_ranked best = NONE_YET;
    for (size_t at = 0; at < pieces; at += MF_KEY_BLOCK) {
        mf_block values;
        uint64_t keys[MF_KEY_BLOCK];
        const mf_tensor extremes = {.dtype = s->in->dtype, .data = &values};
        const size_t some = mf_min(pieces - at, MF_KEY_BLOCK);
        mf_reduce_rows(&reducer, mf_element(s->in, start + at * PIECE), &values, some, PIECE);
        /* A reduction gives NaN if any value is, which hides the smallest number. */
        for (size_t i = 0; !s->largest && i < some; i++)
            if (mf_is_nan_at(&extremes, i))
                return scan_run(s, NONE_YET, start, (mf_range){0, count}).index;
        mf_order_keys(s->kernels, &extremes, 0, 1, some, s->largest, keys);
        best = scan(best, keys, at, some, s->takes_last);
    }
    best = scan_run(s, NONE_YET, start, (mf_range){best.index * PIECE, (best.index + 1) * PIECE});
    return scan_run(s, best, start, (mf_range){pieces * PIECE, count}).index;
}

/* To find the last of equal values, it walks the rows backwards. */
static void search_columns(const mf_extreme_search *s, size_t start, size_t width, int64_t *found) {
    const mf_lines lines = s->lines;
    uint64_t best[MF_KEY_BLOCK], keys[MF_KEY_BLOCK];
    for (size_t i = 0; i < width; i++) {
        best[i] = UINT64_MAX;
        found[i] = s->takes_last ? (int64_t)lines.count - 1 : 0;
    }
    for (size_t walked = 0; walked < lines.count; walked++) {
        const size_t row = s->takes_last ? lines.count - 1 - walked : walked;
        mf_order_keys(s->kernels, s->in, start + row * lines.inner, 1, width, s->largest, keys);
        mf_keep_smaller(s->kernels, keys, (int64_t)row, best, found, width);
    }
}

/* As in a long row, pieces of the columns are reduced, and each column's best piece is searched. */
static void search_tall_columns(const mf_extreme_search *s, const mf_bundle *bundle,
                                int64_t *found) {
    const mf_reducer reducer = reducer_of(s);
    const size_t count = s->lines.count, inner = s->lines.inner;
    const size_t start = mf_bundle_start(bundle, count, inner);
    /* Longer pieces take fewer calls, and leave more to search. */
    const size_t piece = mf_round_up(4 * (size_t)sqrt((double)count), 16);
    mf_ranked best[MF_NARROW_COLUMNS];
    for (size_t i = 0; i < bundle->width; i++)
        best[i] = NONE_YET;
    for (size_t row = 0; row < count; row += piece) {
        const mf_range rows = {row, mf_min(row + piece, count)};
        double values[MF_NARROW_COLUMNS];
        uint64_t keys[MF_NARROW_COLUMNS];
        const mf_tensor extremes = {.dtype = s->in->dtype, .data = values};
        mf_reduce_narrow_columns(&reducer, mf_element(s->in, start - bundle->column + row * inner),
                                 values, rows.end - row, inner);
        mf_order_keys(s->kernels, &extremes, bundle->column, 1, bundle->width, s->largest, keys);
        for (size_t i = 0; i < bundle->width; i++) {
            if (mf_is_nan_at(&extremes, bundle->column + i))
                keys[i] = scan_run(s, NONE_YET, start + i, rows).key;
            best[i] = better(best[i], keys[i], row, s->takes_last);
        }
    }
    for (size_t i = 0; i < bundle->width; i++) {
        const mf_range rows = {best[i].index, mf_min(best[i].index + piece, count)};
        found[i] = (int64_t)scan_run(s, (mf_ranked){UINT64_MAX, rows.begin}, start + i, rows).index;
    }
}

/* Doubles are compared as they are, since making their keys would take most of the time. */
static bool search_doubles(const mf_extreme_search *s, size_t start, size_t width, int64_t *found) {
    const size_t count = s->lines.count, inner = s->lines.inner, columns = mf_min(width, inner);
    return s->in->dtype == MINFER_FLOAT64 &&
           MF_TYPED(s->kernels, find_extremes,
                    &(mf_columns){mf_element(s->in, start), found, columns, count, inner,
                                  width / columns, count * inner},
                    s->largest, s->takes_last);
}

static void search_short_lines(const mf_extreme_search *s, mf_range rest, int64_t *found) {
    const mf_lines lines = s->lines;
    const size_t size = mf_dtype_size(s->in->dtype);
    const size_t most = mf_tile_width(TILE_BYTES / size, lines.count);
    _Alignas(MF_CACHE_LINE) char tile[TILE_BYTES];
    mf_extreme_search tiled = *s;
    tiled.in = &(mf_tensor){.dtype = s->in->dtype, .data = tile};
    for (mf_bundle bundle; mf_next_tile(&rest, lines.inner, most, &bundle); found += bundle.width) {
        if (search_doubles(s, mf_bundle_start(&bundle, lines.count, lines.inner), bundle.width,
                           found))
            continue;
        mf_gather_tile(s->kernels, lines, &bundle, size, s->in->data, tile);
        tiled.lines = (mf_lines){1, lines.count, bundle.width};
        if (!search_doubles(&tiled, 0, bundle.width, found))
            search_columns(&tiled, 0, bundle.width, found);
    }
}

bool mf_none_beats(const mf_extreme_search *search, size_t start, size_t count, uint64_t bound) {
    const mf_reducer reducer = reducer_of(search);
    const size_t inner = search->lines.inner;
    const size_t column = inner < MF_NARROW_COLUMNS ? start % inner : 0;
    double values[MF_NARROW_COLUMNS];
    const mf_tensor extremes = {.dtype = search->in->dtype, .data = values};
    const void *in = mf_element(search->in, start - column);
    if (inner == 1)
        mf_reduce_rows(&reducer, in, values, 1, count);
    else if (inner < MF_NARROW_COLUMNS)
        mf_reduce_narrow_columns(&reducer, in, values, count, inner);
    else
        mf_reduce_columns(&reducer, &(mf_columns){in, values, 1, count, inner, 1}, 1);
    uint64_t key;
    mf_order_keys(search->kernels, &extremes, column, 1, 1, search->largest, &key);
    return key >= bound && !mf_is_nan_at(&extremes, column);
}

void mf_find_extremes(const mf_extreme_search *search, mf_range lines, int64_t *found) {
    const size_t count = search->lines.count, inner = search->lines.inner;
    if (count < LONG_ROW && inner < MF_NARROW_COLUMNS) {
        search_short_lines(search, lines, found);
        return;
    }
    for (mf_bundle bundle; mf_next_bundle(&lines, inner, MF_KEY_BLOCK, &bundle);
         found += bundle.width) {
        const size_t start = mf_bundle_start(&bundle, count, inner);
        if (inner == 1)
            *found = (int64_t)search_long_row(search, start);
        else if (inner < MF_NARROW_COLUMNS)
            search_tall_columns(search, &bundle, found);
        else
            search_columns(search, start, bundle.width, found);
    }
}
