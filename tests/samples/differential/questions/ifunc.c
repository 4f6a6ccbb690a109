#include "question.h"

static const char *chosen(void) { return "the resolver's choice"; }
static const char *(*resolve(void))(void) { return chosen; }
__attribute__((visibility("hidden"), ifunc("resolve"))) const char *dispatch(void);

QUESTION(call) { return dispatch(); }
