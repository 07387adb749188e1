tercet_test(input tercet_input)
