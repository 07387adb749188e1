find_package(Boost 1.74 CONFIG REQUIRED)  # Asio, for the link shaper.

tercet_library(bench)
target_link_libraries(tercet_bench PUBLIC tercet_command PRIVATE tercet_party Boost::headers)

# The entry point is here because this is the last folder that adds commands to it.
add_executable(tercet main.cc)
target_link_libraries(tercet PRIVATE tercet_bench tercet_gateway)

# All that a user runs: no tests and no examples.
add_custom_target(programs)
if(EXISTS ${PROJECT_SOURCE_DIR}/gpu/CMakeLists.txt)
  get_directory_property(gpu_targets DIRECTORY ${PROJECT_SOURCE_DIR}/gpu BUILDSYSTEM_TARGETS)
endif()
add_dependencies(programs tercet tercet_sdk ${gpu_targets})
