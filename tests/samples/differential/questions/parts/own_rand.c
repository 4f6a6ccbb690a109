/* A vendored function with the name of one that the process has already. */
int rand(void) { return -7; }

/* It takes the place of a weak one. */
const char *overridden(void) { return "strong"; }
