/* Linked with parts/own_rand.c and no flag. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "question.h"

#define WHOSE(call) ((call) == -7 ? "its own" : "the process's")

int rand(void);
long random(void) { return -7; }
__attribute__((visibility("hidden"), noinline)) long lrand48(void) { return -7; }
__attribute__((visibility("protected"), noinline)) int getpgrp(void) { return -7; }
int not_static(void) { return 1; }

QUESTION(in_another_file) { return WHOSE(rand()); }
QUESTION(in_the_same_file) { return WHOSE(random()); }
QUESTION(hidden) { return WHOSE(lrand48()); }
QUESTION(protected) { return WHOSE(getpgrp()); }

static int is_exported(const char *name) {
    Dl_info own, found;
    dladdr(not_static, &own);
    void *symbol = dlsym(dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD), name);
    return symbol && dladdr(symbol, &found) && found.dli_fbase == own.dli_fbase;
}

QUESTION(exports_by_default) { return YES_IF(is_exported("not_static")); }
QUESTION(exports_hidden) { return YES_IF(is_exported("lrand48")); }

__attribute__((weak)) int nothing_defines_this(void);
__attribute__((weak)) int getppid(void);
__attribute__((weak)) int Py_IsInitialized(void);
__attribute__((weak)) const char *overridden(void) { return "weak"; }

QUESTION(weak_references) {
    return say("%s %s %s", YES_IF(nothing_defines_this), YES_IF(getppid), YES_IF(Py_IsInitialized));
}

QUESTION(weak_definition) { return overridden(); }
