/* The entry point: picks the command, and answers --help and --version. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "report.h"

static const command *const commands[] = {&info_command,    &run_command,     &kernel_bench_command,
                                          &bench_command,   &compare_command, &check_command,
                                          &devices_command, &image_command};

static void print_flags(const char *title, const flag *group) {
    printf("\n%s:\n", title);
    for (; group->name; group++) {
        char *call = format_text("--%s %s", group->name, group->value ? group->value : "");
        printf("  %-24s %s\n", call, group->help);
        free(call);
    }
}

static void print_help(const command *chosen) {
    printf("Usage: %s [FLAGS]\n\n%s\n", chosen->usage, chosen->description);
    const char *heading = "\nOther commands, each with its own --help:\n";
    for (const command *const *other = commands; (*other)->name; other++) {
        if (*other == chosen || (chosen->name && strcmp(chosen->name, (*other)->name) != 0))
            continue;
        printf("%s  %-34s %s\n", heading, (*other)->usage, (*other)->summary);
        heading = "";
    }
    for (const flag_group *group = chosen->groups; group->title; group++)
        print_flags(group->title, group->flags);
    print_flags("General", common_flags);
    printf("\nExamples:\n%s\n", chosen->examples);
    puts("Exit status: 0 on success, 1 for a bad model or input, 2 for a wrong call.");
}

int main(int argc, char **argv) {
    os_start_program(&argc, &argv);
    json_start();

    arguments call = parse_arguments(argc, argv, commands);
    int status = EXIT_SUCCESS;
    if (has_flag(&call, "help"))
        print_help(call.command);
    else if (has_flag(&call, "version"))
        printf("minfer %s\n", minfer_version());
    else
        status = call.command->run(&call);
    free_arguments(&call);

    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout))
        return exit_status(FAIL("cannot write the results: %s", strerror(errno ? errno : EIO)));
    return status;
}
