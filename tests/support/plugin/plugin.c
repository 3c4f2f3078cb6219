/* A shared library for tests/core/test_libraries.c to load. */
__attribute__((visibility("default"))) const int test_plugin_answer = 42;
