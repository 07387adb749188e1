# What `cmake --install`, the wheel and the .deb hold. Programs and libraries find one another as ../bin and
# ../lib, so the folders have those very names.

include(CMakePackageConfigHelpers)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  # scripts/demo.sh builds only a part of what is installed.
  install(CODE "execute_process(COMMAND [[${CMAKE_COMMAND}]] --build [[${PROJECT_BINARY_DIR}]] --target programs
    COMMAND_ERROR_IS_FATAL ANY)")
endif()

install(TARGETS tercet mpc-party DESTINATION bin)
if(TARGET tercet_cuda)
  # It is loaded only where there is a GPU, so nothing depends on CUDA's libraries.
  set_target_properties(tercet_cuda PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS tercet_cuda DESTINATION lib)
endif()

if(SKBUILD)
  install(TARGETS tercet_python DESTINATION .)
  return()
endif()

install(TARGETS tercet_sdk EXPORT Tercet DESTINATION lib)
if(TARGET tercet_kernels)
  set_target_properties(tercet_kernels PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS tercet_kernels EXPORT Tercet DESTINATION lib)
endif()
install(DIRECTORY include/tercet DESTINATION include)
install(EXPORT Tercet NAMESPACE Tercet:: FILE TercetConfig.cmake DESTINATION lib/cmake/Tercet)
write_basic_package_version_file(TercetConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TercetConfigVersion.cmake DESTINATION lib/cmake/Tercet)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/tercet)
install(DIRECTORY docs examples deploy DESTINATION share/doc/tercet PATTERN __pycache__ EXCLUDE)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tercet)
set(CPACK_PACKAGE_CONTACT "The Tercet project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Private transformer inference on three parties' secret shares")
set(CPACK_PACKAGE_DESCRIPTION "The tercet command, the mpc-party server and the C++ SDK.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
file(STRINGS deploy/runtime-packages.txt runtime_packages)
list(JOIN runtime_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
include(CPack)
