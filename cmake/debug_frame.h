/* Has the assembler put a file's unwind tables in .debug_frame, where debuggers find them and strip
 * removes them, in place of .eh_frame, which is loaded with the code. See release.cmake. */
__asm__(".cfi_sections .debug_frame");
