/* Between UTF-8 and the UTF-16 of Windows. windows_files.c implements it. */
#ifndef TOOLS_WIDE_H
#define TOOLS_WIDE_H

#include <wchar.h>

/* The caller frees the result, which is null on failure. */
char *os_narrow(const wchar_t *wide);

#endif
