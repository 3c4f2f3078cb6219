/* Tries each task's rule on a model's outputs. The first finding wins, if it accounts for the other
 * outputs too. Otherwise the task is "raw", and a warning says what stood in the way. */
#include <stdlib.h>
#include <string.h>

#include "answer/detectors/detectors.h"
#include "answer/guess/guess.h"

enum {
    /* The side of a trial run's canvas where nothing gives one: small, and fit for any stride. */
    TRIAL_SIDE = 256
};

/* ---- The trial run ---- */

struct mfi_trial {
    bool was_tried, succeeded;
    minfer_session *session;
    minfer_frame *frame;
    mfi_numbers output; /* the last that was asked for */
};

static bool declares_shapes(const minfer_recipe *recipe) {
    for (size_t i = 0; i < minfer_output_count(recipe->model); i++) {
        const minfer_value *info = minfer_output_info(recipe->model, i);
        if (minfer_value_rank(info) < 0 || minfer_value_dtype(info) == MINFER_UNDEFINED)
            return false;
        for (int32_t axis = 1; axis < minfer_value_rank(info); axis++)
            if (minfer_value_dims(info)[axis] < 0)
                return false;
    }
    return true;
}

static mfi_extent trial_canvas(const minfer_recipe *recipe) {
    const mfi_extent fixed = recipe->input.fixed;
    const double *size = recipe->settings[MFI_KEY_SIZE].values;
    if (mfi_is_set(recipe, MFI_KEY_SIZE))
        return (mfi_extent){(size_t)size[1], (size_t)size[0]};
    return (mfi_extent){fixed.width ? fixed.width : TRIAL_SIDE,
                        fixed.height ? fixed.height : TRIAL_SIDE};
}

/* Runs the model at most once. That fails if it needs an input that only the caller can bind. */
static bool run_trial(const mfi_outputs *model) {
    const minfer_recipe *recipe = model->recipe;
    struct mfi_trial *trial = model->trial;
    const mfi_placement placement = {model->canvas, model->canvas, model->canvas};
    if (!trial->was_tried &&
        minfer_session_new(recipe->model, NULL, &trial->session) == MINFER_OK &&
        mfi_frame_new(recipe, placement, &trial->frame) == MINFER_OK) {
        memset(trial->frame->data, 0, trial->frame->bytes);
        trial->succeeded = minfer_frame_run(trial->frame, trial->session, NULL) == MINFER_OK;
    }
    trial->was_tried = true;
    return trial->succeeded;
}

const mfi_numbers *mfi_trial_values(const mfi_outputs *model, size_t output) {
    static const mfi_numbers unknown = {0};
    mfi_numbers *numbers = &model->trial->output;
    free(numbers->values);
    numbers->values = NULL;
    const bool is_known =
        run_trial(model) &&
        mfi_read_numbers(model->recipe, minfer_output(model->trial->session, output), numbers) ==
            MINFER_OK &&
        memcmp(numbers->view.dims, model->views[output].dims, sizeof numbers->view.dims) == 0;
    return is_known ? numbers : &unknown;
}

/* ---- Accounting for every output ---- */

static bool is_read(const mfi_outputs *model, const mfi_finding *found, size_t output) {
    const mfi_output_layout *layout = &found->layout;
    return output == layout->main || output == layout->scores || output == layout->ids ||
           output == layout->masks || found->detector == MFI_DETECTOR_YUNET ||
           mfi_is_named(&model->views[output], "num_");
}

/* What any model may give beside its answer: features, a second head like the main one, or the
 * number of a classifier's best class. */
static bool is_by_product(const mfi_view *view, const mfi_view *main) {
    return mfi_is_named_as_features(view) || mfi_is_named(view, "aux attention") ||
           (view->rank > 0 && memcmp(view->dims, main->dims, sizeof view->dims) == 0) ||
           (mfi_is_integral(view) && view->count <= 1);
}

/* An output that speaks against the finding, or null. */
static const mfi_view *find_objection(const mfi_outputs *model, mfi_task task,
                                      const mfi_finding *found) {
    if (task == MFI_TASK_DETECT && found->detector != MFI_DETECTOR_YUNET) {
        const mfi_view *other_grid = mfi_find_other_grid(model, &found->layout);
        if (other_grid)
            return other_grid;
    }
    const mfi_view *main = &model->views[found->layout.main];
    for (size_t i = 0; i < model->count && !model->task_is_given && !found->layout.is_confirmed;
         i++)
        if (!is_read(model, found, i) && !is_by_product(&model->views[i], main) &&
            !(task == MFI_TASK_CLASSIFY && mfi_is_another_head(&model->views[i], main)))
            return &model->views[i];
    return NULL;
}

static void name_unread_outputs(const mfi_outputs *model, const mfi_finding *found,
                                minfer_recipe *recipe) {
    size_t count = 0;
    const char *name = NULL;
    for (size_t i = 0; i < model->count; i++)
        if (!is_read(model, found, i) &&
            !(recipe->embedding.size && i == recipe->embedding.output) && count++ == 0)
            name = model->views[i].name;
    if (count == 1)
        mfi_warn(recipe, "the output '%s' is not read", name);
    else if (count > 1)
        mfi_warn(recipe, "%zu outputs are not read, such as '%s'", count, name);
}

/* ---- Choosing ---- */

