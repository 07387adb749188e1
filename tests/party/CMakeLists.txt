tercet_test(party tercet_cluster tercet_party)
