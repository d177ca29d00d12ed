cmake_minimum_required(VERSION 3.18...4.0)
project(tokenmill LANGUAGES CXX)

option(TOKENMILL_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and with Clang the scan needs a tool that is often not installed.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS core/*/*.cpp)
# Without NOMINSIZE nanobind builds with -Os. Symbols stay for profilers; a wheel's are stripped as it is installed.
nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE core)
target_link_libraries(_core PRIVATE Threads::Threads)

if(MSVC)
  target_compile_options(_core PRIVATE /W3 /utf-8 $<$<BOOL:${TOKENMILL_WERROR}>:/WX>)
else()
  # Unigram sums must round exactly as the reference's do.
  target_compile_options(_core PRIVATE -ffp-contract=off -Wall -Wextra -Wshadow $<$<BOOL:${TOKENMILL_WERROR}>:-Werror>)
  # Hot loops join conditions with & on purpose, to save a branch.
  target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)
endif()

install(TARGETS _core LIBRARY DESTINATION tokenmill)
