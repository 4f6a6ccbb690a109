cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS pyproject.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX REPLACE "^version = \"(.*)\"$" "\\1" FELLOE_VERSION "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(felloe LANGUAGES C)

option(FELLOE_BUILD_TESTS "Build the C tests of the ABI, for ctest" OFF)

include(cmake/Targets.cmake)

add_library(felloe SHARED
  core/activation.c
  core/arithmetic.c
  core/call.c
  core/dilated_window.c
  core/error.c
  core/lrn.c
  core/plugin.c
  core/rearrange.c
  core/registry.c
  core/shape.c
  core/softmax.c
  core/tensor.c
  core/version.c
  core/walk.c
  core/window.c
)
felloe_set_up_target(felloe)
target_include_directories(felloe PUBLIC include)
set_target_properties(felloe PROPERTIES DEFINE_SYMBOL FELLOE_BUILDING)

include(cmake/Cpu.cmake)

if(SKBUILD)
  include(cmake/PythonPackage.cmake)
else()
  include(GNUInstallDirs)
  set_target_properties(felloe PROPERTIES SOVERSION 0)
  install(TARGETS felloe)
  install(FILES include/felloe.h include/felloe_plugin.h TYPE INCLUDE)
endif()

include(cmake/Plugins.cmake)

if(FELLOE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
