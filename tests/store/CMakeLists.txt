reprise_test(store
  LIBRARIES reprise_cache)
