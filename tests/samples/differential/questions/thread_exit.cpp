#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "question.h"

static int cleaned;

struct Guard {
    ~Guard() { cleaned++; }
};

static const char *clean_ups(void *(*body)(void *), bool cancel = false) {
    pthread_t thread;
    cleaned = 0;
    if (pthread_create(&thread, nullptr, body, nullptr)) return "no thread";
    if (cancel) usleep(50000), pthread_cancel(thread);
    pthread_join(thread, nullptr);
    return say("%d cleaned up", cleaned);
}

QUESTION(pthread_exit) {
    return clean_ups([](void *) -> void * {
        Guard guard;
        pthread_exit(nullptr);
    });
}

QUESTION(caught_and_rethrown) {
    return clean_ups([](void *) -> void * {
        Guard guard;
        try {
            pthread_exit(nullptr);
        } catch (...) {
            cleaned++;
            throw;
        }
    });
}

QUESTION(pthread_cancel) {
    auto wait = [](void *) -> void * {
        Guard guard;
        for (;; sched_yield()) pthread_testcancel();
    };
    return clean_ups(wait, true);
}

QUESTION(pthread_cancel_while_blocked) {
    auto wait = [](void *) -> void * {
        Guard guard;
        for (;;) pause();
    };
    return clean_ups(wait, true);
}

QUESTION(key_destructor) {
    return clean_ups([](void *) -> void * {
        pthread_key_t key;
        pthread_key_create(&key, [](void *) { cleaned++; });
        pthread_setspecific(key, &cleaned);
        return nullptr;
    });
}
