add_library(disk_faults MODULE disk_faults.cc)
target_include_directories(disk_faults PRIVATE ${PROJECT_SOURCE_DIR})