static minfer_status adopt(const mfi_outputs *model, mfi_task task, const mfi_finding *found,
                           minfer_recipe *recipe) {
    mfi_source shapes = {recipe->settings, mfi_from_shapes};
    recipe->output = found->layout;
    mfi_offer(&shapes, MFI_KEY_TASK, task);
    if (task == MFI_TASK_DETECT)
        mfi_offer(&shapes, MFI_KEY_DETECTOR, found->detector);
    if (found->layout.scores != MFI_NO_OUTPUT) /* keypoints are read only from one table */
        recipe->head.keypoints = 0;
    recipe->head.gives_depth |= mfi_names_depth(&model->views[found->layout.main]);
    mfi_find_embedding(model, recipe);
    name_unread_outputs(model, found, recipe);
    if (found->detector != MFI_DETECTOR_YUNET)
        return MINFER_OK;
    recipe->head = (mfi_head){.keypoints = MFI_YUNET_KEYPOINTS, .keypoint_columns = 2};
    if (recipe->labels.count > 0)
        return MINFER_OK;
    recipe->labels.source = mfi_from_shapes;
    return mfi_labels_parse("face", strlen("face"), &recipe->labels);
}

/* The first finding that another output spoke against. */
typedef struct rejection {
    mfi_task task;
    const mfi_view *main, *objection;
} rejection;

static minfer_status give_up(const mfi_outputs *model, rejection first, minfer_recipe *recipe) {
    if (model->task_is_given && first.objection)
        return IMAGE_FAIL(INVALID,
                          "the outputs '%s' and '%s' hold the boxes of separate grids, "
                          "which are not decoded; the task 'raw' shows them as they are",
                          first.main->name, first.objection->name);
    if (model->task_is_given)
        return IMAGE_FAIL(INVALID, "no output of the model has a shape for the task '%s'%s",
                          mfi_key_word(MFI_KEY_TASK, mfi_choice(recipe, MFI_KEY_TASK)),
                          mfi_is_set(recipe, MFI_KEY_DETECTOR) ? " with that detector" : "");
    mfi_offer(&(mfi_source){recipe->settings, mfi_from_shapes}, MFI_KEY_TASK, MFI_TASK_RAW);
    if (first.objection)
        mfi_warn(recipe,
                 "the output '%s' has a shape for the task '%s', but that leaves '%s' "
                 "unexplained, so nothing is decoded",
                 first.main->name, mfi_key_word(MFI_KEY_TASK, (int)first.task),
                 first.objection->name);
    mfi_find_embedding(model, recipe);
    return MINFER_OK;
}

static minfer_status apply_rules(const mfi_outputs *model, minfer_recipe *recipe) {
    static const struct {
        mfi_task task;
        mfi_rule *fits;
    } rules[] = {
        {MFI_TASK_DETECT, mfi_has_yunet},         {MFI_TASK_DETECT, mfi_has_boxes_and_scores},
        {MFI_TASK_DETECT, mfi_has_rows_of_boxes}, {MFI_TASK_CLASSIFY, mfi_has_classes},
        {MFI_TASK_IMAGE, mfi_has_picture},        {MFI_TASK_SEGMENT, mfi_has_segments}};
    if (mfi_chosen(recipe, MFI_KEY_TASK, MFI_TASK_RAW)) {
        mfi_find_embedding(model, recipe);
        return MINFER_OK;
    }
    rejection first = {0};
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        const mfi_task task = rules[rule].task;
        if (model->task_is_given && !mfi_chosen(recipe, MFI_KEY_TASK, (int)task))
            continue;
        for (size_t i = 0; i < model->count; i++) {
            mfi_finding found = {{i, MFI_NO_OUTPUT, MFI_NO_OUTPUT, MFI_NO_OUTPUT}};
            if (model->views[i].rank == 0 || !rules[rule].fits(model, &found))
                continue;
            const mfi_view *objection = find_objection(model, task, &found);
            if (!objection)
                return adopt(model, task, &found, recipe);
            if (!first.objection)
                first = (rejection){task, &model->views[i], objection};
        }
    }
    return give_up(model, first, recipe);
}

minfer_status mfi_recognise_outputs(minfer_recipe *recipe) {
    if (mfi_is_set(recipe, MFI_KEY_DETECTOR))
        mfi_offer(&(mfi_source){recipe->settings, recipe->settings[MFI_KEY_DETECTOR].source},
                  MFI_KEY_TASK, MFI_TASK_DETECT);
    struct mfi_trial trial = {0};
    mfi_outputs model = {recipe, .count = minfer_output_count(recipe->model),
                         .canvas = trial_canvas(recipe),
                         .task_is_given = mfi_is_set(recipe, MFI_KEY_TASK), .trial = &trial};
    model.views = mfi_allocate(model.count, sizeof(mfi_view));
    if (!model.views)
        return OUT_OF_MEMORY();
    const bool ran = !declares_shapes(recipe) && run_trial(&model);
    for (size_t i = 0; i < model.count; i++)
        model.views[i] = mfi_view_of(recipe, ran ? minfer_output(trial.session, i)
                                                 : minfer_output_info(recipe->model, i));
    const minfer_status status = apply_rules(&model, recipe);
    free(trial.output.values);
    minfer_session_free(trial.session);
    minfer_frame_free(trial.frame);
    free(model.views);
    return status;
}
