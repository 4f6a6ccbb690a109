#include "cpu.h"
#include "question.h"

#if defined X86
#define CLONE "fma"
#elif defined __aarch64__
#define CLONE "dotprod"
#else
#define CLONE "cpu=power9"
#endif

__attribute__((target_clones(CLONE, "default"))) static double less_one(double a, double b) { return a * b - 1; }

static volatile double two = 2, above = 1 + 0x1p-30, below = 1 - 0x1p-30;

QUESTION(call) { return say("%g", less_one(two, two)); }
/* On x86-64, only the clone for FMA fuses. */
QUESTION(the_best_runs) { return YES_IF((less_one(above, below) != 0) == has_feature()); }
