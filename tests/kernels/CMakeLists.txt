if(TARGET tercet_kernels)
  tercet_test(kernels tercet_kernels)
  add_dependencies(kernels_test tercet_cuda)
endif()
