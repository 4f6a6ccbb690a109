/* A device with memory of its own and one operation, ReLU. It needs only felloe's two headers.
 *
 * Tests make variants: the macros below change what it offers, and SPOIL is a statement that damages it.
 */
#define _XOPEN_SOURCE 700

#include <felloe_plugin.h>
#include <stdlib.h>
#include <time.h>

#ifndef KIND
#define KIND "toy"
#endif
#ifndef SCORE
#define SCORE 10
#endif
#ifndef DESCRIPTION
#define DESCRIPTION "a toy"
#endif
#ifndef SPOIL
#define SPOIL
#endif
#define DEVICES 2
#define MAX_BYTES 4096

static const felloe_host *host;

/* Values are stored backwards after their owner, so that a buffer taken for the host's or another's is noticed. */
typedef struct block {
    const felloe_driver *owner;
    size_t count;
    float values[];
} block;

static float *at(felloe_buffer buffer, size_t index) {
    block *memory = buffer;
    return &memory->values[memory->count - 1 - index];
}

static void insist_on_own(const felloe_driver *self, const block *memory, size_t bytes) {
    if (memory->owner != self || memory->count * sizeof(float) != bytes) abort();
}

static felloe_status allocate(const felloe_driver *self, size_t bytes, felloe_buffer *buffer) {
    block *memory = bytes <= MAX_BYTES ? malloc(sizeof *memory + bytes) : NULL;
    if (!memory) return host->fail(FELLOE_OUT_OF_MEMORY, "the toy is full");
    *memory = (block){.owner = self, .count = bytes / sizeof(float)};
    *buffer = memory;
    return FELLOE_OK;
}

static void release(const felloe_driver *self, felloe_buffer buffer, size_t bytes) {
    insist_on_own(self, buffer, bytes);
    free(buffer);
}

/* Slow, so that threads meet in it. An upload that begins with 13 fails, and a download that begins with -13. */
static felloe_status cross_bus(float first) {
#ifndef _WIN32
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
#endif
    return first == 13 ? host->fail(FELLOE_DEVICE_FAILED, "the toy's bus failed") : FELLOE_OK;
}

static felloe_status upload(const felloe_driver *self, felloe_buffer to, const void *from, size_t bytes) {
    insist_on_own(self, to, bytes);
    for (size_t i = 0; i < bytes / sizeof(float); i++) *at(to, i) = ((const float *)from)[i];
    return cross_bus(*at(to, 0));
}

static felloe_status download(const felloe_driver *self, void *to, felloe_buffer from, size_t bytes) {
    insist_on_own(self, from, bytes);
    for (size_t i = 0; i < bytes / sizeof(float); i++) ((float *)to)[i] = *at(from, i);
    return cross_bus(-*at(from, 0));
}

static felloe_status run(const felloe_driver *self, const felloe_job *job) {
    if (job->op != FELLOE_OP_RELU) return host->fail(FELLOE_DEVICE_FAILED, "the toy knows only relu");
    const felloe_buffer source = job->backward ? job->dy : job->x, result = job->backward ? job->dx : job->y;
    insist_on_own(self, job->x, (size_t)job->count * sizeof(float));
    insist_on_own(self, source, (size_t)job->count * sizeof(float));
    for (size_t i = 0; i < (size_t)job->count; i++) *at(result, i) = *at(job->x, i) > 0 ? *at(source, i) : 0;
    return FELLOE_OK;
}

/* The room after each structure is what a later header's members would take. */
static struct {
    felloe_driver driver;
    char later[64];
} devices[DEVICES];
static struct {
    felloe_plugin plugin;
    char later[64];
} offer;

static const felloe_driver *driver_at(const felloe_host *given, size_t index) {
    host = given;
    return index < DEVICES ? &devices[index].driver : NULL;
}

__attribute__((constructor)) static void set_up(void) {
    felloe_plugin *plugin = &offer.plugin;
    felloe_driver *first = &devices[0].driver, *second = &devices[1].driver;
    *plugin = (felloe_plugin){.struct_size = sizeof *plugin, .kind = KIND, .driver_at = driver_at};
    *first = *second = (felloe_driver){
        .struct_size = sizeof *first,
        .name = KIND ":0",
        .description = DESCRIPTION,
        .score = SCORE,
        .allocate = allocate,
        .release = release,
        .upload = upload,
        .download = download,
        .run = run,
    };
    second->name = KIND ":1";
    SPOIL;
}

const felloe_plugin *felloe_plugin_v1(void) { return &offer.plugin; }
