/* What HIP and clang's CUDA mode add to a clang plan: architectures, the unit id, and the GPU parts
 * of the fingerprint. */
#pragma once

#include "client/plan/planner.h"

const char *clang_device_architecture(struct arena *arena,
                                      const struct strings *line); /* "gfx90a:xnack+" */
/* `trace` is that of the dry run. Does nothing to a plan without GPU code. */
MUST_CHECK bool clang_describe_offload(struct planner *planner, const struct strings *env,
                                       const struct strings *words, const struct trace *trace,
                                       struct error *err);
