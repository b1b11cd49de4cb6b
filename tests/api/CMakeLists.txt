reprise_test(api)
