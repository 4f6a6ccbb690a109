#define _GNU_SOURCE
#include "devices/cpu/threads.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "devices/cpu/system.h"

/* A thread yields SPINS times before it sleeps, since waking it costs as much as a small operation. */
enum { MOST_THREADS = 64, SPINS = 400 };

/* The pieces that one seat starts with. They are the same from one operation to the next, so that a thread mostly reads
 * what it wrote itself, and finds it in its own cache. */
typedef struct share {
    /* As wide as a pointer, since older 32-bit processors have no wider atomics. No count is near its limit. */
    _Alignas(64) _Atomic ptrdiff_t next;
    ptrdiff_t end;
} share;

typedef struct work {
    int64_t count, grain;
    fl_task *task;
    const void *context;
    int seats, seats_taken;
    /* The caller's rounding and flushing, or a result would depend on the thread that made it. */
    float_modes arithmetic;
    share *shares;
} work;

static fl_lock lock = FL_LOCK_INIT;
static condition posted = CONDITION_INIT, finished = CONDITION_INIT;
static int thread_count;
static char bad_setting[40];

/* These change under the lock. The atomic ones are also watched without it. */
static work *current;
static int started;
static atomic_uint posts, helping;

void fl_cpu_lock(void) { fl_lock_take(&lock); }
void fl_cpu_unlock(void) { fl_lock_leave(&lock); }
int fl_thread_count(void) { return thread_count; }

#ifndef _WIN32
/* A child has none of its parent's threads, and starts its own when it needs them. */
static void forget_threads(void) {
    posted = finished = (condition)CONDITION_INIT;
    current = NULL;
    started = 0;
    helping = 0;
    fl_cpu_unlock();
}
#endif

void fl_threads_set_up(void) {
    const char *setting = getenv("FELLOE_NUM_THREADS");
    long wanted = usable_processors();
    if (setting && *setting) {
        char *rest;
        wanted = strtol(setting, &rest, 10);
        if (wanted < 1 || rest[strspn(rest, " \t\r\n")]) snprintf(bad_setting, sizeof bad_setting, "%s", setting);
    }
    thread_count = wanted < 1 ? 1 : wanted > MOST_THREADS ? MOST_THREADS : (int)wanted;
#ifndef _WIN32
    pthread_atfork(fl_cpu_lock, fl_cpu_unlock, forget_threads);
#endif
}

felloe_status fl_threads_check(void) {
    if (!*bad_setting) return FELLOE_OK;
    return fl_fail(FELLOE_INVALID_ARGUMENT,
                   "cpu: FELLOE_NUM_THREADS is '%s'; set it to a whole number from 1, or unset it", bad_setting);
}

static void take_pieces(work *job, int seat) {
    for (int turn = 0; turn < job->seats; turn++) {
        share *own = &job->shares[(seat + turn) % job->seats];
        for (int64_t piece; own->next < own->end && (piece = atomic_fetch_add(&own->next, 1)) < own->end;) {
            const int64_t begin = piece * job->grain, left = job->count - begin;
            job->task(job->context, begin, begin + (left < job->grain ? left : job->grain), seat);
        }
    }
}

static void serve(void) {
    for (unsigned seen = 0;;) {
        for (int spin = 0; spin < SPINS && posts == seen; spin++) yield_processor();
        fl_cpu_lock();
        while (posts == seen) wait_for(&posted, &lock);
        seen = posts;
        work *job = current;
        if (job && job->seats_taken < job->seats) {
            const int seat = job->seats_taken++;
            helping++;
            fl_cpu_unlock();
            adopt_modes(&job->arithmetic);
            take_pieces(job, seat);
            fl_cpu_lock();
            if (--helping == 0) announce(&finished);
        }
        fl_cpu_unlock();
    }
}

static bool post(work *job) {
    read_modes(&job->arithmetic);
    fl_cpu_lock();
    const bool is_free = !current;
    if (is_free) {
        /* If the system refuses a thread, the others do its share. */
        while (started < job->seats - 1 && start_thread()) started++;
        current = job;
        posts++;
    }
    fl_cpu_unlock();
    if (is_free) announce(&posted);
    return is_free;
}

/* No piece is left: this waits only for those that joined. */
static void withdraw(void) {
    for (int spin = 0; spin < SPINS && helping; spin++) yield_processor();
    fl_cpu_lock();
    while (helping) wait_for(&finished, &lock);
    current = NULL;
    fl_cpu_unlock();
}

void fl_parallel(int64_t count, int64_t grain, fl_task *task, const void *context) {
    const int64_t pieces = (count + grain - 1) / grain;
    const int seats = pieces < thread_count ? (int)pieces : thread_count;
    work job = {.count = count, .grain = grain, .task = task, .context = context, .seats = seats, .seats_taken = 1};
    share shares[MOST_THREADS];
    for (int seat = 0; seat < seats; seat++) {
        atomic_init(&shares[seat].next, (ptrdiff_t)(pieces * seat / seats));
        shares[seat].end = (ptrdiff_t)(pieces * (seat + 1) / seats);
    }
    job.shares = shares;
    const bool shared = seats > 1 && post(&job);
    take_pieces(&job, 0);
    if (shared) withdraw();
}
