/* What all the examples share: the OpenCL header, and stopping at the first error. */
#ifndef CHECK_H
#define CHECK_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(status) check(status, __FILE__, __LINE__)

static inline void check(cl_int status, const char *file, int line) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s:%d: OpenCL error %d\n", file, line, status);
        exit(EXIT_FAILURE);
    }
}

#endif
