/* For an audit, on a worker: does a client's compile again among the files that it sent, and leaves
 * the results that it would store. */
#pragma once

int replay_main(
    const char *path); /* Of the Replay. Runs in the input root, and returns the exit code. */
