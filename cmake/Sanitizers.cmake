# Sanitized builds, for Clang. CMakePresets.json has the usual choices. Include this once all targets exist.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "TERCET_SANITIZE needs Clang. Use a preset: cmake --list-presets")
endif()

set(sanitizer_flags
  -fsanitize=${TERCET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only
  -D_GLIBCXX_ASSERTIONS -fPIC "SHELL:-Xclang -fno-pch-timestamp")
if(TERCET_SANITIZE MATCHES address)
  # That check maps megabytes of frames for each fiber.
  list(APPEND sanitizer_flags -fsanitize-address-use-after-return=never)
  set(announce TERCET_ASAN)
elseif(TERCET_SANITIZE MATCHES thread)
  set(announce TERCET_TSAN)
  add_library(tercet_tsan OBJECT tests/tsan/grpc.cc)
endif()

# Optimising takes longer than it saves, except where tests and fuzzers spend their time.
set(optimised_targets
  "^tercet_(core|sharing|protocols|privacy|models|runtime|input|test_rig|test_models|fuzz)$|^(core|sharing)_test$")

# The files whose branches guide the fuzzers.
set(guiding_sources
  "/models/" "/runtime/" "/net/rpc/" "/api/" "/party/" "/client/notes" "/tools/input/"
  "/privacy/(ledger/entries|profile/|query|release_plan)"
  "/protocols/(plan|weights)" "/sharing/library/(format|layout)")
list(JOIN guiding_sources "|" guiding_sources)

# precompiled_headers(LEVEL HEADER...): the target tercet_headers_LEVEL. They halve the time of a build.
function(precompiled_headers level)
  set(source ${PROJECT_BINARY_DIR}/generated/headers_${level}.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(tercet_headers_${level} OBJECT ${source})
  target_compile_options(tercet_headers_${level} PRIVATE ${sanitizer_flags} -${level})
  set(headers algorithm array chrono cmath condition_variable filesystem fstream functional future map memory
      mutex optional set span sstream string thread unordered_map vector nlohmann/json.hpp
      google/protobuf/message.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(tercet_headers_${level} PRIVATE ${headers})
endfunction()

function(guide_fuzzers target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^${PROJECT_SOURCE_DIR}(${guiding_sources})")
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_OPTIONS
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endfunction()

function(sanitize_folder folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "STATIC_LIBRARY|EXECUTABLE")
      continue()
    endif()
    set(level O0)
    if(target MATCHES ${optimised_targets})
      set(level O1)
    endif()
    # CMake drops a repeated option, and the last level must be this one.
    target_compile_options(${target} PRIVATE ${sanitizer_flags} "SHELL:-g1 -${level}")
    target_link_options(${target} PRIVATE -fsanitize=${TERCET_SANITIZE} -fuse-ld=lld)
    target_precompile_headers(${target} REUSE_FROM tercet_headers_${level})
    if(type STREQUAL EXECUTABLE AND TARGET tercet_tsan)
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:tercet_tsan>)
      # Also where gRPC comes only with the SDK's library.
      target_link_options(${target} PRIVATE LINKER:--export-dynamic-symbol=_ZN4absl*)
    endif()
    if(TERCET_FUZZ)
      guide_fuzzers(${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    sanitize_folder(${child})
  endforeach()
endfunction()

precompiled_headers(O0 gmock/gmock.h)
precompiled_headers(O1)
sanitize_folder(${PROJECT_SOURCE_DIR})

# These two tell the sanitizers of stacks and blocks. Boost's frames never return, so they must not be watched.
set_property(SOURCE core/block_pool.cc core/fiber.cc TARGET_DIRECTORY tercet_core
  APPEND PROPERTY COMPILE_DEFINITIONS ${announce})
set_source_files_properties(core/fiber.cc TARGET_DIRECTORY tercet_core
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=all SKIP_PRECOMPILE_HEADERS ON)
