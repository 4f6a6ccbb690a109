/* Linked with -Bsymbolic-functions and parts/own_rand.c. */
#include <stdlib.h>

#include "question.h"

QUESTION(whose_function) { return rand() == -7 ? "its own" : "the process's"; }
