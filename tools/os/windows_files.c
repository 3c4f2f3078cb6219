/* The files of os.h on Windows, whose own paths are UTF-16. */
#include "os.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "wide.h"

/* Sets errno from the system's last error, unless `ok`. */
static bool checked(bool ok) {
    switch (ok ? ERROR_SUCCESS : GetLastError()) {
    case ERROR_SUCCESS: break;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_INVALID_NAME: errno = ENOENT; break;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
    case ERROR_SHARING_VIOLATION: errno = EACCES; break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_DIRECTORY: errno = ENOTDIR; break;
    case ERROR_DISK_FULL: errno = ENOSPC; break;
    case ERROR_FILENAME_EXCED_RANGE: errno = ENAMETOOLONG; break;
    case ERROR_NO_UNICODE_TRANSLATION: errno = EILSEQ; break;
    default: errno = EIO;
    }
    return ok;
}

/* ---- Paths ---- */

const char os_separators[] = "\\/";

const char *os_file_name(const char *path) {
    const char *name = path[0] && path[1] == ':' ? path + 2 : path;
    for (const char *at = name; (at = strpbrk(at, os_separators));)
        name = ++at;
    return name;
}

char *os_narrow(const wchar_t *wide) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = checked(size > 0) ? malloc(size) : NULL;
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/* The absolute path, in the form that may have more than 260 characters. */
static wchar_t *wide_path(const char *path) {
    enum {
        LONGEST_PATH = 32768,
        PREFIX_ROOM = 8
    };
    wchar_t *given = malloc(2 * LONGEST_PATH * sizeof *given), *result = NULL;
    if (!given)
        return NULL;
    wchar_t *full = given + LONGEST_PATH;
    if (checked(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, LONGEST_PATH) &&
                GetFullPathNameW(given, LONGEST_PATH, full, NULL)) &&
        (result = calloc(PREFIX_ROOM + wcslen(full), sizeof *result))) {
        /* A device, or a path in this form already, starts with two backslashes and "." or "?". */
        const bool on_drive = full[1] == L':', on_share = !on_drive && !wcschr(L"?.", full[2]);
        wcscpy(result, on_drive ? L"\\\\?\\" : on_share ? L"\\\\?\\UNC" : L"");
        wcscat(result, full + on_share);
    }
    free(given);
    return result;
}

/* The descriptor of the standard stream that the path names, or else -1. */
static int standard_stream(const char *path) {
    return strcmp(path, "/dev/stdin") == 0 ? 0 : strcmp(path, "/dev/stdout") == 0 ? 1 : -1;
}

/* ---- Files ---- */

static HANDLE open_handle(const char *path, DWORD access, DWORD disposition, DWORD flags,
                          SECURITY_ATTRIBUTES *security) {
    wchar_t *wide = wide_path(path);
    if (!wide)
        return NULL;
    const HANDLE file =
        CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, security,
                    disposition, flags, NULL);
    const bool opened = checked(file != INVALID_HANDLE_VALUE);
    free(wide);
    return opened ? file : NULL;
}

