include(GoogleTest)

tercet_test(fuzz ${fuzz_targets})
