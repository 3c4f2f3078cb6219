/* In place of the library's header of this name: specialising the kernels over a software model
 * would take minutes to compile, and changes no result. */
#ifndef TESTS_EMULATION_INLINE_H
#define TESTS_EMULATION_INLINE_H

#define MF_INLINE static inline
#define MF_UNROLL
#define MF_FORGET_MEMORY()

#endif
