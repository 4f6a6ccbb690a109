#ifndef FELLOE_CORE_LOCK_H
#define FELLOE_CORE_LOCK_H

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef SRWLOCK fl_lock;
#define FL_LOCK_INIT SRWLOCK_INIT
static inline void fl_lock_take(fl_lock *lock) { AcquireSRWLockExclusive(lock); }
static inline void fl_lock_leave(fl_lock *lock) { ReleaseSRWLockExclusive(lock); }
#else
#include <pthread.h>

typedef pthread_mutex_t fl_lock;
#define FL_LOCK_INIT PTHREAD_MUTEX_INITIALIZER
static inline void fl_lock_take(fl_lock *lock) { pthread_mutex_lock(lock); }
static inline void fl_lock_leave(fl_lock *lock) { pthread_mutex_unlock(lock); }
#endif

#endif
