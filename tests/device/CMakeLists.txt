# A program of its own, since a device stays registered for the whole process.
reprise_test(device SUBJECT reprise_scheduler LIBRARIES llama_faults)
add_dependencies(device_test rpc_device)
