#ifndef FELLOE_CORE_ERROR_H
#define FELLOE_CORE_ERROR_H

#include "felloe.h"

#define FL_MESSAGE_CAPACITY 2048

/* Records the calling thread's error message, and returns the status. */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 2, 3)))
#endif
felloe_status fl_fail(felloe_status status, const char *format, ...);

#define FL_TRY(expression)                          \
    do {                                            \
        const felloe_status status_ = (expression); \
        if (status_ != FELLOE_OK) return status_;   \
    } while (0)

#define FL_REQUIRE_IN(function, pointer, name)                                                              \
    do {                                                                                                    \
        if (!(pointer))                                                                                     \
            return fl_fail(FELLOE_INVALID_ARGUMENT, "%s: %s is null; pass a valid pointer", function, name); \
    } while (0)

#define FL_REQUIRE(pointer) FL_REQUIRE_IN(__func__, pointer, #pointer)

#endif
