// The other library, for exceptions.cpp.
#include <stdexcept>

#include "own_error.h"
#include "question.h"

EXPORT void throw_standard() { throw std::invalid_argument("standard"); }
EXPORT void throw_own() { throw OwnError(); }
EXPORT int count_in_flight() { return std::uncaught_exceptions(); }