/* A file or a folder, only to ask about it. */
static HANDLE open_to_ask(const char *path) {
    return open_handle(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

static bool describe(HANDLE file, int stream, os_file_status *status) {
    if (GetFileType(file) != FILE_TYPE_DISK) {
        *status = (os_file_status){OS_SPECIAL_FILE, {UINT64_MAX, (uint64_t)stream}};
        return true;
    }
    BY_HANDLE_FILE_INFORMATION facts;
    if (!checked(GetFileInformationByHandle(file, &facts)))
        return false;
    *status = (os_file_status){
        .kind = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? OS_FOLDER : OS_REGULAR_FILE,
        .id = {facts.dwVolumeSerialNumber,
               (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow},
        .bytes = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow};
    return true;
}

bool os_status(const char *path, os_file_status *status) {
    const int stream = standard_stream(path);
    if (stream >= 0)
        return describe((HANDLE)_get_osfhandle(stream), stream, status);
    const HANDLE file = open_to_ask(path);
    const bool described = file && describe(file, stream, status);
    if (file)
        CloseHandle(file);
    return described;
}

char *os_real_path(const char *path) {
    const HANDLE file = open_to_ask(path);
    if (!file)
        return NULL;
    const DWORD count = GetFinalPathNameByHandleW(file, NULL, 0, VOLUME_NAME_DOS) + 1;
    wchar_t *wide = calloc(count, sizeof *wide);
    const bool found =
        wide && checked(GetFinalPathNameByHandleW(file, wide, count, VOLUME_NAME_DOS));
    char *real = found ? os_narrow(wide) : NULL;
    free(wide);
    CloseHandle(file);
    return real;
}

static FILE *stream_of(int descriptor, os_access access) {
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, access == OS_READ ? "rb" : "wb");
    if (!stream && descriptor >= 0)
        _close(descriptor);
    return stream;
}

static FILE *stream_of_handle(HANDLE file, os_access access) {
    const int descriptor = file ? _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT) : -1;
    if (file && descriptor < 0)
        CloseHandle(file);
    return stream_of(descriptor, access);
}

FILE *os_open(const char *path, os_access access) {
    if (standard_stream(path) >= 0)
        return stream_of(_dup(standard_stream(path)), access);
    const HANDLE file = access == OS_READ
                            ? open_handle(path, GENERIC_READ, OPEN_EXISTING, 0, NULL)
                            : open_handle(path, GENERIC_WRITE, CREATE_ALWAYS, 0, NULL);
    os_file_status status;
    if (!file && errno == EACCES && os_status(path, &status) && status.kind == OS_FOLDER)
        errno = EISDIR;
    return stream_of_handle(file, access);
}

/* A file's list of permissions, for the caller to free; null if it has none. */
static void *permissions_of(const char *path) {
    wchar_t *wide = wide_path(path);
    DWORD bytes = 0;
    if (wide)
        GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, NULL, 0, &bytes);
    void *permissions = bytes > 0 ? malloc(bytes) : NULL;
    if (permissions &&
        !GetFileSecurityW(wide, DACL_SECURITY_INFORMATION, permissions, bytes, &bytes)) {
        free(permissions);
        permissions = NULL;
    }
    free(wide);
    return permissions;
}

FILE *os_create_replacement(const char *path, const char *replaced) {
    SECURITY_ATTRIBUTES security = {sizeof security, permissions_of(replaced)};
    const HANDLE file = open_handle(path, GENERIC_WRITE, CREATE_NEW, 0, &security);
    free(security.lpSecurityDescriptor);
    return stream_of_handle(file, OS_WRITE);
}

bool os_rename(const char *from, const char *to) {
    wchar_t *source = wide_path(from), *target = wide_path(to);
    const bool ok =
        source && target && checked(MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING));
    free(source);
    free(target);
    return ok;
}

bool os_remove(const char *path) {
    wchar_t *wide = wide_path(path);
    const bool ok = wide && checked(DeleteFileW(wide));
    free(wide);
    return ok;
}

/* ---- Folders ---- */

bool os_make_folder(const char *path) {
    wchar_t *wide = wide_path(path);
    const bool ok = wide && checked(CreateDirectoryW(wide, NULL));
    free(wide);
    return ok;
}

/* Hidden files, such as Thumbs.db, are left out. */
bool os_list_folder(const char *path, void (*visit)(const char *name, void *context),
                    void *context) {
    char *pattern;
    if (asprintf(&pattern, "%s%s*", path, *os_file_name(path) ? "\\" : "") < 0)
        return false;
    wchar_t *wide = wide_path(pattern);
    WIN32_FIND_DATAW found;
    const HANDLE search = wide ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    /* An empty drive has not even ".". */
    bool ok =
        wide && checked(search != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_NOT_FOUND);
    free(wide);
    free(pattern);
    if (search == INVALID_HANDLE_VALUE)
        return ok;
    do {
        char *name = os_narrow(found.cFileName);
        ok = name != NULL;
        if (ok && !(found.dwFileAttributes & FILE_ATTRIBUTE_HIDDEN))
            visit(name, context);
        free(name);
    } while (ok && FindNextFileW(search, &found));
    FindClose(search);
    return ok;
}
