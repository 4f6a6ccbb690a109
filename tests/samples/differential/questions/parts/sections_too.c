#include <string.h>

extern char constructed[];

static void construct(void) { strcat(constructed, "first "); }

#ifdef _WIN32
__attribute__((used, section(".CRT$XCT"))) static void (*const constructor)(void) = construct;
__attribute__((used, section(".table$m"))) static const int entry = 2;
#else
__attribute__((used, section(".init_array"))) static void (*constructor)(void) = construct;
__attribute__((constructor(200))) static void construct_200(void) { strcat(constructed, "200 "); }
__attribute__((used, section("table"))) static const int entry = 2;
#endif
