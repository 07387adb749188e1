tercet_test(gpu tercet_test_models)
if(TARGET tercet_cuda)
  add_dependencies(gpu_test tercet_cuda)
endif()
