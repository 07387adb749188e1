tercet_test(core tercet_core)
