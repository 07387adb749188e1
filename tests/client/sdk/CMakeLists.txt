tercet_test(sdk tercet_client)
