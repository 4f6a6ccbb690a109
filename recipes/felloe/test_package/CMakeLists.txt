cmake_minimum_required(VERSION 3.21)
project(felloe_user LANGUAGES C CXX)

find_package(felloe CONFIG REQUIRED)

add_executable(from_c from_c.c)
add_executable(from_cpp from_cpp.cpp)
target_link_libraries(from_c PRIVATE felloe::felloe)
target_link_libraries(from_cpp PRIVATE felloe::felloe)
