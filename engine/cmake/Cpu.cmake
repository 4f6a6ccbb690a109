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

set(cpu_kernels
  devices/cpu/activation.c
  devices/cpu/conv2d.c
  devices/cpu/gemm_builtin.c
  devices/cpu/lrn.c
  devices/cpu/pool2d.c
  devices/cpu/softmax.c
  devices/cpu/tier.c
  devices/cpu/unfold.c
)
include(cmake/Blas.cmake)

# Compiles the kernels once more, with the flags that follow the tier's name.
function(felloe_add_cpu_tier tier)
  add_library(felloe_${tier} OBJECT ${cpu_kernels})
  felloe_set_up_target(felloe_${tier})
  target_compile_definitions(felloe_${tier} PRIVATE FELLOE_BUILDING FL_TIER=${tier})
  target_compile_options(felloe_${tier} PRIVATE -ffp-contract=fast ${ARGN})
  # Clang does so unasked.
  target_compile_options(felloe_${tier} PRIVATE $<$<C_COMPILER_ID:GNU>:-funroll-loops>)
  # With that pass GCC 12.2 misses that add_strided's vectors overlap, and pooling's gradients come out wrong.
  target_compile_options(felloe_${tier} PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-predictive-commoning>)
  target_sources(felloe PRIVATE $<TARGET_OBJECTS:felloe_${tier}>)
endfunction()

felloe_add_cpu_tier(baseline)

set(cpu_architectures "${CMAKE_SYSTEM_PROCESSOR}")
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(cpu_architectures "${CMAKE_OSX_ARCHITECTURES}")
endif()
# GCC on Windows does not align the stack for AVX.
if(cpu_architectures MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8
    AND NOT (WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU"))
  felloe_add_cpu_tier(v3 -mavx2 -mfma)
  target_compile_definitions(felloe PRIVATE FELLOE_HAS_V3)
endif()
