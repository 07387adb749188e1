add_executable(example-classify classify.cc)
target_link_libraries(example-classify PRIVATE tercet_client)
