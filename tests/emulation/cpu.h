/* Included before the x86 backend's sources, so that they ask the emulated CPU what it has. */
#ifndef TESTS_EMULATION_CPU_H
#define TESTS_EMULATION_CPU_H

#include <stdbool.h>

/* Whether the CPU that MINFER_EMULATE names has that feature, or is of that vendor. */
bool emulated_cpu_has(const char *name);

#define __builtin_cpu_supports(feature) emulated_cpu_has(feature)
#define __builtin_cpu_is(vendor) emulated_cpu_has(vendor)

#endif
