cmake_minimum_required(VERSION 3.25)
project(Tercet VERSION 0.2.0 LANGUAGES CXX)

option(TERCET_TESTS "Build the tests" ON)
option(TERCET_CUDA "Build the CUDA module when nvcc is found" ON)
option(TERCET_PYTHON "Build the Python package" OFF)
option(TERCET_FUZZ "Link the fuzz targets with libFuzzer (needs TERCET_SANITIZE)" OFF)
set(TERCET_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/Settings.cmake)

# In dependency order: a folder includes only from the folders before it.
foreach(folder core sharing gpu net protocols models privacy runtime api party client tools examples)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)

if(TERCET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()

if(TERCET_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()
