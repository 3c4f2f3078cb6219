/* The two things that threads need from the processor: its floating-point mode and a spin hint. */
#ifndef MF_CORE_PROCESSOR_H
#define MF_CORE_PROCESSOR_H

#include <stdint.h>

/* Either mode rounds to nearest, and traps nothing. Some CPUs take a hundred times as long over a
 * denormal, unless they may take it for zero. */
typedef enum mf_float_mode {
    MF_FLUSH_DENORMALS,
    MF_KEEP_DENORMALS,
} mf_float_mode;

/* What mf_enter_float_mode replaces: the mode, and the flags of the exceptions so far. */
typedef uint64_t mf_float_state;

#if defined(__x86_64__) || defined(__SSE2__)

#include <xmmintrin.h>

enum {
    MF_MXCSR_MASKS = 0x1f80, /* of every exception */
    MF_MXCSR_FLUSH = 0x8040, /* flush to zero, and denormals are zero */
};

static inline mf_float_mode mf_current_float_mode(void) {
    return _mm_getcsr() & MF_MXCSR_FLUSH ? MF_FLUSH_DENORMALS : MF_KEEP_DENORMALS;
}

static inline mf_float_state mf_enter_float_mode(mf_float_mode mode) {
    const mf_float_state saved = _mm_getcsr();
    _mm_setcsr(MF_MXCSR_MASKS | (mode == MF_FLUSH_DENORMALS ? MF_MXCSR_FLUSH : 0));
    return saved;
}

static inline void mf_restore_float_state(mf_float_state saved) {
    _mm_setcsr((unsigned)saved);
}

static inline void mf_spin_pause(void) {
    _mm_pause();
}

#elif defined(__aarch64__)

enum {
    MF_FPCR_FLUSH = 1 << 24
};

static inline mf_float_mode mf_current_float_mode(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control & MF_FPCR_FLUSH ? MF_FLUSH_DENORMALS : MF_KEEP_DENORMALS;
}

/* The mode is the low half of the state, and the flags that have been raised are the high half. */
static inline void mf_restore_float_state(mf_float_state saved) {
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1"
                     :
                     : "r"(saved & UINT32_MAX), "r"(saved >> 32)
                     : "memory");
}

static inline mf_float_state mf_enter_float_mode(mf_float_mode mode) {
    uint64_t control, flags;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control), "=r"(flags));
    mf_restore_float_state(mode == MF_FLUSH_DENORMALS ? MF_FPCR_FLUSH : 0);
    return control | flags << 32;
}

/* `yield` does nothing on a core without hardware threads. `isb` stalls it, as x86's pause does. */
static inline void mf_spin_pause(void) {
    __asm__ volatile("isb" ::: "memory");
}

#else

static inline mf_float_mode mf_current_float_mode(void) {
    return MF_KEEP_DENORMALS;
}

static inline mf_float_state mf_enter_float_mode(mf_float_mode mode) {
    (void)mode;
    return 0;
}

static inline void mf_restore_float_state(mf_float_state saved) {
    (void)saved;
}

static inline void mf_spin_pause(void) {
}

#endif

#endif
