foreach(folder input command gateway bench)
  add_subdirectory(${folder})
endforeach()

add_executable(tercet main.cc)
target_link_libraries(tercet PRIVATE tercet_bench tercet_gateway)

# All that a private inference needs on a GPU. `tercet` alone, which brings mpc-party, does for the CPU.
add_custom_target(tercet_with_gpu)
add_dependencies(tercet_with_gpu tercet)
if(TARGET tercet_cuda)
  add_dependencies(tercet_with_gpu tercet_cuda)
endif()

# All that a user runs: no tests and no examples.
add_custom_target(programs)
if(EXISTS ${PROJECT_SOURCE_DIR}/gpu/CMakeLists.txt)
  get_directory_property(gpu_targets DIRECTORY ${PROJECT_SOURCE_DIR}/gpu BUILDSYSTEM_TARGETS)
endif()
add_dependencies(programs tercet tercet_sdk ${gpu_targets})
