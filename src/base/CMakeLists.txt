reprise_layer(base SOURCES system.cpp LIBRARIES Threads::Threads)
