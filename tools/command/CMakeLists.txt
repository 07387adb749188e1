find_package(CLI11 2 REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

tercet_library(command)
target_link_libraries(tercet_command
  PUBLIC tercet_client nlohmann_json::nlohmann_json
  PRIVATE tercet_input CLI11::CLI11 OpenSSL::Crypto PkgConfig::UTF8PROC)
# Parsing flags takes no time, and optimising CLI11 does.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
