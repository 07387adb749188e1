add_library(tercet_fuzz STATIC cards.cc files.cc graphs.cc mutate.cc target.cc texts.cc)
target_link_libraries(tercet_fuzz PUBLIC tercet_runtime tercet_test_support nlohmann_json::nlohmann_json)

# tercet_fuzz_target(NAME LIBRARIES...): targets/NAME*.cc, and with TERCET_FUZZ the program bin/fuzz-NAME.
function(tercet_fuzz_target name)
  file(GLOB sources CONFIGURE_DEPENDS targets/${name}*.cc)
  add_library(tercet_fuzz_${name} STATIC ${sources})
  target_link_libraries(tercet_fuzz_${name} PUBLIC tercet_fuzz ${ARGN})
  set(fuzz_targets ${fuzz_targets} tercet_fuzz_${name} PARENT_SCOPE)
  if(TERCET_FUZZ)
    add_executable(fuzz-${name} main.cc)
    target_compile_definitions(fuzz-${name} PRIVATE TERCET_FUZZ_TARGET=${name})
    target_link_libraries(fuzz-${name} PRIVATE tercet_fuzz_${name} -fsanitize=fuzzer)
  endif()
endfunction()

tercet_fuzz_target(safetensors)
tercet_fuzz_target(gguf)
tercet_fuzz_target(tokenizer)
tercet_fuzz_target(chat)
tercet_fuzz_target(graph)
tercet_fuzz_target(user_files tercet_client tercet_input tercet_party)
tercet_fuzz_target(wire tercet_party OpenSSL::Crypto)
tercet_fuzz_target(share_file tercet_party)
tercet_fuzz_target(recovery tercet_party)

if(NOT TERCET_FUZZ)  # Compiled all the same, for the warnings and the linter.
  add_library(tercet_fuzz_main OBJECT main.cc)
  target_compile_definitions(tercet_fuzz_main PRIVATE TERCET_FUZZ_TARGET=gguf)
  target_link_libraries(tercet_fuzz_main PRIVATE tercet_core)
endif()

add_subdirectory(replay)
