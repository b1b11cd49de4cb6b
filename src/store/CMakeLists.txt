reprise_layer(store SOURCES buffer_pool.cpp LAYERS base)
