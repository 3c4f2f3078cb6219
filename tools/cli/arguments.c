/* Parses the command line against the flags that the commands declare. */
#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "report.h"
#include "spelling.h"

const flag common_flags[] = {
    {"json", NULL, "print results as JSON, one object a line"},
    {"help", NULL, "show this help"},
    {"version", NULL, "show the version"},
    {0},
};

/* getopt_long gives this plus the flag's index, clear of every character. */
enum {
    FIRST_FLAG_CODE = 256
};

typedef struct option_list {
    struct option *items; /* ends with a zeroed one */
    size_t count;
} option_list;

static void add_options(option_list *list, const flag *group) {
    for (; group->name; group++) {
        size_t at = 0;
        while (at < list->count && strcmp(list->items[at].name, group->name) != 0)
            at++;
        if (at < list->count)
            continue;
        list->items = reallocate(list->items, ++list->count + 1, sizeof *list->items);
        list->items[at] =
            (struct option){group->name, group->value != NULL, NULL, FIRST_FLAG_CODE + (int)at};
        list->items[at + 1] = (struct option){0};
    }
}

static bool in_group(const flag *group, const char *name) {
    while (group->name && strcmp(group->name, name) != 0)
        group++;
    return group->name != NULL;
}

static bool takes_flag(const command *chosen, const char *name) {
    for (const flag_group *group = chosen->groups; group->title; group++)
        if (in_group(group->flags, name))
            return true;
    return in_group(common_flags, name);
}

/* Whether a flag is of use to the command whose name has been read so far, if one has. */
static bool may_apply(const char *name, const command *const *commands, const arguments *call) {
    if (call->operand_count == 0)
        return true;
    bool named = false;
    for (; (*commands)->name; commands++) {
        if (strcmp(call->operands[0], (*commands)->name) != 0)
            continue;
        if (takes_flag(*commands, name))
            return true;
        named = true;
    }
    return !named && takes_flag(*commands, name);
}

static _Noreturn void refuse_flag(const char *word, const struct option *known,
                                  const command *const *commands, const arguments *call) {
    char *typed = format_text("%.*s", (int)strcspn(word, "="), word), *completions = NULL;
    suggestion best = {typed + strspn(typed, "-")};
    for (; known->name; known++) {
        if (!may_apply(known->name, commands, call))
            continue;
        offer_word(&best, known->name);
        if (strlen(best.typed) > 1 && strncmp(known->name, best.typed, strlen(best.typed)) == 0)
            append_text(&completions, "%s%s", completions ? " or --" : "", known->name);
    }
    if (completions || best.word)
        wrong_call("unknown flag %s; did you mean --%s?", typed,
                   completions ? completions : best.word);
    wrong_call("unknown flag %s", typed);
}

/* A first operand that is no command is a model, unless there is none and it is nearly a command.
 */
static void refuse_mistyped_command(const char *word, const command *const *commands) {
    if (strpbrk(word, "./") || is_file(word) || is_folder(word))
        return;
    suggestion best = {word};
    offer_word(&best, "help");
    for (; (*commands)->name; commands++)
        offer_word(&best, (*commands)->name);
    if (best.word && strcmp(best.word, word) != 0)
        wrong_call("%s is no command and no file; did you mean `minfer %s`?", word, best.word);
}

