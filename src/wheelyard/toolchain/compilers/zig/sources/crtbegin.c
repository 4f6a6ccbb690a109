/* As in GCC's start file: a library that is unloaded first runs the destructors that it has registered. */
__attribute__((visibility("hidden"))) void *__dso_handle = &__dso_handle;
__attribute__((weak)) void __cxa_finalize(void *);

__attribute__((destructor)) static void finalize(void) {
    if (__cxa_finalize) __cxa_finalize(__dso_handle);
}
