# A project with a libjpeg and a zstd of its own, which takes wds from a git URL.
cmake_minimum_required(VERSION 3.18)
project(host LANGUAGES CXX)

add_executable(trainer host.cpp)
# The manual's lines, which the test writes there.
include("${CMAKE_BINARY_DIR}/../manual.cmake")
# wds comes first, where the linker would prefer its names.
target_link_libraries(trainer PRIVATE jpeg zstd)

add_executable(with_static host.cpp)
target_link_libraries(with_static PRIVATE wds::static jpeg zstd)
