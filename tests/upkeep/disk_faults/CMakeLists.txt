add_library(disk_faults MODULE disk_faults.cc)
target_include_directories(disk_faults PRIVATE ${PROJECT_SOURCE_DIR})

# For tests/python.
add_library(disk_quota MODULE disk_quota.cc)
set_target_properties(disk_quota PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
