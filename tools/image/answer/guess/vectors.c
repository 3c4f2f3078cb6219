/* The rules that tell a classifier's scores from an embedding. */
#include "answer/guess/guess.h"

enum {
    /* A network's width is a multiple of the first and at least the second. A number of classes
     * may be one too. */
    WIDTH_STEP = 64,
    LEAST_WIDTH = 128,
    /* Some backbones, such as RegNet, have other widths. */
    FINE_WIDTH_STEP = 8,
    LEAST_FINE_WIDTH = 320,
    LEAST_NORMALISED_WIDTH = 32,
    IMAGENET_CLASSES = 1000,
    FEWEST_COORDINATES = 10, /* a face's five landmarks */
    MAX_ENCODER_OUTPUTS = 2, /* its tokens, and their pooled vector */
    /* A transformer may put a class token, and then registers, before its patches. */
    MAX_LEADING_TOKENS = 8,
    LEAST_PATCH = 4,
    MOST_PATCH = 64
};

static bool is_vector(const mfi_view *view) {
    for (size_t axis = 0; axis < 4; axis++)
        if (view->dims[axis] == view->count)
            return view->count > 0 && !mfi_is_integral(view);
    return false;
}

static bool is_network_width(size_t size) {
    return size >= LEAST_WIDTH && size % WIDTH_STEP == 0;
}

/* A few classifiers, such as SqueezeNet, end in a pooled activation too, so the size must agree. */
static bool ends_as_encoder(const mfi_outputs *model, const mfi_view *view) {
    const size_t size = view->count;
    switch (mfi_ending_of(model->recipe->model, view->name)) {
    case MFI_ENDS_NORMALISED: return size >= LEAST_NORMALISED_WIDTH;
    case MFI_ENDS_IN_FEATURES:
        return is_network_width(size) || (size >= LEAST_FINE_WIDTH && size % FINE_WIDTH_STEP == 0);
    default: return false;
    }
}

static bool is_named_as_classes(const mfi_view *view) {
    return mfi_is_named(view, "logit prob softmax class");
}

static bool is_softmax(const mfi_outputs *model, size_t output) {
    const mfi_numbers *trial = mfi_trial_values(model, output);
    return trial->values &&
           mfi_rows_sum_to_one(&(mfi_table){trial->values, 1, trial->view.count, .column_step = 1});
}

/* As many embeddings are scaled, and logits never. */
static bool has_unit_length(const mfi_outputs *model, size_t output) {
    static const double slack = 0.005; /* for float16 */
    const mfi_numbers *trial = mfi_trial_values(model, output);
    double squares = 0;
    for (size_t i = 0; i < trial->view.count; i++)
        squares += (double)trial->values[i] * trial->values[i];
    return fabs(squares - 1) < slack;
}

/* A single number beside a long vector is rather the confidence in a set of landmarks. */
bool mfi_is_another_head(const mfi_view *view, const mfi_view *main) {
    return is_vector(view) && (view->count > 1 || main->count < FEWEST_COORDINATES);
}

bool mfi_has_classes(const mfi_outputs *model, mfi_finding *found) {
    const minfer_recipe *recipe = model->recipe;
    const mfi_view *view = &model->views[found->layout.main];
    const size_t classes = found->layout.classes = view->count;
    /* Of several vectors, the one that the labels fit. */
    for (size_t i = 0; i < model->count; i++)
        if (model->views[i].count == recipe->labels.count && model->views[i].count > 0 &&
            classes != model->views[i].count)
            return false;
    if (!is_vector(view) || model->task_is_given)
        return is_vector(view);
    if (classes == 1 || mfi_is_named_as_features(view) ||
        (mfi_is_named(view, "box landmark keypoint") && classes != recipe->labels.count))
        return false;
    found->layout.is_confirmed = classes == recipe->labels.count || is_named_as_classes(view) ||
                                 classes == IMAGENET_CLASSES || classes == IMAGENET_CLASSES + 1 ||
                                 mfi_ending_of(recipe->model, view->name) == MFI_ENDS_IN_SOFTMAX;
    const bool is_open = !found->layout.is_confirmed && recipe->labels.source != mfi_given &&
                         !mfi_is_set(recipe, MFI_KEY_ACTIVATION);
    if (is_open && ends_as_encoder(model, view))
        return false;
    const bool may_be_embedding = is_open && is_network_width(classes);
    if (!found->layout.is_confirmed && (may_be_embedding || model->count > 1))
        found->layout.is_confirmed = is_softmax(model, found->layout.main);
    found->layout.may_be_embedding = may_be_embedding && !found->layout.is_confirmed;
    return !found->layout.may_be_embedding || !has_unit_length(model, found->layout.main);
}

