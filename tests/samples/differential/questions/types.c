#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "question.h"

#define SIZE(type) say("%d", (int)sizeof(type))
#define SIGN(type) ((type)-1 < 0 ? "signed" : "unsigned")
#define LAYOUT(type) say("size %d, aligned %d", (int)sizeof(type), (int)_Alignof(type))

enum colour { RED, GREEN, BLUE, BLACK };

QUESTION(char) { return SIGN(char); }
QUESTION(wchar) { return say("%s %d", SIGN(wchar_t), (int)sizeof(wchar_t)); }
QUESTION(long) { return SIZE(long); }
QUESTION(pointer) { return SIZE(void *); }
QUESTION(bool) { return SIZE(_Bool); }
QUESTION(time) { return SIZE(time_t); }
QUESTION(int64) { return _Generic((int64_t)0, long: "long", long long: "long long"); }
QUESTION(enum_size) { return SIZE(enum colour); }
QUESTION(enum_sign) { return SIGN(enum colour); }

QUESTION(int_bit_field) {
    volatile struct { int bits : 2; } field = {-1};
    return say("%d", field.bits);
}

QUESTION(mixed_bit_fields) {
    struct mixed { char a : 1; int b : 1; short c : 1; };
    return LAYOUT(struct mixed);
}

QUESTION(bit_order) {
    struct { unsigned short a : 4, b : 5, c : 7; } bits = {2, 31, 0};
    unsigned char bytes[2];
    memcpy(bytes, &bits, 2);
    return say("%02x %02x", bytes[0], bytes[1]);
}

QUESTION(padding) {
    struct padded { char a; double b; short c; long long d; char e; };
    return say("%d %d %d", (int)offsetof(struct padded, b), (int)offsetof(struct padded, d), (int)sizeof(struct padded));
}

QUESTION(packing) {
#pragma pack(push, 2)
    struct packed { char a; double b; char c; };
#pragma pack(pop)
    return LAYOUT(struct packed);
}
