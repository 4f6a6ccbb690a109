# Adds the library, its generated bindings, and the headers that a plug-in is built with, to the wheel.

# scikit-build-core sets Python_EXECUTABLE to the interpreter that runs the build, which has pycparser.
set(FELLOE_BINDGEN_PYTHON "${Python_EXECUTABLE}" CACHE FILEPATH "A Python of the build machine, with pycparser")
set(bindings "${PROJECT_BINARY_DIR}/_abi.py")
file(GLOB bindgen_sources bindgen/*.py)
add_custom_command(
  OUTPUT "${bindings}"
  COMMAND "${FELLOE_BINDGEN_PYTHON}" -B -m bindgen include/felloe.h "${bindings}"
  DEPENDS include/felloe.h ${bindgen_sources}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Generating the ctypes bindings"
  VERBATIM
)
add_custom_target(felloe_bindings ALL DEPENDS "${bindings}")

# A wheel on whatever BLAS this machine has is for this machine, and must find that BLAS again.
if(FELLOE_BLAS MATCHES "auto|system" AND NOT CMAKE_CROSSCOMPILING)
  set_target_properties(felloe PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS felloe LIBRARY DESTINATION felloe/lib RUNTIME DESTINATION felloe/lib)
install(FILES "${bindings}" DESTINATION felloe)
install(FILES include/felloe.h include/felloe_plugin.h DESTINATION felloe/include)