/* How many tokens come before those of the patches; -1 if no size of patch explains their number.
 */
static int leading_tokens(mfi_extent canvas, size_t tokens) {
    for (int leading = 0; leading <= MAX_LEADING_TOKENS; leading++)
        for (size_t patch = LEAST_PATCH; patch <= MOST_PATCH; patch++)
            if ((canvas.width / patch) * (canvas.height / patch) + (size_t)leading == tokens)
                return leading;
    return -1;
}

/* The kinds of output that can give an embedding, the best last. */
typedef enum embedding_kind {
    NO_EMBEDDING,
    TOKENS,
    UNNAMED_VECTOR,
    FEATURE_VECTOR,
    EMBEDDING_VECTOR
} embedding_kind;

static embedding_kind kind_of(const mfi_outputs *model, const mfi_view *view, bool is_raw) {
    const bool is_named = mfi_is_named_as_features(view);
    const bool is_real = view->dtype != MINFER_STRING && view->dtype != MINFER_COMPLEX64 &&
                         view->dtype != MINFER_COMPLEX128;
    if (!is_real || mfi_is_named(view, "text"))
        return NO_EMBEDDING;
    if (is_vector(view) && view->count > 1 && is_named)
        return mfi_is_named(view, "embed") ? EMBEDDING_VECTOR : FEATURE_VECTOR;
    if (!is_raw || mfi_is_integral(view) || is_named_as_classes(view))
        return NO_EMBEDDING;
    if (!is_named && model->count > MAX_ENCODER_OUTPUTS)
        return NO_EMBEDDING;
    /* With the task given as raw, a lone vector of any size is what the caller is after. */
    if (is_vector(view))
        return is_network_width(view->count) || ends_as_encoder(model, view) ||
                       (model->task_is_given && model->count == 1 && view->count > 1)
                   ? UNNAMED_VECTOR
                   : NO_EMBEDDING;
    if (view->rank != 3 || view->dims[1] != 1 || view->count == 0)
        return NO_EMBEDDING;
    const int leading = leading_tokens(model->canvas, view->dims[2]);
    return (is_named ? leading >= 0 : leading == 1 && is_network_width(view->dims[3]))
               ? TOKENS
               : NO_EMBEDDING;
}

void mfi_find_embedding(const mfi_outputs *model, minfer_recipe *recipe) {
    const bool is_raw = mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_RAW);
    embedding_kind best = NO_EMBEDDING;
    for (size_t i = 0; i < model->count; i++) {
        const mfi_view *view = &model->views[i];
        const embedding_kind kind = kind_of(model, view, is_raw);
        if (kind <= best || (!is_raw && i == recipe->output.main))
            continue;
        best = kind;
        recipe->embedding = (mfi_embedding_layout){
            i, kind == TOKENS ? view->dims[3] : view->count,
            kind == TOKENS && leading_tokens(model->canvas, view->dims[2]) == 0};
    }
    if (best == NO_EMBEDDING && recipe->output.may_be_embedding) {
        const mfi_view *view = &model->views[recipe->output.main];
        recipe->embedding = (mfi_embedding_layout){recipe->output.main, view->count};
        mfi_warn(
            recipe,
            "the %zu values of '%s' may be classes or an embedding, so both are given; labels, "
            "or the task 'classify' or 'raw', say which",
            view->count, view->name);
    }
    if (best == TOKENS)
        mfi_warn(recipe, "the embedding is the %s of '%s'",
                 recipe->embedding.averages ? "mean of the tokens" : "first token",
                 model->views[recipe->embedding.output].name);
    if (best == UNNAMED_VECTOR && !model->task_is_given)
        mfi_warn(recipe,
                 "the %zu values of '%s' are taken for an embedding; if they are classes, "
                 "give labels or the task 'classify'",
                 recipe->embedding.size, model->views[recipe->embedding.output].name);
}
