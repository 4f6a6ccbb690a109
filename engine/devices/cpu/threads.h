#ifndef FELLOE_DEVICES_CPU_THREADS_H
#define FELLOE_DEVICES_CPU_THREADS_H

#include "felloe.h"

/* Reads FELLOE_NUM_THREADS and the affinity. Call it once, before all the others. */
void fl_threads_set_up(void);

/* Fails if FELLOE_NUM_THREADS was not a number of threads. */
felloe_status fl_threads_check(void);

/* Counts the caller. It never changes. */
int fl_thread_count(void);

/* Calls that overlap have different seats, each below the number of pieces and the number of threads. */
typedef void fl_task(const void *context, int64_t begin, int64_t end, int seat);

/* Cuts the items from 0 to `count` into pieces of `grain`, and returns when the task has run on each. The cuts are
 * the same whoever runs them: while the pool serves one caller, the others work alone. */
void fl_parallel(int64_t count, int64_t grain, fl_task *task, const void *context);

/* Guards the device's shared state, briefly. A child process never inherits it taken. */
void fl_cpu_lock(void);
void fl_cpu_unlock(void);

#endif