/* Flags may stand before the command's name, so they are read against those of all commands. */
static void read_flags(int argc, char **argv, const command *const *commands, arguments *call) {
    option_list options = {allocate(1, sizeof(struct option))};
    add_options(&options, common_flags);
    const command *const *each = commands;
    do {
        for (const flag_group *group = (*each)->groups; group->title; group++)
            add_options(&options, group->flags);
    } while ((*each++)->name);

    while (optind < argc) {
        const char *word = argv[optind];
        /* The leading dash hands operands over in order, whatever POSIXLY_CORRECT says. */
        int code = getopt_long(argc, argv, "-:h", options.items, NULL);
        if (code == -1)
            break;
        if (code == 1 && call->operand_count == 0 && strcmp(word, "help") == 0)
            code = 'h';
        if (code == 1) {
            if (call->operand_count == 0)
                refuse_mistyped_command(word, commands);
            call->operands[call->operand_count++] = optarg;
        } else if (code == ':') {
            wrong_call("%s needs a value", word);
        } else if (code == '?' && optopt >= FIRST_FLAG_CODE) {
            wrong_call("--%s takes no value", options.items[optopt - FIRST_FLAG_CODE].name);
        } else if (code == '?') {
            refuse_flag(word, options.items, commands, call);
        } else {
            const char *name = code == 'h' ? "help" : options.items[code - FIRST_FLAG_CODE].name;
            call->flags = reallocate(call->flags, call->flag_count + 1, sizeof(given_flag));
            call->flags[call->flag_count++] = (given_flag){name, optarg ? optarg : ""};
        }
    }
    while (optind < argc)
        call->operands[call->operand_count++] = argv[optind++];
    free(options.items);
}

static bool is_called(const command *candidate, const arguments *call) {
    return call->operand_count > 0 && strcmp(call->operands[0], candidate->name) == 0 &&
           (!candidate->selector || has_flag(call, candidate->selector));
}

arguments parse_arguments(int argc, char **argv, const command *const *commands) {
    arguments call = {.operands = allocate((size_t)argc, sizeof(char *))};
    read_flags(argc, argv, commands, &call);

    while ((*commands)->name && !is_called(*commands, &call))
        commands++;
    call.command = *commands;
    if (call.command->name)
        memmove(call.operands, call.operands + 1, --call.operand_count * sizeof(char *));

    for (size_t i = 0; i < call.flag_count && !has_flag(&call, "help"); i++)
        if (!takes_flag(call.command, call.flags[i].name))
            wrong_call("--%s does not apply to `%s`", call.flags[i].name, call.command->usage);
    return call;
}

void free_arguments(arguments *call) {
    free(call->operands);
    free(call->flags);
}

const char *flag_at(const arguments *call, const char *name, size_t index) {
    for (size_t i = 0; i < call->flag_count; i++)
        if (strcmp(call->flags[i].name, name) == 0 && index-- == 0)
            return call->flags[i].value;
    return NULL;
}

const char *flag_text(const arguments *call, const char *name) {
    for (size_t i = call->flag_count; i-- > 0;)
        if (strcmp(call->flags[i].name, name) == 0)
            return call->flags[i].value;
    return NULL;
}

size_t flag_integer(const arguments *call, const char *name, size_t least, size_t most,
                    size_t otherwise) {
    const char *text = flag_text(call, name);
    if (!text)
        return otherwise;
    int64_t value;
    size_t count;
    if (!parse_sizes(text, &value, 1, &count) || (size_t)value < least || (size_t)value > most)
        wrong_call("--%s takes a whole number from %zu to %zu, not '%s'", name, least, most, text);
    return (size_t)value;
}

double flag_number(const arguments *call, const char *name, double least, double most,
                   double otherwise) {
    const char *text = flag_text(call, name);
    if (!text)
        return otherwise;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        wrong_call("--%s takes a number from %g to %g, not '%s'", name, least, most, text);
    return value;
}

const char *model_operand(const arguments *call) {
    if (call->operand_count == 0)
        wrong_call("%s needs a model", call->command->name);
    if (call->operand_count > 1)
        wrong_call("%s takes one model, but '%s' follows it", call->command->name,
                   call->operands[1]);
    return call->operands[0];
}

bool parse_sizes(const char *text, int64_t *sizes, size_t most, size_t *count) {
    for (*count = 0; *count < most && isdigit((unsigned char)*text);) {
        char *end;
        errno = 0;
        sizes[(*count)++] = strtoll(text, &end, 10);
        if (errno || !*end)
            return errno == 0;
        if (!strchr("xX,", *end))
            return false;
        text = end + 1;
    }
    return false;
}
