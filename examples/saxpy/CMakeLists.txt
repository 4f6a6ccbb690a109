cmake_minimum_required(VERSION 3.24)
project(saxpy LANGUAGES C)
option(SAXPY_CUDA "Build the CUDA library too" OFF)

add_library(saxpy_cpu SHARED cpu.c)
install(TARGETS saxpy_cpu LIBRARY DESTINATION saxpy RUNTIME DESTINATION saxpy)

# A library of its own, so that every other file is the same as in the CPU wheel.
if(SAXPY_CUDA)
  enable_language(CUDA)
  add_library(saxpy_cuda SHARED cuda.cu)
  install(TARGETS saxpy_cuda LIBRARY DESTINATION saxpy RUNTIME DESTINATION saxpy)
endif()
