# The OpenCL and CUDA plug-ins.

option(FELLOE_CUDA "Build the CUDA plug-in, with the NVRTC in CUDA_HOME, for the architectures in CUDAARCHS" OFF)

# Joined in this order, they are the one source of both.
set(kernel_sources arguments.h common.cl activation.cl softmax.cl lrn.cl pool2d.cl conv2d.cl walks.cl)
list(TRANSFORM kernel_sources PREPEND "${PROJECT_SOURCE_DIR}/kernels/")

function(felloe_add_plugin target wheel_folder)
  set(kind MODULE)
  if(APPLE)
    # This gives the .dylib suffix, and a relative install name.
    set(kind SHARED)
  endif()
  add_library(${target} ${kind} devices/gpu/plan.c devices/gpu/support.c ${ARGN})
  felloe_set_up_target(${target})
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION felloe/${wheel_folder})
  else()
    install(TARGETS ${target} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/felloe")
  endif()
endfunction()

function(felloe_add_opencl)
  set(bytes "")
  foreach(source IN LISTS kernel_sources)
    file(READ "${source}" digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1,\n" digits "${digits}")
    string(APPEND bytes "${digits}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_sources})
  set(embedded "${PROJECT_BINARY_DIR}/opencl_source.c")
  file(CONFIGURE OUTPUT "${embedded}" CONTENT "const unsigned char fl_cl_source[] = {\n@bytes@0};\n" @ONLY)
  felloe_add_plugin(felloe_opencl lib devices/opencl/device.c devices/opencl/plugin.c "${embedded}")
endfunction()

function(felloe_add_cuda)
  if(APPLE OR CMAKE_SYSTEM_PROCESSOR MATCHES "^(ppc|powerpc)")
    message(FATAL_ERROR "CUDA supports neither macOS nor POWER any more. Use FELLOE_CUDA=OFF.")
  endif()
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    message(FATAL_ERROR "CUDA supports no 32-bit system. Use FELLOE_CUDA=OFF.")
  endif()
  # Kept in the cache, as a later run of CMake may lack the environment.
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "CUDA architectures, like 75-real;120")
  set(FELLOE_CUDA_HOME "$ENV{CUDA_HOME}" CACHE PATH "A folder whose lib or lib64 has NVRTC and nvFatbin")
  if(NOT CMAKE_CUDA_ARCHITECTURES OR NOT FELLOE_CUDA_HOME)
    unset(CMAKE_CUDA_ARCHITECTURES CACHE)
    unset(FELLOE_CUDA_HOME CACHE)
    message(FATAL_ERROR "FELLOE_CUDA=ON needs two environment variables: CUDAARCHS, like '75-real;120', and "
      "CUDA_HOME, a folder whose lib or lib64 has NVRTC and nvFatbin.")
  endif()
  find_program(FELLOE_BINDGEN_PYTHON python3 REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(host linux)
  if(WIN32)
    set(host windows)
  endif()
  set(script "${PROJECT_SOURCE_DIR}/kernels/make_fatbin.py")
  set(fatbin "${PROJECT_BINARY_DIR}/cuda_fatbin.c")
  string(REPLACE ";" "$<SEMICOLON>" architectures "${CMAKE_CUDA_ARCHITECTURES}")
  add_custom_command(
    OUTPUT "${fatbin}"
    COMMAND "${FELLOE_BINDGEN_PYTHON}" -B "${script}" "--cuda-home=${FELLOE_CUDA_HOME}"
      "--architectures=${architectures}" --host=${host} "--output=${fatbin}" ${kernel_sources}
    DEPENDS "${script}" ${kernel_sources}
    COMMENT "Compiling the CUDA kernels"
    VERBATIM
  )
  felloe_add_plugin(felloe_cuda parts
    devices/cuda/compatibility.c devices/cuda/device.c devices/cuda/fatbin.c devices/cuda/plugin.c "${fatbin}")
endfunction()

felloe_add_opencl()
if(FELLOE_CUDA)
  felloe_add_cuda()
endif()
