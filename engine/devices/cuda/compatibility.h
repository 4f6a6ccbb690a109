/* Does this code run on that GPU? The rule of wheelyard.gpu.compatibility, to which a test holds it.
 *
 * A GPU is its compute capability as a number: 86 is 8.6. A CUDA version is as the driver gives it: 12090 is 12.9.
 */
#ifndef FL_CUDA_COMPATIBILITY_H
#define FL_CUDA_COMPATIBILITY_H

#include "felloe_plugin.h"

typedef struct fl_code {
    int sm, toolkit;
    /* 'a' for exactly this GPU, 'f' for its family, or zero. */
    char suffix;
    bool ptx, zstd;
} fl_code;

/* Whether the architecture suits the GPU. Where reports conflict, it does not. */
bool fl_code_reaches(const fl_code *code, int gpu);

/* The CUDA version that a driver must support. */
int fl_code_lowest_cuda(const fl_code *code);

/* Zero if it does not run. Machine code beats PTX; then the newest toolkit wins, then the closest architecture. */
int fl_code_score(const fl_code *code, int gpu, int driver_cuda);

#endif
