/* The process, for os.h on Windows. The files are in windows_files.c. */
#include "os.h"

#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <psapi.h>
#include <shellapi.h>

#include "buffer.h"
#include "wide.h"

/* ---- Arguments ---- */

/* Adds the files that match, since the shells here leave wildcards to the program. */
static bool add_matches(byte_buffer *arguments, const char *pattern, const wchar_t *wide) {
    const char *name = os_file_name(pattern);
    WIN32_FIND_DATAW found;
    const HANDLE search = strpbrk(name, "*?") ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    if (search == INVALID_HANDLE_VALUE)
        return false;
    const size_t before = arguments->size;
    do {
        char *match = os_narrow(found.cFileName), *path;
        if (match && match[0] != '.' && !(found.dwFileAttributes & FILE_ATTRIBUTE_HIDDEN) &&
            asprintf(&path, "%.*s%s", (int)(name - pattern), pattern, match) >= 0)
            buffer_append(arguments, &path, sizeof path);
        free(match);
    } while (FindNextFileW(search, &found));
    FindClose(search);
    return arguments->size != before;
}

/* Those that main gets have lost what the system's code page lacks. They stay if memory runs out.
 */
static void read_arguments(int *argc, char ***argv) {
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    byte_buffer arguments = {.failed = !wide};
    for (int i = 0; !arguments.failed && i < count; i++) {
        char *argument = os_narrow(wide[i]);
        if (!argument)
            arguments.failed = true;
        else if (add_matches(&arguments, argument, wide[i]))
            free(argument);
        else
            buffer_append(&arguments, &argument, sizeof argument);
    }
    LocalFree(wide);
    buffer_append(&arguments, &(char *){NULL}, sizeof(char *));
    if (arguments.failed)
        return;
    *argc = (int)(arguments.size / sizeof(char *)) - 1;
    *argv = (char **)arguments.bytes;
}

/* ---- The console ---- */

static HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

/* The console outlives the program, and would keep its code page. */
static UINT callers_code_page;

static void restore_console(void) {
    fflush(NULL);
    SetConsoleOutputCP(callers_code_page);
}

static BOOL WINAPI restore_on_interrupt(DWORD event) {
    (void)event;
    SetConsoleOutputCP(callers_code_page);
    return FALSE; /* the program still ends */
}

static void allow_escape_sequences(FILE *stream) {
    DWORD mode;
    if (GetConsoleMode(handle_of(stream), &mode))
        SetConsoleMode(handle_of(stream),
                       mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

bool os_is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode) && mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING;
}

/* The C library may write byte by byte, and not every console puts a character together again. */
void os_write_text(FILE *stream, const char *text) {
    DWORD mode, written;
    const int count = GetConsoleMode(handle_of(stream), &mode)
                          ? MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0)
                          : 0;
    wchar_t *wide = count > 0 ? calloc(count, sizeof *wide) : NULL;
    if (!wide) {
        fputs(text, stream);
        return;
    }
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    fflush(stream);
    WriteConsoleW(handle_of(stream), wide, count - 1, &written, NULL);
    free(wide);
}

void os_start_program(int *argc, char ***argv) {
    read_arguments(argc, argv);
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    allow_escape_sequences(stdout);
    allow_escape_sequences(stderr);
    callers_code_page = GetConsoleOutputCP();
    if (callers_code_page != 0 && SetConsoleOutputCP(CP_UTF8)) {
        atexit(restore_console);
        SetConsoleCtrlHandler(restore_on_interrupt, TRUE);
    }
}

/* ---- The rest ---- */

unsigned long os_process_id(void) {
    return GetCurrentProcessId();
}

size_t os_peak_memory(void) {
    PROCESS_MEMORY_COUNTERS memory;
    return K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory)
               ? memory.PeakWorkingSetSize
               : 0;
}

double os_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

void *os_allocate_aligned(size_t alignment, size_t bytes) {
    return _aligned_malloc(bytes ? bytes : 1, alignment);
}

void os_free_aligned(void *block) {
    _aligned_free(block);
}

/* MinGW's strtod has no form that takes a locale. In a copy, the locale's mark and the point change
 * places, so the one is read and the other ends the number. */
double os_parse_number(const char *text, char **end) {
    const char mark = localeconv()->decimal_point[0];
    char copy[128] = "", *stop;
    for (size_t i = 0; i + 1 < sizeof copy && text[i]; i++)
        copy[i] = text[i] == '.' ? mark : text[i] == mark ? '.' : text[i];
    const double number = strtod(copy, &stop);
    if (end)
        *end = (char *)text + (stop - copy);
    return number;
}
