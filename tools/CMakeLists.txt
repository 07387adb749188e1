foreach(folder input command gateway bench)
  add_subdirectory(${folder})
endforeach()

add_executable(tercet main.cc)
target_link_libraries(tercet PRIVATE tercet_bench tercet_gateway)

# All that a user runs: no tests and no examples.
add_custom_target(programs)
if(EXISTS ${PROJECT_SOURCE_DIR}/gpu/CMakeLists.txt)
  get_directory_property(gpu_targets DIRECTORY ${PROJECT_SOURCE_DIR}/gpu BUILDSYSTEM_TARGETS)
endif()
add_dependencies(programs tercet tercet_sdk ${gpu_targets})
