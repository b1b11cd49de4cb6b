reprise_layer(store SOURCES buffer_pool.cpp notebook.cpp LAYERS base)
