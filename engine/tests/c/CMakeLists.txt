add_executable(test_abi test_abi.c)
target_link_libraries(test_abi PRIVATE felloe)
# Windows finds a DLL beside the program.
set_target_properties(test_abi PROPERTIES C_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_test(NAME abi COMMAND test_abi)
