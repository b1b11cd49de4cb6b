reprise_layer(cache SOURCES eviction.cpp folder_eviction.cpp placement.cpp plan.cpp survey.cpp tree.cpp trie.cpp LAYERS base)
