/* `minfer compare A B`: how far a quantised or converted model is from its original. */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "compare/compare.h"
#include "timing.h"

/* Above float32's rounding, even after many layers, and below float16's. */
static const double usual_tolerance = 1e-4;

static void list_outputs(const model_pair *pair, comparison *found) {
    const minfer_model *original = pair->sides[ORIGINAL].opened.model;
    found->output_count = minfer_output_count(original);
    found->outputs = allocate(found->output_count, sizeof *found->outputs);
    for (size_t i = 0; i < found->output_count; i++) {
        found->outputs[i].name = minfer_value_name(minfer_output_info(original, i));
        found->outputs[i].counterpart = counterpart(pair, minfer_output_info, i);
    }
}

static bool add_outputs(const model_pair *pair, comparison *found, double *worst) {
    for (size_t i = 0; i < found->output_count; i++) {
        output_gap *gap = &found->outputs[i];
        const minfer_value *a = minfer_output(pair->sides[ORIGINAL].opened.session, i);
        const minfer_value *b =
            minfer_output(pair->sides[CHANGED].opened.session, gap->counterpart);
        double error = 0;
        if (b && !output_add(gap, a, b, &error))
            return false;
        *worst = fmax(*worst, error);
    }
    return true;
}

/* Null unless both models' answers are of one kind. */
static const char *shared_task(const model_pair *pair) {
    const char *task = minfer_recipe_task(pair->sides[ORIGINAL].recipe);
    const minfer_recipe *other = pair->sides[CHANGED].recipe;
    return !other || has_task(other, task) ? task : NULL;
}

/* A model that is damaged enough has outputs that make no answer, and is still to be compared. */
static bool run_side(model_pair *pair, const sample *next, int which, minfer_answer **answer,
                     sample_gap *gap) {
    minfer_session *session = pair->sides[which].opened.session;
    if (sample_run(pair, next, which, session, answer))
        return true;
    if (!next->photo)
        return false;
    append_text(&gap->change, "%s%c gives no answer: %s", gap->change ? "; " : "", "AB"[which],
                minfer_image_last_error());
    return sample_run(pair, next, which, session, NULL);
}

static bool compare_sample(model_pair *pair, sample *next, comparison *found, sample_gap *gap) {
    minfer_answer *answers[SIDES] = {0};
    bool ok = sample_read(pair, next);
    for (int which = 0; ok && which < SIDES; which++)
        ok = run_side(pair, next, which, &answers[which], gap);
    ok = ok && add_outputs(pair, found, &gap->error);
    if (ok && gap->change)
        found->answers.photos++;
    else if (ok && next->photo && shared_task(pair))
        gap->change =
            answers_add(&found->answers, shared_task(pair), answers[ORIGINAL], answers[CHANGED]);
    for (int which = 0; which < SIDES; which++)
        minfer_answer_free(answers[which]);
    return ok;
}

/* Takes over the sample's path and photo. The photo stays only while it is the worst. */
static bool add_sample(model_pair *pair, sample next, comparison *found) {
    sample_gap gap = {next.path};
    if (!compare_sample(pair, &next, found, &gap)) {
        free(gap.change);
        free(next.path);
        free(next.photo);
        return false;
    }
    found->samples = reallocate(found->samples, found->sample_count + 1, sizeof gap);
    found->samples[found->sample_count++] = gap;
    if (found->sample_count == 1 || gap.error > found->worst_error) {
        free(found->worst.photo);
        found->worst = next;
        found->worst_error = gap.error;
    } else {
        free(next.photo);
    }
    return true;
}

/* Prints each failure, and is then false. Without files, the flags give the one sample. */
static bool add_samples(model_pair *pair, const photo_list *files, comparison *found) {
    if (files->count == 0)
        return exit_status(add_sample(pair, (sample){0}, found)) == EXIT_SUCCESS;
    bool all_ran = true;
    photo_feed feed = {files};
    for (fed_photo next; feed_next(&feed, &next);) {
        if (!next.is_readable)
            free(next.bytes);
        else if (add_sample(pair, (sample){photo_name(&next.source), next.bytes, next.size}, found))
            continue;
        note("%s", failure());
        all_ran = false;
    }
    feed_free(&feed);
    return all_ran;
}

