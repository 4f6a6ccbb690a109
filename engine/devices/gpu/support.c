#include "devices/gpu/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#endif

const felloe_host *fl_gpu_host;

felloe_status fl_gpu_fail(felloe_status status, const char *format, ...) {
    char message[FL_MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return fl_gpu_host->fail(status, message);
}

const felloe_driver *fl_gpu_none(const char *kind, const char *format, ...) {
    static char reason[FL_TEXT_CAPACITY];
    static felloe_driver none = {.struct_size = sizeof none, .description = reason};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    none.name = kind;
    return &none;
}

void *fl_open_system_library(const char *name, char why[FL_TEXT_CAPACITY]) {
#ifdef _WIN32
    void *library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!library) snprintf(why, FL_TEXT_CAPACITY, "%s: Windows error %lu", name, (unsigned long)GetLastError());
#else
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) snprintf(why, FL_TEXT_CAPACITY, "%s", dlerror());
#endif
    return library;
}

bool fl_find_function(void *library, const char *name, void *slot) {
#ifdef _WIN32
    const FARPROC function = GetProcAddress(library, name);
#else
    const void *function = dlsym(library, name);
#endif
    memcpy(slot, &function, sizeof function);
    return function != NULL;
}
