ebb_tests(text_tests LINK ebb_text)
