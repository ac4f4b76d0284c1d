# For FetchContent and add_subdirectory. It has Cargo build libwds, and defines the targets that
# find_package(wds) would: wds::wds, the shared library, and wds::static.
cmake_minimum_required(VERSION 3.18)

file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(wds VERSION ${version} LANGUAGES C)

set(WDS_FEATURES "io,http,object-stores,decode" CACHE STRING "The parts of libwds to build")
set(WDS_PROFILE release CACHE STRING "Cargo's profile: release, or demo for a slow library that builds quickly")
set(WDS_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo keeps what it has built")

if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "This builds libwds only on Linux, for the same machine. "
    "For another processor, use find_package(wds) on the archive from `make dist TRIPLE=...`.")
endif()
find_program(WDS_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
find_program(WDS_NASM nasm)
if(NOT WDS_NASM AND WDS_FEATURES MATCHES decode AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(WARNING "Without NASM, wds decodes JPEG more slowly.")
endif()

set(libraries "${PROJECT_BINARY_DIR}/lib")
set(shared "${libraries}/libwds.so.${PROJECT_VERSION}")
set(soname "libwds.so.${PROJECT_VERSION_MAJOR}")
file(GLOB_RECURSE sources core/src/* media/src/* io/src/* ffi/src/*)
add_custom_command(OUTPUT "${shared}" "${libraries}/libwds.a"
  COMMAND "${WDS_CARGO}" build --locked --package wds-ffi --profile "${WDS_PROFILE}" --no-default-features
    "--features=${WDS_FEATURES}" --target-dir "${WDS_TARGET_DIR}"
  COMMAND "${CMAKE_COMMAND}" -E env "WDS_LINKER=${CMAKE_C_COMPILER}"
    scripts/link.sh "${WDS_TARGET_DIR}/${WDS_PROFILE}/libwds.a" "${libraries}" "${PROJECT_VERSION}"
  DEPENDS ${sources} Cargo.lock scripts/link.sh
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building libwds"
  USES_TERMINAL VERBATIM)
add_custom_target(wds_libraries ALL DEPENDS "${shared}")

add_library(wds::wds SHARED IMPORTED GLOBAL)
set_target_properties(wds::wds PROPERTIES IMPORTED_LOCATION "${shared}" IMPORTED_SONAME "${soname}")
add_library(wds::static STATIC IMPORTED GLOBAL)
set_target_properties(wds::static PROPERTIES
  IMPORTED_LOCATION "${libraries}/libwds.a" INTERFACE_LINK_LIBRARIES "pthread;dl;m")
foreach(target wds::wds wds::static)
  add_dependencies(${target} wds_libraries)
  target_include_directories(${target} INTERFACE "${PROJECT_SOURCE_DIR}/include")
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${target} INTERFACE cxx_std_17)
  endif()
endforeach()

include(GNUInstallDirs)
install(FILES "${shared}" "${libraries}/${soname}" TYPE LIB)
