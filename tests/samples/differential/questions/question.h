/* QUESTION(name) { return say(...); } in TOPIC.c or TOPIC.cpp is the question TOPIC.name of ../answers.toml. */
#include <stdarg.h>
#include <stdio.h>

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif
#ifdef _WIN32
#define EXPORT C_LINKAGE __declspec(dllexport)
#else
#define EXPORT C_LINKAGE __attribute__((visibility("default")))
#endif

#define QUESTION(name) EXPORT const char *ask_##name(void)
#define YES_IF(condition) ((condition) ? "yes" : "no")
/* Whether a macro is defined as anything but its own name. */
#define DEFINED(macro) YES_IF(__builtin_strcmp(#macro, TEXT(macro)))
#define TEXT(tokens) #tokens

static inline const char *say(const char *format, ...) {
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}
