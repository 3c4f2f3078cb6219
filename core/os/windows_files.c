/* The files and shared libraries of core/os.h on Windows, whose own paths are UTF-16. */
#include "core/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

const bool mf_os_has_windows_paths = true;

/* Has the system's words for its last error, which is also what the functions below set. */
static minfer_status system_failure(minfer_status status) {
    const DWORD error = GetLastError();
    wchar_t wide[256];
    char text[3 * MF_COUNT_OF(wide)];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  error, 0, wide, MF_COUNT_OF(wide), NULL);
    while (length > 0 && wcschr(L". \r\n", wide[length - 1]))
        length--;
    const int size = WideCharToMultiByte(CP_UTF8, 0, wide, length, text, sizeof text, NULL, NULL);
    if (error == ERROR_NOT_ENOUGH_MEMORY)
        return MF_NO_MEMORY();
    if (error == ERROR_NO_UNICODE_TRANSLATION)
        return MF_FAIL(status, "the path is not UTF-8");
    return size > 0 ? MF_FAIL(status, "%.*s", size, text)
                    : MF_FAIL(status, "Windows error %lu", (unsigned long)error);
}

static void *allocate(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return block;
}

/* Frees without changing the last error. */
static void release(void *block) {
    const DWORD error = GetLastError();
    free(block);
    SetLastError(error);
}

/* ---- Paths ---- */

static wchar_t *widen(const char *text) {
    const int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = count > 0 ? allocate(count, sizeof *wide) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

/* These lift the limit of 260 characters, and stand before "C:\folder" and "server\share". */
static const wchar_t drive_prefix[] = L"\\\\?\\", share_prefix[] = L"\\\\?\\UNC\\";
enum {
    DRIVE_PREFIX = MF_COUNT_OF(drive_prefix) - 1,
    SHARE_PREFIX = MF_COUNT_OF(share_prefix) - 1
};

static HANDLE open_wide(const wchar_t *path, DWORD access) {
    const DWORD count = GetFullPathNameW(path, 0, NULL, NULL);
    wchar_t *block = count > 0 ? allocate(SHARE_PREFIX + count, sizeof *block) : NULL;
    if (!block)
        return INVALID_HANDLE_VALUE;
    wchar_t *full = block + SHARE_PREFIX;
    GetFullPathNameW(path, count, full, NULL);
    if (full[1] == L':')
        full = wmemcpy(full - DRIVE_PREFIX, drive_prefix, DRIVE_PREFIX);
    else if (!wcschr(L"?.", full[2]))
        full = wmemcpy(full + 2 - SHARE_PREFIX, share_prefix, SHARE_PREFIX);
    /* The last flag lets a folder be opened. */
    const HANDLE file =
        CreateFileW(full, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                    OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    release(block);
    return file;
}

static minfer_status open_file(const char *path, DWORD access, HANDLE *file) {
    wchar_t *wide = widen(path);
    *file = wide ? open_wide(wide, access) : INVALID_HANDLE_VALUE;
    release(wide);
    return *file == INVALID_HANDLE_VALUE ? system_failure(MINFER_ERROR_FILE) : MINFER_OK;
}

/* ---- Files ---- */

static minfer_status map_open_file(HANDLE file, const void **bytes, size_t *size) {
    BY_HANDLE_FILE_INFORMATION facts;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return MF_FAIL(MINFER_ERROR_FILE, "it is not a regular file");
    if (!GetFileInformationByHandle(file, &facts))
        return system_failure(MINFER_ERROR_FILE);
    if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return MF_FAIL(MINFER_ERROR_FILE, "it is a folder, not a file");
    *size = (size_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    *bytes = "";
    if (*size == 0)
        return MINFER_OK;
    const HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    *bytes = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
    const minfer_status status = *bytes ? MINFER_OK : system_failure(MINFER_ERROR_FILE);
    if (mapping)
        CloseHandle(mapping);
    if (status != MINFER_OK)
        mf_error_prefix("the file cannot be mapped: ");
    return status;
}

minfer_status mf_os_map_file(const char *path, const void **bytes, size_t *size) {
    HANDLE file;
    MF_TRY(open_file(path, GENERIC_READ, &file));
    const minfer_status status = map_open_file(file, bytes, size);
    CloseHandle(file);
    return status;
}

/* As "C:/folder/file" or "//server/share/file". */
static char *final_path(HANDLE file) {
    const DWORD count = GetFinalPathNameByHandleW(file, NULL, 0, VOLUME_NAME_DOS);
    wchar_t *wide = count > 0 ? allocate(count + 1, sizeof *wide) : NULL;
    if (!wide || !GetFinalPathNameByHandleW(file, wide, count + 1, VOLUME_NAME_DOS)) {
        release(wide);
        return NULL;
    }
    const wchar_t *start = wide + DRIVE_PREFIX;
    if (wcsncmp(wide, share_prefix, SHARE_PREFIX) == 0)
        start = wmemcpy(wide + SHARE_PREFIX - 2, L"//", 2);
    char *path = allocate(count + 1, 3); /* a unit of UTF-16 is at most three bytes */
    if (path)
        WideCharToMultiByte(CP_UTF8, 0, start, -1, path, 3 * (count + 1), NULL, NULL);
    for (char *at = path; at && (at = strchr(at, '\\'));)
        *at = '/';
    release(wide);
    return path;
}

minfer_status mf_os_real_path(const char *path, char **real) {
    HANDLE file;
    MF_TRY(open_file(path, 0, &file));
    *real = final_path(file);
    const minfer_status status = *real ? MINFER_OK : system_failure(MINFER_ERROR_FILE);
    CloseHandle(file);
    return status;
}

/* ---- Shared libraries ---- */

enum {
    LONGEST_PATH = 32768
};

/* Whether the file lies beside the module that holds this code, or in ..\lib from it. */
static bool find_near(const wchar_t *file, wchar_t path[LONGEST_PATH]) {
    HMODULE own;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                            drive_prefix, &own) ||
        !GetModuleFileNameW(own, path, LONGEST_PATH - 2 * MAX_PATH))
        return false;
    static const wchar_t *const places[] = {L"\\", L"\\lib\\"};
    wchar_t *end = wcsrchr(path, L'\\');
    for (size_t i = 0; end && i < MF_COUNT_OF(places); i++) {
        wcscat(wcscpy(end, places[i]), file);
        if (GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES)
            return true;
        *end = L'\0';
        end = wcsrchr(path, L'\\');
    }
    return false;
}

/* The search leaves out the current folder and the PATH, where anybody may have put a DLL. */
minfer_status mf_os_load_library(const char *name, void **library) {
    char file[MAX_PATH];
    snprintf(file, sizeof file, "%s.dll", name);
    wchar_t *wide = widen(file), *path = allocate(LONGEST_PATH, sizeof *path);
    *library = NULL;
    if (wide && path && find_near(wide, path))
        *library = LoadLibraryExW(
            path, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    else if (wide && path)
        *library = LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    const minfer_status status = *library ? MINFER_OK : system_failure(MINFER_ERROR_UNSUPPORTED);
    if (status != MINFER_OK)
        mf_error_prefix("cannot load %s: ", file);
    free(wide);
    free(path);
    return status;
}

void *mf_os_find_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}
