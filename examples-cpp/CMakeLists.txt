cmake_minimum_required(VERSION 3.16)
project(wds_examples CXX)

find_package(wds REQUIRED)

add_executable(two_ranks two_ranks.cpp)
target_link_libraries(two_ranks PRIVATE wds::wds)
