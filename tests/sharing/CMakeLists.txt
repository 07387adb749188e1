tercet_test(sharing tercet_sharing)
