#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[FL_MESSAGE_CAPACITY];

felloe_status fl_fail(felloe_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

const char *felloe_last_error(void) { return message; }
