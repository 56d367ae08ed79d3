/* A process that waits while steps run, and acts only if the client is killed. Tools that outlive
 * the client have lost their observer, so their system calls fail: an assembler could leave half
 * an object that looks up to date. The cleanup ends them, and removes what they wrote. */
#pragma once

#include "client/plan/planner.h"

void cleanup_start(struct planner *planner); /* Before any thread starts. Failure is ignored. */
void cleanup_dismiss(struct call *call);     /* Safe without one, and in a signal handler. */
