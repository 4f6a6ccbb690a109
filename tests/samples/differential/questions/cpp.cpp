#include <string>
#include <typeinfo>

#include "question.h"

namespace {
std::string order;
struct Marker {
    Marker(const char *name) { order += name; }
} first("a"), second("b");
__attribute__((used, section("objects"))) const int entry = 42;
}

QUESTION(standard) { return say("%ld", __cplusplus); }
QUESTION(static_objects) { return order.c_str(); }
// What a library built by the platform's compiler takes a std::string to be.
QUESTION(string_size) { return say("%d", int(sizeof(std::string))); }

#ifndef _WIN32
QUESTION(extensions) { return say("%s %s", DEFINED(_GNU_SOURCE), DEFINED(__STRICT_ANSI__)); }
QUESTION(string_name) { return typeid(std::string).name(); }

// A C++ link may have other flags than one of C.
extern "C" const int __start_objects[], __stop_objects[];
QUESTION(table) { return say("%d of %d", __start_objects[0], int(__stop_objects - __start_objects)); }
#endif
