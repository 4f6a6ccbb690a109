cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX REPLACE "^version = \"(.*)\"$" "\\1" FELLOE_VERSION "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(felloe LANGUAGES C)

option(FELLOE_BUILD_TESTS "Build the C tests of the ABI, for ctest" OFF)

add_library(felloe SHARED
  core/activation.c
  core/call.c
  core/error.c
  core/lrn.c
  core/registry.c
  core/shape.c
  core/softmax.c
  core/tensor.c
  core/version.c
  core/window.c
  devices/cpu/activation.c
  devices/cpu/conv2d.c
  devices/cpu/driver.c
  devices/cpu/lrn.c
  devices/cpu/pool2d.c
  devices/cpu/softmax.c
)
target_include_directories(felloe PUBLIC include PRIVATE .)
target_compile_definitions(felloe PRIVATE FELLOE_VERSION="${FELLOE_VERSION}")
set_target_properties(felloe PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_EXTENSIONS OFF
  C_VISIBILITY_PRESET hidden
  DEFINE_SYMBOL FELLOE_BUILDING
)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  target_compile_options(felloe PRIVATE
    -Wall -Wextra -Wshadow -Werror=implicit-function-declaration
    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-ffile-prefix-map=${PROJECT_BINARY_DIR}=build"
  )
endif()
if(WIN32)
  set_target_properties(felloe PROPERTIES PREFIX "")
elseif(NOT APPLE)
  target_link_libraries(felloe PRIVATE m pthread)
endif()
if(NOT FELLOE_BUILD_TESTS)
  # A build-time rpath leaves its length in the binary even after install has erased it.
  set_target_properties(felloe PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()

include(cmake/Blas.cmake)

if(SKBUILD)
  include(cmake/PythonPackage.cmake)
else()
  include(GNUInstallDirs)
  set_target_properties(felloe PROPERTIES SOVERSION 0)
  install(TARGETS felloe)
  install(FILES include/felloe.h TYPE INCLUDE)
endif()

if(FELLOE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
