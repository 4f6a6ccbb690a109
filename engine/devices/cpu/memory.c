/* The latest large buffers are kept for reuse: the page faults of a fresh one cost more than most operations. */
#define _POSIX_C_SOURCE 200809L
#include "devices/cpu/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "devices/cpu/threads.h"

enum { LARGE = 1 << 17, CACHE_LINE = 64, MOST_KEPT = 32 };

#ifdef __SANITIZE_ADDRESS__
/* A kept buffer would hide a use after free. */
#define MOST_KEPT_BYTES ((size_t)1)
#else
#define MOST_KEPT_BYTES ((size_t)128 << 20)
#endif

#ifdef _WIN32
#include <malloc.h>
static void *allocate_large(size_t bytes) { return _aligned_malloc(bytes, CACHE_LINE); }
static void free_large(void *buffer) { _aligned_free(buffer); }
#else
static void *allocate_large(size_t bytes) {
    void *buffer;
    return posix_memalign(&buffer, CACHE_LINE, bytes) == 0 ? buffer : NULL;
}
static void free_large(void *buffer) { free(buffer); }
#endif

/* Oldest first, under the device's lock. */
static struct kept_buffer {
    void *buffer;
    size_t bytes;
} kept[MOST_KEPT];
static size_t kept_count, kept_bytes;

static void *take_out(size_t index) {
    void *buffer = kept[index].buffer;
    kept_bytes -= kept[index].bytes;
    memmove(kept + index, kept + index + 1, (--kept_count - index) * sizeof *kept);
    return buffer;
}

static void *reuse_or_allocate(size_t bytes) {
    void *buffer = NULL;
    fl_cpu_lock();
    for (size_t i = kept_count; i-- > 0 && !buffer;)
        if (kept[i].bytes == bytes) buffer = take_out(i);
    fl_cpu_unlock();
    if (buffer || (buffer = allocate_large(bytes))) return buffer;
    fl_cpu_lock();
    while (kept_count) free_large(take_out(0));
    fl_cpu_unlock();
    return allocate_large(bytes);
}

felloe_status fl_cpu_allocate(size_t bytes, felloe_buffer *buffer) {
    *buffer = bytes < LARGE ? malloc(bytes) : reuse_or_allocate(bytes);
    if (*buffer) return FELLOE_OK;
    return fl_fail(FELLOE_OUT_OF_MEMORY,
                   "cpu: out of memory for %" PRIu64 " bytes; free some tensors or use a smaller batch",
                   (uint64_t)bytes);
}

void fl_cpu_release(felloe_buffer buffer, size_t bytes) {
    if (bytes < LARGE) {
        free(buffer);
    } else if (bytes > MOST_KEPT_BYTES) {
        free_large(buffer);
    } else {
        fl_cpu_lock();
        while (kept_count == MOST_KEPT || kept_bytes + bytes > MOST_KEPT_BYTES) free_large(take_out(0));
        kept[kept_count++] = (struct kept_buffer){buffer, bytes};
        kept_bytes += bytes;
        fl_cpu_unlock();
    }
}
