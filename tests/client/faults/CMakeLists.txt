tercet_test(faults tercet_client tercet_party)
