/* Loading a plug-in, and checking what it offers. */
#define _XOPEN_SOURCE 700

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/lock.h"
#include "core/registry.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#endif
#ifdef __linux__
#include <link.h>
#endif

#define MAX_DEVICES 1024

typedef const felloe_plugin *entry_point(void);

#ifdef _WIN32
static felloe_status open_library(const char *path, entry_point **entry) {
    enum { CAPACITY = 32768 };
    wchar_t *given = malloc(2 * CAPACITY * sizeof *given);
    if (!given) return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a plug-in's path");
    wchar_t *full = given + CAPACITY;
    HMODULE library = NULL;
    /* Or a damaged file opens a dialog box. */
    DWORD error_mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &error_mode);
    /* These flags keep the current folder and PATH out of the search for what it needs. */
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, CAPACITY) &&
        GetFullPathNameW(given, CAPACITY, full, NULL))
        library = LoadLibraryExW(full, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    const DWORD error = GetLastError();
    SetThreadErrorMode(error_mode, NULL);
    free(given);
    if (!library)
        return fl_fail(FELLOE_BAD_PLUGIN, "cannot load %s: %s (Windows error %lu)", path,
                       error == ERROR_MOD_NOT_FOUND ? "it, or a DLL that it needs, does not exist"
                                                    : "it is not a DLL that this machine can load",
                       (unsigned long)error);
    *entry = (entry_point *)(void (*)(void))GetProcAddress(library, "felloe_plugin_v1");
    return FELLOE_OK;
}
#else
/* Linux's loader maps a library without checking its length, and then dies of SIGBUS. */
static bool is_cut_short(const char *path) {
    bool cut = false;
#ifdef __linux__
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (fread(&header, sizeof header, 1, file) == 1 && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        header.e_ident[EI_CLASS] == (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32) &&
        fseek(file, 0, SEEK_END) == 0) {
        const uint64_t size = (uint64_t)ftell(file);
        if (fseek(file, (long)header.e_phoff, SEEK_SET) == 0)
            for (size_t i = 0; i < header.e_phnum && fread(&segment, sizeof segment, 1, file) == 1; i++)
                cut |= segment.p_type == PT_LOAD && (uint64_t)segment.p_offset + segment.p_filesz > size;
    }
    fclose(file);
#endif
    (void)path;
    return cut;
}

static felloe_status open_library(const char *path, entry_point **entry) {
    if (is_cut_short(path))
        return fl_fail(FELLOE_BAD_PLUGIN, "cannot load %s: the file is cut short; install it again", path);
    /* Given a bare name, dlopen would search for it. */
    char *full = realpath(path, NULL);
    if (!full) return fl_fail(FELLOE_BAD_PLUGIN, "cannot load %s: %s", path, strerror(errno));
    void *library = dlopen(full, RTLD_NOW | RTLD_LOCAL);
    free(full);
    if (!library) return fl_fail(FELLOE_BAD_PLUGIN, "cannot load %s: %s", path, dlerror());
    *(void **)entry = dlsym(library, "felloe_plugin_v1");
    return FELLOE_OK;
}
#endif

static felloe_status fail_for_plugin(felloe_status status, const char *message) {
    return fl_fail(status, "%s", message ? message : "a plug-in failed, and gave no reason");
}

static const felloe_host host = {.struct_size = sizeof host, .fail = fail_for_plugin};

static felloe_status refuse(const char *path, const char *fault) {
    return fl_fail(FELLOE_BAD_PLUGIN, "%s is not a usable felloe plug-in: %s; build it with felloe_plugin.h", path,
                   fault);
}

static felloe_status check_plugin(const char *path, const felloe_plugin *plugin) {
    if (!plugin || plugin->struct_size < END_OF(felloe_plugin, driver_at) || !plugin->driver_at)
        return refuse(path, "its felloe_plugin is incomplete, or its struct_size is too small");
    const char *kind = plugin->kind;
    if (!kind || !*kind || kind[strspn(kind, "abcdefghijklmnopqrstuvwxyz0123456789-_")] || !strcmp(kind, "cpu"))
        return refuse(path, "its kind must be of lower-case letters, digits, '-' and '_', and not 'cpu'");
    if (plugin->only_version && strcmp(plugin->only_version, felloe_version()) != 0)
        return fl_fail(FELLOE_BAD_PLUGIN,
                       "%s is for felloe %s, and this is felloe %s; install the same version of both", path,
                       plugin->only_version, felloe_version());
    return FELLOE_OK;
}

static bool is_of_kind(const char *name, const char *kind) {
    if (!name || strncmp(name, kind, strlen(kind)) != 0) return false;
    const char *rest = name + strlen(kind);
    return !*rest || (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static felloe_status check_driver(const char *path, const char *kind, const felloe_driver *driver) {
    if (driver->struct_size < END_OF(felloe_driver, run)) return refuse(path, "a driver's struct_size is too small");
    if (!is_of_kind(driver->name, kind)) return refuse(path, "a driver is not named KIND or KIND:INDEX");
    if (!driver->description) return refuse(path, "a driver has no description");
    const bool copies = driver->host_memory || (driver->upload && driver->download);
    if (driver->score > 0 && !(driver->allocate && driver->release && driver->run && copies))
        return refuse(path, "a driver lacks a function");
    return FELLOE_OK;
}

/* A plug-in is asked for its devices once, so a refusal is remembered too. */
typedef struct asked_plugin {
    const felloe_plugin *plugin;
    felloe_status status;
    struct asked_plugin *next;
    char message[FL_MESSAGE_CAPACITY];
} asked_plugin;

/* All of a plug-in's devices are checked before the first is added. */
static felloe_status add_devices(const char *path, const felloe_plugin *plugin) {
    static const felloe_driver *drivers[MAX_DEVICES];
    size_t count = 0;
    for (const felloe_driver *driver; (driver = plugin->driver_at(&host, count)); count++) {
        if (count == MAX_DEVICES) return refuse(path, "driver_at never gives null");
        FL_TRY(check_driver(path, plugin->kind, driver));
        drivers[count] = driver;
    }
    if (count == 0) return refuse(path, "it gives no driver, not even one of score zero that says why");
    for (size_t i = 0; i < count; i++) FL_TRY(fl_registry_add(drivers[i]));
    return FELLOE_OK;
}

static felloe_status ask_once(const char *path, const felloe_plugin *plugin) {
    static asked_plugin *all;
    for (const asked_plugin *asked = all; asked; asked = asked->next)
        if (asked->plugin == plugin)
            return asked->status == FELLOE_OK ? FELLOE_OK : fl_fail(asked->status, "%s", asked->message);
    asked_plugin *asked = malloc(sizeof *asked);
    if (!asked) return fl_fail(FELLOE_OUT_OF_MEMORY, "out of memory for a plug-in's record");
    *asked = (asked_plugin){.plugin = plugin, .status = add_devices(path, plugin), .next = all};
    strcpy(asked->message, felloe_last_error());
    all = asked;
    return asked->status;
}

felloe_status felloe_plugin_load(const char *path, const char **kind) {
    static fl_lock lock = FL_LOCK_INIT;
    FL_REQUIRE(path);
    entry_point *entry = NULL;
    FL_TRY(open_library(path, &entry));
    if (!entry) return refuse(path, "it does not export felloe_plugin_v1");
    const felloe_plugin *plugin = entry();
    FL_TRY(check_plugin(path, plugin));
    fl_lock_take(&lock);
    const felloe_status status = ask_once(path, plugin);
    fl_lock_leave(&lock);
    if (kind && status == FELLOE_OK) *kind = plugin->kind;
    return status;
}
