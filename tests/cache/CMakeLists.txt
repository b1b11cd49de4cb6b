reprise_test(cache
  SOURCES eviction_test.cpp placement_test.cpp property_test.cpp tree_test.cpp
  LIBRARIES rapidcheck)
