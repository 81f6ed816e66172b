ebb_tests(devices_tests LINK ebb_controller)
