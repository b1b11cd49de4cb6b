reprise_test(storage
  LIBRARIES reprise_cache)
