reprise_test(server LIBRARIES spdlog::spdlog)
