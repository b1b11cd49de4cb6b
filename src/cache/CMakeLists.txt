reprise_layer(cache LAYERS base)
