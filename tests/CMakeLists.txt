find_package(GTest REQUIRED GLOBAL)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(tercet_test_support STATIC ${support_sources})
target_link_libraries(tercet_test_support PUBLIC tercet_core GTest::gtest GTest::gmock)
target_compile_definitions(tercet_test_support PRIVATE
  TERCET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# tercet_test(NAME LIBRARIES...): the program build/tests/NAME_test, from the current folder's .cc files.
function(tercet_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name}_test PRIVATE -O1)
  target_link_libraries(${name}_test PRIVATE tercet_test_support GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 3600)
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
