/* The commands, each defined in a file or folder of its own. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "arguments.h"

extern const command bench_command, check_command, compare_command, devices_command, image_command,
    info_command, kernel_bench_command, run_command;

/* What `minfer info` prints, for any command that has its flags. */
int describe_model(const arguments *call, const char *path);

#endif
