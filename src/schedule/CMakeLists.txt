reprise_layer(schedule
  SOURCES channel.cpp engine_thread.cpp fetch_plan.cpp job.cpp keeper.cpp loop.cpp packing.cpp
          persister.cpp reply.cpp reply_text.cpp roster.cpp scheduler.cpp seating.cpp slot_transfer.cpp
  LAYERS base engine cache store
  LIBRARIES spdlog::spdlog Threads::Threads)
