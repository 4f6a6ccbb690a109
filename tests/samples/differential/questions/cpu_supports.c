#include "cpu.h"
#include "question.h"

#ifndef __aarch64__
#ifdef X86
QUESTION(the_baseline) { return YES_IF(__builtin_cpu_supports("sse2")); }
#else
QUESTION(the_baseline) { return YES_IF(__builtin_cpu_supports("vsx")); }
#endif

QUESTION(as_the_cpu_says) {
    __builtin_cpu_init();
    return YES_IF(!!__builtin_cpu_supports(FEATURE) == has_feature());
}
#endif
