#include "devices/cuda/fatbin.h"

#include <stdlib.h>
#include <string.h>

typedef struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
} container_header;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size, options_offset, code_version, sm, name_offset, name_size;
    uint64_t flags;
} entry_header;

enum { PTX = 1, CUBIN = 2, ZSTD_FLAG = 0x8000, A_FLAG = 0x100000, F_FLAG = 0x200000 };

static container_header read_container(void) {
    container_header header;
    memcpy(&header, fl_cuda_wrapper.container, sizeof header);
    return header;
}

bool fl_next_entry(fl_entry *entry) {
    const container_header container = read_container();
    if (container.magic != 0xBA55ED50) return false;
    const unsigned char *first = (const unsigned char *)fl_cuda_wrapper.container + container.header_size;
    const unsigned char *end = first + container.entries_size;
    const unsigned char *next = entry->bytes ? entry->bytes + entry->size : first;
    for (entry_header header; (size_t)(end - next) >= sizeof header;) {
        memcpy(&header, next, sizeof header);
        const uint64_t size = header.header_size + header.payload_size;
        if (size < sizeof header || size > (size_t)(end - next)) break;
        if (header.kind == PTX || header.kind == CUBIN) {
            const char suffix = header.flags & A_FLAG ? 'a' : header.flags & F_FLAG ? 'f' : '\0';
            const bool ptx = header.kind == PTX, zstd = header.flags & ZSTD_FLAG;
            *entry = (fl_entry){{(int)header.sm, fl_cuda_toolkit, suffix, ptx, zstd}, next, size};
            return true;
        }
        next += size;
    }
    return false;
}

void *fl_container_of(const fl_entry *entry) {
    container_header header = read_container();
    header.header_size = sizeof header;
    header.entries_size = entry->size;
    unsigned char *container = malloc(sizeof header + entry->size);
    if (!container) return NULL;
    memcpy(container, &header, sizeof header);
    memcpy(container + sizeof header, entry->bytes, entry->size);
    return container;
}
