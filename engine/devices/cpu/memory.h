#ifndef FELLOE_DEVICES_CPU_MEMORY_H
#define FELLOE_DEVICES_CPU_MEMORY_H

#include "felloe_plugin.h"

felloe_status fl_cpu_allocate(size_t bytes, felloe_buffer *buffer);

/* `bytes` is what was asked for. */
void fl_cpu_release(felloe_buffer buffer, size_t bytes);

#endif
