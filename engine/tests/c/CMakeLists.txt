function(add_c_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE felloe)
  # Windows finds a DLL beside the program.
  set_target_properties(test_${name} PROPERTIES C_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/toys")
endfunction()

# Makes toys/NAME.toy, from toy_plugin.c with these definitions.
function(add_toy name)
  add_library(toy_${name} MODULE toy_plugin.c)
  target_include_directories(toy_${name} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_definitions(toy_${name} PRIVATE ${ARGN})
  # The generator expression keeps a generator with several configurations from adding a folder.
  set_target_properties(toy_${name} PROPERTIES
    C_STANDARD 11 PREFIX "" OUTPUT_NAME ${name} SUFFIX .toy
    LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}/toys>"
  )
endfunction()

add_toy(plain)
add_toy(better SCORE=2000 [[DESCRIPTION="a better toy"]] "SPOIL=second->score=0")
add_toy(absent [[KIND="absent"]] SCORE=0 [[DESCRIPTION="plug it in"]] "SPOIL=first->run=NULL")
add_toy(later [[KIND="later"]] "SPOIL=plugin->struct_size+=64,first->struct_size+=64")
add_toy(hollow [[KIND="hollow"]] HOLLOW MAX_BYTES=SIZE_MAX "SPOIL=first->download=skip_download,first->run=skip_run")
add_toy(small_plugin "SPOIL=plugin->struct_size-=8")
add_toy(small_driver [[KIND="half"]] "SPOIL=second->struct_size-=16")
add_toy(no_upload "SPOIL=second->upload=NULL")
add_toy(misnamed [[SPOIL=first->name="toy:x"]])
add_toy(cpu [[KIND="cpu"]])
add_toy(stale [[SPOIL=plugin->only_version="0.0.1"]])
add_toy(no_entry felloe_plugin_v1=another_name)

add_c_test(abi)
add_c_test(inference)
add_c_test(plugins)
if(NOT WIN32)
  add_c_test(copies)
  target_link_libraries(test_copies PRIVATE pthread)
endif()
