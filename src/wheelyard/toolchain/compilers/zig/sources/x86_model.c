/* What __builtin_cpu_supports, __builtin_cpu_is and target_clones read on x86. */
#ifndef _WIN32
#pragma GCC visibility push(hidden)
#endif

/* The vendor, type and subtype, and the first 32 features. */
unsigned __cpu_model[4];
unsigned __cpu_features2[3];
void __wheelyard_detect_cpu(unsigned *model, unsigned *features2);

int __cpu_indicator_init(void) {
    if (!__cpu_model[0]) __wheelyard_detect_cpu(__cpu_model, __cpu_features2);
    return 0;
}

__attribute__((constructor(101))) static void detect(void) { __cpu_indicator_init(); }
