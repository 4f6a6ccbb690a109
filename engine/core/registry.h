#ifndef FELLOE_CORE_REGISTRY_H
#define FELLOE_CORE_REGISTRY_H

#include "devices/driver.h"

struct felloe_device {
    const fl_driver *driver;
    int score;
    char description[256];
};

#endif
