reprise_test(api LIBRARIES spdlog::spdlog)
