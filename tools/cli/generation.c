/* Feeds a decoder as a program that generates text would. It knows the inputs by their usual names;
 * any others keep their generated values. */
#include "generation.h"

#include <stdlib.h>
#include <string.h>

#include "profile.h"
#include "report.h"
#include "timing.h"

const flag generation_flags[] = {
    {"prompt", "N", "for a decoder: time a prompt of N tokens (default: 128)"},
    {"tokens", "M", "and then M tokens, one at a time (default: 32)"},
    {"cache", "TYPE", "keep its KV cache as f16, or as the model has it (the default)"},
    {0},
};

enum {
    MOST_TOKENS = 1 << 24
};

bool wants_generation(const arguments *call) {
    return has_flag(call, "prompt") || has_flag(call, "tokens") || has_flag(call, "cache");
}

/* Gives the input's last axis this length, and counts along it from `first` in steps of `step`. */
static bool count_along(tensor *elements, size_t length, size_t first, size_t step) {
    minfer_dtype dtype = elements->dtype;
    tensor counted = {.dtype = MINFER_INT64, .rank = elements->rank};
    memcpy(counted.dims, elements->dims, sizeof counted.dims);
    if (counted.rank > 0)
        counted.dims[counted.rank - 1] = (int64_t)length;
    tensor_free(elements);
    *elements = counted;
    if (!tensor_allocate(elements))
        return false;
    for (size_t i = 0; i < elements->count; i++)
        ((int64_t *)elements->owned)[i] = (int64_t)(first + i % length * step);
    return dtype == MINFER_INT64 || tensor_convert(elements, dtype);
}

/* Embeddings are [batch, tokens, width]. */
static bool embed(tensor *elements, size_t tokens) {
    tensor zeros = {.dtype = elements->dtype,
                    .rank = 3,
                    .dims = {elements->dims[0], (int64_t)tokens, elements->dims[2]}};
    tensor_free(elements);
    *elements = zeros;
    return tensor_allocate(elements);
}

static bool is_named(const char *name, const char *usual) {
    return strcmp(name, usual) == 0 ||
           (strncmp(name, "decoder_", 8) == 0 && strcmp(name + 8, usual) == 0);
}

static bool advance(input *item, size_t past, size_t tokens) {
    const char *name = minfer_value_name(item->info);
    tensor *elements = &item->elements;
    if (is_named(name, "input_ids"))
        return count_along(elements, tokens, 1, 0);
    if (is_named(name, "inputs_embeds") && elements->rank == 3)
        return embed(elements, tokens);
    if (is_named(name, "attention_mask"))
        return count_along(elements, past + tokens, 1, 0);
    if (is_named(name, "position_ids") || is_named(name, "cache_position"))
        return count_along(elements, tokens, past, 1);
    return !is_named(name, "use_cache_branch") || count_along(elements, 1, past > 0, 0);
}

static bool run_tokens(open_model *opened, input_set *inputs, size_t past, size_t tokens,
                       double *seconds) {
    for (input *item = inputs->items; item < inputs->items + inputs->count; item++) {
        const char *name = minfer_value_name(item->info);
        if (!minfer_usual_state(opened->model, name) &&
            !(advance(item, past, tokens) && tensor_bind(&item->elements, opened->session, name)))
            return false;
    }
    double start = now();
    minfer_status status = minfer_run(opened->session);
    *seconds = now() - start;
    return succeeded(status);
}

typedef struct generation {
    size_t prompt, tokens;
    bool halves;
    double prompt_seconds, token_seconds, fastest_token;
} generation;

/* The prompt is timed the second time, when the memory is there. */
static bool measure(open_model *opened, input_set *inputs, generation *result) {
    minfer_session *session = opened->session;
    bool ok = succeeded(minfer_state_tie_usual(session)) &&
              succeeded(minfer_state_reserve(session, result->prompt + result->tokens,
                                             result->halves ? MINFER_FLOAT16 : MINFER_UNDEFINED));
    for (int i = 0; ok && i < 2; i++) {
        minfer_state_reset(session);
        ok = run_tokens(opened, inputs, 0, result->prompt, &result->prompt_seconds);
    }
    double *seconds = allocate(result->tokens, sizeof *seconds);
    for (size_t i = 0; ok && i < result->tokens; i++)
        ok = run_tokens(opened, inputs, result->prompt + i, 1, &seconds[i]);
    sort_numbers(seconds, result->tokens);
    result->token_seconds = percentile(seconds, result->tokens, 0.5);
    result->fastest_token = seconds[0];
    free(seconds);
    return ok;
}

static void report(const arguments *call, const open_model *opened, const generation *result) {
    size_t threads = minfer_thread_count(opened->session);
    double prompt_rate = (double)result->prompt / result->prompt_seconds;
    if (!has_flag(call, "json")) {
        print(STYLE_BOLD, "%s", opened->path);
        char *processors = processors_text(opened->model);
        print_line("  %s, %s, %zu thread%s%s", processors, minfer_precision(opened->model), threads,
                   plural(threads), result->halves ? ", f16 cache" : "");
        free(processors);
        print_line("  prompt       %.3f ms for %zu token%s, %.1f a second",
                   1e3 * result->prompt_seconds, result->prompt, plural(result->prompt),
                   prompt_rate);
        print_line("  token        %.3f ms, the median of %zu, %.1f a second",
                   1e3 * result->token_seconds, result->tokens, 1 / result->token_seconds);
        print_line("  fastest      %.3f ms", 1e3 * result->fastest_token);
        return;
    }
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "model", opened->path);
    add_processors_json(object, opened->model);
    json_add_count(object, "threads", threads);
    json_add_count(object, "prompt", result->prompt);
    json_add_count(object, "tokens", result->tokens);
    json_add_number(object, "prompt_ms", 1e3 * result->prompt_seconds);
    json_add_number(object, "prompt_tokens_per_second", prompt_rate);
    json_add_number(object, "token_ms", 1e3 * result->token_seconds);
    json_add_number(object, "min_token_ms", 1e3 * result->fastest_token);
    json_add_number(object, "tokens_per_second", 1 / result->token_seconds);
    json_print(object);
}

bool bench_generation(const arguments *call, open_model *opened, input_set *inputs) {
    const char *cache = flag_text(call, "cache"), *trace = flag_text(call, "trace");
    if (cache && strcmp(cache, "f16") != 0 && strcmp(cache, "f32") != 0)
        wrong_call("--cache takes f16 or f32, not '%s'", cache);
    if (has_flag(call, "runs") || has_flag(call, "profile"))
        wrong_call("--runs and --profile do not go with --prompt or --tokens; --trace does");
    generation result = {flag_integer(call, "prompt", 1, MOST_TOKENS, 128),
                         flag_integer(call, "tokens", 1, MOST_TOKENS, 32),
                         cache && strcmp(cache, "f16") == 0};
    if ((trace && !model_start_profiling(opened)) || !measure(opened, inputs, &result))
        return false;
    report(call, opened, &result);
    return !trace || trace_save(trace, opened->session);
}
