tercet_test(bench tercet_bench)
