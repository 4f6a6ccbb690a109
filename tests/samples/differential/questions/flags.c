/* What a module gets from CPython's flags and the compiler's defaults. */
#include <Python.h>

#include "question.h"

QUESTION(c_standard) { return say("%ld", __STDC_VERSION__); }
QUESTION(strict) { return DEFINED(__STRICT_ANSI__); }
QUESTION(ndebug) { return DEFINED(NDEBUG); }
QUESTION(optimised) { return say("%s, for size %s", DEFINED(__OPTIMIZE__), DEFINED(__OPTIMIZE_SIZE__)); }
QUESTION(fast_math) { return DEFINED(__FAST_MATH__); }
QUESTION(fortified) { return DEFINED(_FORTIFY_SOURCE); }

QUESTION(stack_protector) {
    return say("%s %s %s", DEFINED(__SSP__), DEFINED(__SSP_STRONG__), DEFINED(__SSP_ALL__));
}

QUESTION(signed_overflow) {
    static volatile int largest = INT_MAX;
    int value = largest;
    return value + 1 < value ? "wraps" : "is assumed away";
}

QUESTION(sizes_in_pyconfig) {
    int agree = SIZEOF_VOID_P == sizeof(void *) && SIZEOF_LONG == sizeof(long) && SIZEOF_SIZE_T == sizeof(size_t);
    return YES_IF(agree && SIZEOF_WCHAR_T == sizeof(wchar_t) && sizeof(Py_ssize_t) == sizeof(size_t));
}
