# Name the prefixes of wds and of libtorch in CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.18)
project(wds_trainer CXX)

find_package(wds REQUIRED)
find_package(Torch REQUIRED)

add_executable(shard_fashion shard_fashion.cpp)
target_link_libraries(shard_fashion PRIVATE wds::wds)

add_executable(train train.cpp)
target_compile_definitions(train PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
target_compile_features(train PRIVATE cxx_std_20)
target_link_libraries(train PRIVATE wds::wds ${TORCH_LIBRARIES})
