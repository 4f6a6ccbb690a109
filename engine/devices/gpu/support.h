/* What both plug-ins need of felloe and of the system. */
#ifndef FL_GPU_SUPPORT_H
#define FL_GPU_SUPPORT_H

#include "core/error.h"
#include "felloe_plugin.h"

enum { FL_NAME_CAPACITY = 32, FL_TEXT_CAPACITY = 512 };

/* Set before any driver is given out. */
extern const felloe_host *fl_gpu_host;

__attribute__((format(printf, 2, 3))) felloe_status fl_gpu_fail(felloe_status status, const char *format, ...);

/* The one driver of a plug-in that has no device, with the reason. */
__attribute__((format(printf, 2, 3))) const felloe_driver *fl_gpu_none(const char *kind, const char *format, ...);

/* Opens a vendor's library, never from the current folder: on Windows from System32 alone. If it gives null, `why`
 * has the system's words. */
void *fl_open_system_library(const char *name, char why[FL_TEXT_CAPACITY]);

/* Stores a function's address in the function pointer at `slot`. */
bool fl_find_function(void *library, const char *name, void *slot);

#endif
