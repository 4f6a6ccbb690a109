/* Clang calls it for __builtin___clear_cache on Arm, and zig has none for Windows. */
#include <windows.h>

void __clear_cache(void *start, void *end) {
    FlushInstructionCache(GetCurrentProcess(), start, (char *)end - (char *)start);
}
