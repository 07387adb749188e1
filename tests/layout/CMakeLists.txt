tercet_test(layout)
