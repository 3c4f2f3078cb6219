/* How far an answer for a photo is from the original's: its class, its boxes or its segments. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compare/compare.h"

/* Two boxes of one class are the same find from this IoU on, as in PASCAL VOC's scoring. */
static const double least_overlap = 0.5;
/* Two segmentations are the same answer if this share of their pixels is: edges always move. */
static const double least_same_pixels = 0.99;

static void add_scores(answer_gap *gap, float a, float b) {
    gap->max_score_change = fmax(gap->max_score_change, fabsf(a - b));
}

static char *add_classes(answer_gap *gap, const minfer_answer *a, const minfer_answer *b) {
    const size_t in_a = minfer_answer_count(a), in_b = minfer_answer_count(b);
    for (size_t i = 0; i < in_a; i++)
        for (size_t j = 0; j < in_b; j++)
            if (minfer_answer_index(a, i) == minfer_answer_index(b, j))
                add_scores(gap, minfer_answer_score(a, i), minfer_answer_score(b, j));
    if (!in_a == !in_b && minfer_answer_index(a, 0) == minfer_answer_index(b, 0))
        return NULL;
    char *was = item_name(a, 0), *is = item_name(b, 0);
    char *change =
        format_text("%s (%.3f) became %s (%.3f)", in_a ? was : "nothing", minfer_answer_score(a, 0),
                    in_b ? is : "nothing", minfer_answer_score(b, 0));
    free(was);
    free(is);
    return change;
}

static double area(double width, double height) {
    return fmax(width, 0) * fmax(height, 0);
}

static double overlap(const float *a, const float *b) {
    const double both =
        area(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), fminf(a[3], b[3]) - fmaxf(a[1], b[1]));
    const double either = area(a[2] - a[0], a[3] - a[1]) + area(b[2] - b[0], b[3] - b[1]) - both;
    return either > 0 ? both / either : a[0] == b[0] && a[1] == b[1];
}

/* Each of A's boxes, best first, takes the free one of B's that it overlaps most. */
static char *add_boxes(answer_gap *gap, const minfer_answer *a, const minfer_answer *b) {
    const size_t in_a = minfer_answer_count(a), in_b = minfer_answer_count(b);
    bool *taken = allocate(in_b, sizeof *taken);
    size_t kept = 0;
    for (size_t i = 0; i < in_a; i++) {
        size_t best = 0;
        double most = 0;
        for (size_t j = 0; j < in_b; j++) {
            if (taken[j] || minfer_answer_index(a, i) != minfer_answer_index(b, j))
                continue;
            const double share = overlap(minfer_answer_box(a, i), minfer_answer_box(b, j));
            best = share > most ? j : best;
            most = fmax(most, share);
        }
        if (most < least_overlap)
            continue;
        taken[best] = true;
        kept++;
        gap->overlaps += most;
        add_scores(gap, minfer_answer_score(a, i), minfer_answer_score(b, best));
    }
    free(taken);
    gap->kept += kept;
    gap->lost += in_a - kept;
    gap->added += in_b - kept;
    if (kept == in_a && kept == in_b)
        return NULL;
    return format_text("%zu of %zu boxes lost, %zu new", in_a - kept, in_a, in_b - kept);
}

/* Both maps have the photo's size. */
static char *add_segments(answer_gap *gap, const minfer_image *a, const minfer_image *b) {
    const size_t pixels = minfer_image_width(a) * minfer_image_height(a);
    const uint8_t *was = minfer_image_pixels(a), *is = minfer_image_pixels(b);
    size_t same = 0;
    for (size_t i = 0; is && i < pixels; i++)
        same += was[i] == is[i];
    gap->pixels += pixels;
    gap->same_pixels += same;
    if ((double)same >= least_same_pixels * (double)pixels)
        return NULL;
    return format_text("%.1f%% of the pixels have another class",
                       100 * (double)(pixels - same) / (double)pixels);
}

char *answers_add(answer_gap *gap, const char *task, const minfer_answer *a,
                  const minfer_answer *b) {
    char *change;
    if (strcmp(task, "classify") == 0)
        change = add_classes(gap, a, b);
    else if (strcmp(task, "detect") == 0)
        change = add_boxes(gap, a, b);
    else if (strcmp(task, "segment") == 0)
        change = add_segments(gap, minfer_answer_image(a), minfer_answer_image(b));
    else
        return NULL;
    gap->photos++;
    gap->same += !change;
    return change;
}
