/* The part of CUDA's cooperative groups that the samples use. */
#pragma once

#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
