# This folder also builds alone, against an installed Tercet: cmake -S examples -B build-examples
cmake_minimum_required(VERSION 3.16...3.25)
if(NOT TARGET Tercet::tercet)
  project(TercetExamples CXX)
  find_package(Tercet REQUIRED)
endif()

foreach(example classify generate histogram sharing)
  add_executable(example-${example} ${example}.cc)
  target_link_libraries(example-${example} PRIVATE Tercet::tercet)
endforeach()
