/* What the pool needs of pthreads or Win32. Only threads.c includes it. */
#ifndef FELLOE_DEVICES_CPU_SYSTEM_H
#define FELLOE_DEVICES_CPU_SYSTEM_H

#include <stdbool.h>

#include "core/lock.h"

static void serve(void);

#ifdef __powerpc64__
/* glibc's fenv functions die of an illegal instruction on QEMU 7.2's POWER8. */
typedef double float_modes;
static void read_modes(float_modes *modes) { __asm__ volatile("mffs %0" : "=d"(*modes)); }
static void adopt_modes(const float_modes *modes) { __asm__ volatile("mtfsf 255, %0" : : "d"(*modes) : "memory"); }
#else
#include <fenv.h>

typedef fenv_t float_modes;
static void read_modes(float_modes *modes) { fegetenv(modes); }
static void adopt_modes(const float_modes *modes) { fesetenv(modes); }
#endif

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef CONDITION_VARIABLE condition;
#define CONDITION_INIT CONDITION_VARIABLE_INIT
_Static_assert(sizeof(fl_lock) == sizeof(SRWLOCK), "an fl_lock is an SRWLOCK");
static void wait_for(condition *event, fl_lock *held) {
    SleepConditionVariableSRW(event, (SRWLOCK *)held, INFINITE, 0);
}
static void announce(condition *event) { WakeAllConditionVariable(event); }
static void yield_processor(void) { SwitchToThread(); }

static unsigned __stdcall thread_main(void *unused) {
    (void)unused;
    serve();
    return 0;
}

static bool start_thread(void) {
    /* The thread never ends, so its code must outlive FreeLibrary. */
    static const char inside = 0;
    HMODULE module;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &inside, &module);
    const uintptr_t thread = _beginthreadex(NULL, 0, thread_main, NULL, 0, NULL);
    if (thread) CloseHandle((HANDLE)thread);
    return thread != 0;
}

static long usable_processors(void) {
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed) return __builtin_popcountll(allowed);
    return (long)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}
#else
#include <sched.h>
#include <signal.h>
#include <unistd.h>

typedef pthread_cond_t condition;
#define CONDITION_INIT PTHREAD_COND_INITIALIZER
static void wait_for(condition *event, fl_lock *held) { pthread_cond_wait(event, held); }
static void announce(condition *event) { pthread_cond_broadcast(event); }
static void yield_processor(void) { sched_yield(); }

static void *thread_main(void *unused) {
    serve();
    return unused;
}

static bool start_thread(void) {
    /* Signals are for the program's own threads. */
    sigset_t all, before;
    pthread_t thread;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    /* musl's 128 KiB are enough for the kernels, but a BLAS may count on more. */
    enum { LEAST_STACK = 1 << 20 };
    size_t stack = 0;
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < LEAST_STACK) pthread_attr_setstacksize(&attributes, LEAST_STACK);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(&thread, &attributes, thread_main, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (started) pthread_detach(thread);
    return started;
}

static long usable_processors(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}
#endif

#endif
