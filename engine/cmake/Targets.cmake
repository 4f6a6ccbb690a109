# What the library and its plug-ins are compiled with.

function(felloe_set_up_target target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
  target_compile_definitions(${target} PRIVATE FELLOE_VERSION="${FELLOE_VERSION}")
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11
    C_STANDARD_REQUIRED ON
    C_EXTENSIONS OFF
    C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON
  )
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wshadow -Werror=implicit-function-declaration
      "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-ffile-prefix-map=${PROJECT_BINARY_DIR}=build"
    )
  endif()
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "")
  elseif(NOT APPLE)
    target_link_libraries(${target} PRIVATE m pthread dl)
  endif()
  if(NOT FELLOE_BUILD_TESTS)
    # A build-time rpath leaves its length in the binary even after install has erased it.
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endfunction()
