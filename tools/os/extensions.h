/* The functions beyond ISO C that the tools may call by their usual names. glibc and musl have
 * them. On other systems, the build includes this header ahead of every file of the tools. */
#ifndef TOOLS_EXTENSIONS_H
#define TOOLS_EXTENSIONS_H

/* Whatever these declare must come before the macros. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) int os_asprintf(char **text, const char *format, ...);
int os_vasprintf(char **text, const char *format, va_list arguments);
void *os_reallocarray(void *block, size_t count, size_t size);
void *os_mempcpy(void *to, const void *from, size_t bytes);
void *os_memmem(const void *bytes, size_t size, const void *part, size_t part_size);
char *os_stpcpy(char *to, const char *from);
char *os_strndup(const char *text, size_t most);
char *os_strcasestr(const char *text, const char *part);
int os_strverscmp(const char *one, const char *other);
double os_erand48(unsigned short state[3]);

#undef mempcpy
#undef stpcpy
#define asprintf os_asprintf
#define vasprintf os_vasprintf
#define reallocarray os_reallocarray
#define mempcpy os_mempcpy
#define memmem os_memmem
#define stpcpy os_stpcpy
#define strndup os_strndup
#define strcasestr os_strcasestr
#define strverscmp os_strverscmp
#define erand48 os_erand48

/* Every system has strdup, strnlen, strcasecmp and strncasecmp. */

#endif
