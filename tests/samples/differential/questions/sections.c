/* Linked after parts/sections_too.c. */
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include "question.h"

char constructed[64];

#ifdef _WIN32
/* MSVC has no attributes for these. Its linker sorts sections by what follows the $, and its runtime calls .CRT$XC*. */
static void construct(void) { strcat(constructed, "second"); }
__attribute__((used, section(".CRT$XCU"))) static void (*const constructor)(void) = construct;
__attribute__((used, section(".table$a"))) static const int before = 0;
__attribute__((used, section(".table$z"))) static const int after = 0;
__attribute__((used, section(".table$m"))) static const int entry = 40;
static const int *volatile start = &before, *volatile stop = &after;
#else
__attribute__((constructor)) static void construct(void) { strcat(constructed, "second"); }
__attribute__((constructor(300))) static void construct_300(void) { strcat(constructed, "300 "); }
__attribute__((used, section("table"))) static const int entry = 40;
extern const int __start_table[], __stop_table[];
static const int *volatile start = __start_table, *volatile stop = __stop_table;
#endif

QUESTION(constructors) { return constructed; }

QUESTION(table) {
    int sum = 0;
    for (const int *each = start; each < stop; each++) sum += *each;
    return say("%d", sum);
}

static int speaks;
static void speak(const char *text) { speaks = speaks && write(1, text, strlen(text)) > 0; }
static void at_exit(void) { speak("atexit "); }
EXPORT void speak_at_exit(void) { speaks = 1, atexit(at_exit); }
#ifndef _WIN32
__attribute__((destructor)) static void destruct(void) { speak("plain "); }
__attribute__((destructor(200))) static void destruct_200(void) { speak("200 "); }
#endif
