/* Stands in for the CUDA samples' helper, so that they compile as HIP. */
#pragma once

#include <assert.h>
#include <hip/hip_runtime.h>

#define checkCudaErrors(call) (void)(call)
#define getLastCudaError(message) (void)hipGetLastError()
#define cudaFree hipFree
#define cudaMalloc hipMalloc
#define cudaMemcpy hipMemcpy
#define cudaMemcpyDeviceToDevice hipMemcpyDeviceToDevice
#define cudaMemcpyFromSymbol hipMemcpyFromSymbol
#define cudaMemcpyToSymbol hipMemcpyToSymbol
#define umin min
