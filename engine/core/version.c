#include "felloe.h"

const char *felloe_version(void) { return FELLOE_VERSION; }
