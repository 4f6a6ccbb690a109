#include <cstdint>
#include <thread>

#include "question.h"

static thread_local int number = 7;
alignas(64) static thread_local char aligned[3];
// More than the loader keeps in reserve for the initial-exec model.
static thread_local volatile char large[100000];

QUESTION(own_copy) {
    int seen = 0;
    number = 8;
    std::thread([&] { seen = number++ + large[sizeof large - 1]; }).join();
    return say("%d %d", seen, number);
}

QUESTION(alignment) {
    volatile uintptr_t address = 1;
    std::thread([&] { address = uintptr_t(aligned); }).join();
    return say("%d", int(address % 64));
}

static int order;

struct Digit {
    int value;
    ~Digit() { order = 10 * order + value; }
};

static void make_digits() { thread_local Digit one{1}, two{2}; }

QUESTION(destructors) {
    std::thread(make_digits).join();
    return say("%d", order);
}
