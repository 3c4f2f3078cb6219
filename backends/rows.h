/* The contract of the row kernels. */
#ifndef MF_BACKENDS_ROWS_H
#define MF_BACKENDS_ROWS_H

typedef struct mf_row_kernels {
    int unused;
} mf_row_kernels;

#endif
