/* ggml includes this, and its kernels use nothing of it. They do use what HIP has from 5.7 on. */
#pragma once

#include <hip/hip_fp16.h>

#if HIP_VERSION < 50700000
static __device__ inline __half __hmax(__half left, __half right)
{
    return __float2half(fmaxf(__half2float(left), __half2float(right)));
}
#endif
