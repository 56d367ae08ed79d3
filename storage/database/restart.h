/* A damaged index is normally replaced while the program runs. But if LMDB faults in the middle of
 * a write, the heap can no longer be trusted. */
#pragma once

/* In that case, set the index aside and execute this program again. `argv` must last. */
void restart_on_fault(char *const *argv);
