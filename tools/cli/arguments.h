/* The parsed command line. A wrong flag or value exits with EXIT_WRONG_CALL. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct arguments arguments;

typedef struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* what the help calls its value; null for a switch */
    const char *help;
} flag;

/* Flags that the help shows under one title. */
typedef struct flag_group {
    const char *title;
    const flag *flags; /* a null name ends them */
} flag_group;

/* Each command's file defines one of these, and main.c lists them. */
typedef struct command {
    const char *name; /* null for the command that takes images */
    /* A flag of its own that picks this command over a later one of the same name, or null. */
    const char *selector;
    const char *usage;
    const char *summary;
    const char *description;
    const char *examples;
    flag_group groups[9];          /* a null title ends them */
    int (*run)(const arguments *); /* gives the exit status */
} command;

typedef struct given_flag {
    const char *name;
    const char *value; /* "" for a switch */
} given_flag;

struct arguments {
    const command *command;
    char **operands; /* after the command's name */
    size_t operand_count;
    given_flag *flags;
    size_t flag_count;
};

/* --json, --help and --version, which every command takes without listing them. */
extern const flag common_flags[];

/* `commands` ends with the nameless one. */
arguments parse_arguments(int argc, char **argv, const command *const *commands);
void free_arguments(arguments *call);

/* The last value given for a flag, or null. */
const char *flag_text(const arguments *call, const char *name);
/* The values of a repeated flag in order, then null. */
const char *flag_at(const arguments *call, const char *name, size_t index);
static inline bool has_flag(const arguments *call, const char *name) {
    return flag_text(call, name) != NULL;
}
/* A whole number from `least` to `most`, or `otherwise` without the flag. */
size_t flag_integer(const arguments *call, const char *name, size_t least, size_t most,
                    size_t otherwise);
/* A number from `least` to `most`, or `otherwise` without the flag. */
double flag_number(const arguments *call, const char *name, double least, double most,
                   double otherwise);

/* The one operand of a command that takes a model and nothing else. */
const char *model_operand(const arguments *call);

/* Reads "1x3x224x224" or "1,3,224,224". False if it is not that, or has more than `most`. */
bool parse_sizes(const char *text, int64_t *sizes, size_t most, size_t *count);

#endif
