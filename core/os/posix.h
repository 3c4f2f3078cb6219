/* What posix.c and posix_libraries.c ask of the file for their system. */
#ifndef MF_CORE_OS_POSIX_H
#define MF_CORE_OS_POSIX_H

#include "core/os.h"

/* A new worker calls this first, to say where it may run. */
void mf_posix_place_thread(void);

extern const char mf_posix_library_suffix[];
/* The path of the library or program that holds minfer's code; null in a fully static program. */
const char *mf_posix_own_module(void);

#endif
