reprise_test(cache
  LIBRARIES rapidcheck)
