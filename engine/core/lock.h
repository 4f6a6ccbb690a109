#ifndef FELLOE_CORE_LOCK_H
#define FELLOE_CORE_LOCK_H

#ifdef _WIN32
/* An SRWLOCK, declared here because windows.h takes ten times as long to compile as most files that need a lock. */
struct _RTL_SRWLOCK;
__declspec(dllimport) void __stdcall AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) void __stdcall ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);

typedef struct {
    void *state;
} fl_lock;
#define FL_LOCK_INIT {0}
static inline void fl_lock_take(fl_lock *lock) { AcquireSRWLockExclusive((struct _RTL_SRWLOCK *)lock); }
static inline void fl_lock_leave(fl_lock *lock) { ReleaseSRWLockExclusive((struct _RTL_SRWLOCK *)lock); }
#else
#include <pthread.h>

typedef pthread_mutex_t fl_lock;
#define FL_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
static inline void fl_lock_take(fl_lock *lock) { pthread_mutex_lock(lock); }
static inline void fl_lock_leave(fl_lock *lock) { pthread_mutex_unlock(lock); }
#endif

#endif
