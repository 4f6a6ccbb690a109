#include "devices/cuda/compatibility.h"

enum { ZSTD_NEEDS = 12040, MAX_DISTANCE = 999, MACHINE_CODE_BONUS = 100000000 };

static bool is_tegra(int sm) {
    return sm == 32 || sm == 53 || sm == 62 || sm == 72 || sm == 87 || sm == 88 || sm == 101 || sm == 110;
}

bool fl_code_reaches(const fl_code *code, int gpu) {
    if (code->sm == gpu) return true;
    const bool renamed = code->sm == 101 && gpu == 110;
    if (renamed || code->suffix == 'a' || code->sm > gpu) return false;
    if (code->ptx && !code->suffix) return true;
    if (code->sm / 10 != gpu / 10 || is_tegra(code->sm) || is_tegra(gpu)) return false;
    const bool disputed = gpu == 107 && (code->sm == 100 || code->sm == 103);
    return code->ptx || !disputed;
}

int fl_code_lowest_cuda(const fl_code *code) {
    /* From 11 on, machine code needs only its major version. */
    const int needed = !code->ptx && code->toolkit >= 11000 ? code->toolkit / 1000 * 1000 : code->toolkit;
    return code->zstd && needed < ZSTD_NEEDS ? ZSTD_NEEDS : needed;
}

int fl_code_score(const fl_code *code, int gpu, int driver_cuda) {
    if (!fl_code_reaches(code, gpu) || driver_cuda < fl_code_lowest_cuda(code)) return 0;
    const int distance = gpu - code->sm < MAX_DISTANCE ? gpu - code->sm : MAX_DISTANCE;
    return FELLOE_SCORE_GPU + (code->ptx ? 0 : MACHINE_CODE_BONUS) + code->toolkit / 10 * (MAX_DISTANCE + 1) +
           MAX_DISTANCE - distance;
}
