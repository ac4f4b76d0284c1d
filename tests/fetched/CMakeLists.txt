# A project with a libjpeg and a zstd of its own, which takes wds from a git URL.
cmake_minimum_required(VERSION 3.18)
project(host LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(wds GIT_REPOSITORY "${URL}" GIT_TAG main)
FetchContent_MakeAvailable(wds)

foreach(library wds static)
  add_executable(with_${library} host.cpp)
  # wds comes first, where the linker would prefer its names.
  target_link_libraries(with_${library} PRIVATE wds::${library} jpeg zstd)
endforeach()
