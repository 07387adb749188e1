foreach(example classify generate histogram)
  add_executable(example-${example} ${example}.cc)
  target_link_libraries(example-${example} PRIVATE tercet_client)
endforeach()

add_executable(example-sharing sharing.cc)
target_link_libraries(example-sharing PRIVATE tercet_sharing)
