/* Takes the daemon's place in a replay. It has only the pointers that the client followed
 * and the results that the server gives it, and it writes down what it is asked to store. */
#pragma once

#include "client/daemon/daemon.h"

#include <entry.pb-c.h>

struct replay_store {
    struct arena *arena;
    pthread_mutex_t lock;
    const Entry__Replay *replay;
    const Entry__Guidance *guidance;
    Entry__Replayed replayed;
};

daemon_substitute_fn replay_store_answer;
