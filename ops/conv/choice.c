/* Chooses between direct and Winograd convolution by a model of their costs. It counts in FMAs of
 * one vector, and knows nothing of the threads, so that results do not depend on them. */
#include "ops/conv/method.h"

#include <math.h>

enum {
    /* Reading a vector of weights from memory takes as long as this many for each lane. */
    FMAS_PER_LANE = 1,
    /* What it takes to start and to store a sum. */
    FMAS_PER_SUM = 5,
    /* For each position of each vector: to transform one axis, and to load and store it. */
    FMAS_PER_AXIS = 2,
    FMAS_PER_MOVE = 4,
    /* What it takes to start a transform. */
    FMAS_PER_CALL = 80,
    /* For direct convolution to copy a vector of the input into a band. */
    FMAS_PER_COPY = 12,
    /* A layer that costs less is too small to matter, and keeps direct convolution's last digit. */
    SMALLEST_LAYER = 100000,
    /* Winograd takes more memory, so it must cost less than this share, in per cent. */
    WORTH_IT = 85,
};

static double vectors_of(const mf_filter *filter, size_t channels) {
    return (double)mf_divide_up(channels, filter->tile->lanes);
}

/* A tile of one vector has too few sums to hide the latency of their additions. */
#define LONE_VECTOR_COST 1.4

/* Arithmetic hides most of the time that the weights take to arrive, or the other way round. */
static double product_cost(const mf_filter *filter, double rows, size_t depth) {
    const double fetch = FMAS_PER_LANE * (double)filter->tile->lanes;
    const double time = rows > fetch ? rows + fetch / 2 : fetch + rows / 2;
    return fmax(vectors_of(filter, filter->outputs), LONE_VECTOR_COST) *
           ((double)depth * time + FMAS_PER_SUM * rows);
}

static double winograd_cost(const mf_filter *filter, const mf_winograd_cut *cut,
                            mf_image_size size) {
    const mf_winograd_form form = cut->form;
    const double squares = (double)size.batch *
                           (double)mf_run_count(mf_squares(cut, 0, size.height)) *
                           (double)mf_run_count(mf_squares(cut, 1, size.width));
    const size_t pieces = mf_piece_count(cut);
    const double positions = (double)mf_position_count(cut);
    const int axes = (form.down.points > 1) + (form.across.points > 1);
    const double calls = (double)(pieces + mf_panel_count(filter->tile, filter->outputs));
    const double vectors =
        (double)pieces * vectors_of(filter, filter->inputs) + vectors_of(filter, filter->outputs);
    return positions * product_cost(filter, squares, pieces * filter->inputs) +
           squares * (calls * FMAS_PER_CALL +
                      vectors * positions * (axes * FMAS_PER_AXIS + FMAS_PER_MOVE));
}

void mf_choose_method(mf_filter *filter, mf_winograd_cut cut, mf_image_size size,
                      double direct_speed) {
#define FORM(down_points, down_outputs, across_points, across_outputs, name)                       \
    {{{down_points, down_outputs}, {across_points, across_outputs}}, name},
    static const struct {
        mf_winograd_form form;
        const char *name;
    } forms[] = {MF_WINOGRAD_FORMS(FORM)};
    const double pixels = (double)size.batch * (double)size.height * (double)size.width;
    const double copied = pixels * (double)(mf_min(cut.stride[0], cut.kernel[0]) *
                                            mf_min(cut.stride[1], cut.kernel[1]));
    const double direct = product_cost(filter, pixels, filter->taps * filter->inputs) +
                          copied * vectors_of(filter, filter->inputs) * FMAS_PER_COPY;
    if (filter->taps == 1 || filter->taps > MF_STAGED_TAPS ||
        direct * (double)filter->groups < SMALLEST_LAYER)
        return;
    double least = direct / direct_speed * WORTH_IT / 100;

    for (size_t i = 0; i < MF_COUNT_OF(forms); i++) {

        cut.form = forms[i].form;
        cut.name = forms[i].name;
        const double cost = winograd_cost(filter, &cut, size);
        if (cost < least) {
            least = cost;
            filter->method = &mf_winograd_method;
            filter->cut = cut;
        }
    }
}
