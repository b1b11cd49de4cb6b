reprise_layer(schedule
  SOURCES channel.cpp job.cpp keeper.cpp loop.cpp packing.cpp reply.cpp reply_text.cpp scheduler.cpp
          seating.cpp
  LAYERS base engine cache store
  LIBRARIES spdlog::spdlog Threads::Threads)
