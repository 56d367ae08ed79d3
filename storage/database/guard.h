/* LMDB trusts its file, and a damaged one makes it read outside its map. A guard turns the signal
 * that follows into a return value. Faults outside a guard go to the handler that was there before.
 * Private to storage/. */
#pragma once

#include "common/mem.h"

/* Returns 0, or the signal that ended `run` early. `run` must hold no lock and own no memory. */
int guard_run(void (*run)(void *), void *context);
/* For work that may overrun the heap. If the program can restart, an abort by malloc() or free()
 * counts as SIGSEGV. */
int guard_run_on_heap(void (*run)(void *), void *context);
/* Ends the guard that this thread is in, as SIGABRT. Returns if there is none. */
void guard_escape(void);
/* Executes the program again if it has asked for that (storage/restart.h). Else false. */
bool guard_restart(void);
