/* What tests/support names and WASI's C library lacks. No test that is built here calls for it. */
#define P_tmpdir "/tmp"
char *mkdtemp(char *pattern);
