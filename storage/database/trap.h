/* LMDB trusts its file, and a damaged one makes it read outside its map. This turns the signal that
 * follows into a return value. A fault anywhere else goes to the handler that was there before. */
#pragma once

/* Returns 0, or the signal that ended `run` early. `run` must hold no lock and own no memory. */
int trap_run(void (*run)(void *), void *context);
/* Ends this thread's trap_run() as if by SIGABRT. Returns if the thread is in none. */
void trap_abort(void);
