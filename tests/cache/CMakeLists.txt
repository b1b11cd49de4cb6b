reprise_test(cache
  LIBRARIES reprise_simulation)
