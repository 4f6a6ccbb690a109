#ifndef FELLOE_CORE_REGISTRY_H
#define FELLOE_CORE_REGISTRY_H

#include "felloe_plugin.h"

struct felloe_device {
    const felloe_driver *driver;
    felloe_device *next;
};

#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

bool fl_device_runs(const felloe_device *device, felloe_op op);

/* Adds a checked driver, usable or not. */
felloe_status fl_registry_add(const felloe_driver *driver);

#endif