/* `runs` is zero to let the time decide. */
static bool compare_speed(model_pair *pair, size_t runs, comparison *found) {
    minfer_session *sessions[SIDES];
    for (int which = 0; which < SIDES; which++) {
        sessions[which] = pair->sides[which].opened.session;
        if (!sample_run(pair, &found->worst, which, sessions[which], NULL))
            return false;
    }
    run_times times[SIDES] = {0};
    const bool ok = time_runs(sessions, SIDES, runs, times);
    for (int which = 0; which < SIDES; which++) {
        if (ok)
            found->seconds[which] = percentile(times[which].seconds, times[which].count, 0.5);
        free(times[which].seconds);
    }
    found->runs = times[ORIGINAL].count;
    return ok;
}

/* What is known is printed even if the tensors inside cannot be had. */
static bool finish(model_pair *pair, size_t runs, comparison *found) {
    if (!sample_read(pair, &found->worst) || !compare_speed(pair, runs, found))
        return false;
    const bool ok = compare_tensors(pair, &found->worst, &found->tensors);
    (has_flag(pair->call, "json") ? print_comparison_json : print_comparison)(pair, found);
    return ok;
}

static void comparison_free(comparison *found) {
    for (size_t i = 0; i < found->sample_count; i++) {
        free(found->samples[i].path);
        free(found->samples[i].change);
    }
    free(found->samples);
    free(found->outputs);
    free(found->worst.photo);
    free(found->tensors.items);
}

static int compare(const arguments *call) {
    if (call->operand_count < SIDES)
        wrong_call("compare needs two models: the original, and then the changed one");
    const size_t runs = flag_integer(call, "runs", 1, MAX_ASKED_RUNS, 0);
    comparison found = {.tolerance = flag_number(call, "tolerance", 0, 1e9, usual_tolerance)};
    photo_list files = {0};
    model_pair pair = {0};
    bool ok = list_samples(call, &files) && pair_open(call, &files, &pair), all_ran = false;
    if (ok) {
        list_outputs(&pair, &found);
        all_ran = add_samples(&pair, &files, &found);
        ok = found.sample_count == 0 || finish(&pair, runs, &found);
    }
    comparison_free(&found);
    pair_close(&pair);
    photos_free(&files);
    return ok && !all_ran ? EXIT_BAD_INPUT : exit_status(ok);
}

static const flag compare_flags[] = {
    {"tolerance", "E", "the error at which two tensors part (default: 1e-4)"},
    {"runs", "N", "timed runs of each model (default: as many as fit in 2 seconds)"},
    {"verbose", NULL, "list every tensor, and every photo whose answer changes"},
    {0},
};

const command compare_command = {
    .name = "compare",
    .usage = "minfer compare A B [FILE...]",
    .summary = "measure a quantised or converted model against its original",
    .description =
        "Runs the models A and B on the same photos or tensors, and shows how far B is from A\n"
        "in answers and in speed, and the first tensor where they part. A FILE is a photo, a\n"
        ".npy or .pb tensor, or a folder of those. Without any, inputs are generated.",
    .examples = "  minfer compare resnet50.onnx resnet50_int8.onnx photos/\n"
                "  minfer compare model.onnx model_f16.onnx samples/*.npy --json\n"
                "  minfer compare bert.onnx bert_int8.onnx --input input_ids=ids.npy\n",
    .groups = {{"Comparing", compare_flags},
               {"Inputs", generated_input_flags},
               {"Answers for photos", answer_flags},
               {"Preprocessing of photos", preprocessing_flags},
               {"Running the models", model_flags}},
    .run = compare,
};
