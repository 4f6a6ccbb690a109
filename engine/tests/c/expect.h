#ifndef FELLOE_TESTS_EXPECT_H
#define FELLOE_TESTS_EXPECT_H

#include <felloe.h>
#include <stdio.h>
#include <string.h>

static _Atomic int failures;

static void expect(int holds, const char *text, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, felloe_last_error());
    failures++;
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == FELLOE_OK)
#define EXPECT_ERROR(call, status, words) EXPECT((call) == (status) && strstr(felloe_last_error(), words))
#define EXPECT_NULL_REFUSED(call, name) EXPECT_ERROR(call, FELLOE_INVALID_ARGUMENT, " " name " is null")

#endif
