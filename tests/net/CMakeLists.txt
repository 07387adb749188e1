tercet_test(net tercet_rpc)
