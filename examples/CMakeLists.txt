foreach(example classify generate)
  add_executable(example-${example} ${example}.cc)
  target_link_libraries(example-${example} PRIVATE tercet_client)
endforeach()
