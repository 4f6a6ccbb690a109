#ifndef FELLOE_DEVICES_CPU_DRIVER_H
#define FELLOE_DEVICES_CPU_DRIVER_H

#include "felloe_plugin.h"

/* The one device that is linked in, since it is always there. Tensors made from a caller's values start in its
 * memory. Any thread may ask for it. */
const felloe_driver *fl_cpu_driver(void);

#endif
