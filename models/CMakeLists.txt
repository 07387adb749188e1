find_package(CURL REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)

# models/families.h lists the files of families/, so that an architecture is one file.
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/families families/*.cc)
list(TRANSFORM families REPLACE "\\.cc$" "_family()")
list(JOIN families ", " families)
file(CONFIGURE OUTPUT generated/models/families.h CONTENT [[
#pragma once
namespace tercet {
ModelFamily @families@;
inline std::vector<ModelFamily> all_families() { return {@families@}; }
}
]] @ONLY)

tercet_library(models)
set_source_files_properties(loading/family.cc PROPERTIES
  COMPILE_OPTIONS "-isystem${CMAKE_CURRENT_BINARY_DIR}/generated")
# At -O2, GCC leaves the loops over a weight's numbers scalar.
set_source_files_properties(blocks/folding.cc checkpoint/safetensors.cc gguf/gguf.cc gguf/tensor_types.cc
  planner/spectral_norm.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_link_libraries(tercet_models
  PUBLIC tercet_protocols
  PRIVATE nlohmann_json::nlohmann_json CURL::libcurl PkgConfig::UTF8PROC PkgConfig::PCRE2)
