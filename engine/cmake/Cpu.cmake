# Gives the felloe target its CPU device.

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "felloe's kernels use the vector types of GCC and Clang, which ${CMAKE_C_COMPILER_ID} lacks. "
    "Build with one of those; in Visual Studio, pass -T ClangCL.")
endif()

target_sources(felloe PRIVATE
  devices/cpu/driver.c
  devices/cpu/features.c
  devices/cpu/memory.c
  devices/cpu/threads.c
)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The pool's threads never end, so their code must outlive dlclose.
  target_link_options(felloe PRIVATE "LINKER:-z,nodelete")
endif()

set(cpu_convolution devices/cpu/conv2d.c devices/cpu/convolve.c devices/cpu/gemm_builtin.c devices/cpu/unfold.c)
set(cpu_kernels
  ${cpu_convolution}
  devices/cpu/activation.c
  devices/cpu/elementwise.c
  devices/cpu/lrn.c
  devices/cpu/matmul.c
  devices/cpu/means.c
  devices/cpu/pool2d.c
  devices/cpu/softmax.c
  devices/cpu/tier.c
)
include(cmake/Blas.cmake)

# Compiles these kernels once more, with the flags that follow them.
function(felloe_add_cpu_tier tier sources)
  add_library(felloe_${tier} OBJECT ${sources})
  felloe_set_up_target(felloe_${tier})
  target_compile_definitions(felloe_${tier} PRIVATE FELLOE_BUILDING FL_TIER=${tier})
  target_compile_options(felloe_${tier} PRIVATE -ffp-contract=fast ${ARGN})
  # Clang does so unasked.
  target_compile_options(felloe_${tier} PRIVATE $<$<C_COMPILER_ID:GNU>:-funroll-loops>)
  # With that pass GCC 12.2 misses that add_strided's vectors overlap, and pooling's gradients come out wrong.
  target_compile_options(felloe_${tier} PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-predictive-commoning>)
  target_sources(felloe PRIVATE $<TARGET_OBJECTS:felloe_${tier}>)
endfunction()

# CMAKE_SYSTEM_PROCESSOR can be the kernel's or the build machine's, as under a 32-bit Raspberry Pi OS. In a universal
# build for macOS, the condition must hold for both processors.
include(CheckCSourceCompiles)
function(felloe_ask_compiler result condition)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_c_source_compiles("#if !(${condition})\n#error no\n#endif\nint yes;" ${result})
endfunction()

felloe_ask_compiler(FELLOE_IS_X86_64 "__x86_64__")
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  felloe_ask_compiler(FELLOE_IS_X86_32 "__i386__")
  felloe_ask_compiler(FELLOE_MAY_HAVE_NEON "__arm__ && __linux__ && __ARM_ARCH >= 7 && __ARM_FP && !__ARM_NEON")
endif()

if(FELLOE_IS_X86_32)
  felloe_add_cpu_tier(baseline "${cpu_kernels}" -msse2 -mfpmath=sse)
else()
  felloe_add_cpu_tier(baseline "${cpu_kernels}")
endif()
# GCC on Windows does not align the stack for AVX.
if(FELLOE_IS_X86_64 AND NOT (WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU"))
  felloe_add_cpu_tier(v3 "${cpu_kernels}" -mavx2 -mfma)
  felloe_add_cpu_tier(avx512 "devices/cpu/convolve.c;devices/cpu/tier_avx512.c" -mavx2 -mfma -mavx512f)
  target_compile_definitions(felloe PRIVATE FELLOE_HAS_V3)
endif()
if(FELLOE_MAY_HAVE_NEON)
  felloe_add_cpu_tier(neon "${cpu_convolution};devices/cpu/tier_neon.c" -mfpu=neon)
  # zig's Clang ignores -mfpu.
  if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
    target_compile_options(felloe_neon PRIVATE
      "SHELL:-Xclang -target-feature -Xclang +d32" "SHELL:-Xclang -target-feature -Xclang +neon")
  endif()
  target_compile_definitions(felloe PRIVATE FELLOE_HAS_NEON)
endif()
