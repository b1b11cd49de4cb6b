reprise_test(cache
  LIBRARIES rapidcheck reprise_simulation)
