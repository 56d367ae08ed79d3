# The project that ops/demo builds. Its CUDA and HIP parts are built if architectures are given.
cmake_minimum_required(VERSION 3.18)
project(demo LANGUAGES CXX)

set(DEMO_CUDA_ARCHITECTURES "" CACHE STRING "Such as 80;90")
set(DEMO_HIP_ARCHITECTURES "" CACHE STRING "Such as gfx906;gfx90a")
set(CMAKE_CXX_STANDARD 17)

add_executable(demo main.cpp cpu.cpp report.cpp)

if(DEMO_CUDA_ARCHITECTURES)
  list(TRANSFORM DEMO_CUDA_ARCHITECTURES APPEND -real OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
  target_sources(demo PRIVATE cuda_primes.cu cuda_collatz.cu)
  set_target_properties(demo PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  target_compile_definitions(demo PRIVATE DEMO_CUDA)
endif()

# CMake's own HIP language does not accept hipcc, so it is called by a custom command.
if(DEMO_HIP_ARCHITECTURES)
  find_program(HIPCC hipcc REQUIRED)
  get_filename_component(hip_bin ${HIPCC} REALPATH)
  get_filename_component(hip_bin ${hip_bin} DIRECTORY)
  find_library(HIP_RUNTIME amdhip64 HINTS ${hip_bin}/../lib REQUIRED)
  list(TRANSFORM DEMO_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE hip_flags)
  add_custom_command(
    OUTPUT hip_primes.o
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${HIPCC} ${hip_flags} -O2 -fPIC
            -c ${PROJECT_SOURCE_DIR}/hip_primes.hip -o hip_primes.o
    DEPENDS hip_primes.hip answers.h numbers.h
    VERBATIM)
  target_sources(demo PRIVATE ${PROJECT_BINARY_DIR}/hip_primes.o)
  target_link_libraries(demo PRIVATE ${HIP_RUNTIME})
  target_compile_definitions(demo PRIVATE DEMO_HIP)
endif()
