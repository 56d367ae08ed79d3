/* Where an action's input root has the copy of `cubby` that runs a step or a replay, and where that
 * leaves its outputs. */
#pragma once

#define LAUNCHER_OPTION "--cubby-step"
#define REPLAY_OPTION "--cubby-replay"

#define LAUNCHER_FOLDER ".cubby"
#define LAUNCHER_PROGRAM LAUNCHER_FOLDER "/step"
#define LAUNCHER_JOB LAUNCHER_FOLDER "/job"
#define REPLAY_GUIDANCE LAUNCHER_FOLDER "/guidance"
#define LAUNCHER_OUTPUTS LAUNCHER_FOLDER "/out"
#define LAUNCHER_RESULT LAUNCHER_OUTPUTS "/report"
#define REPLAY_FILES LAUNCHER_OUTPUTS "/files"

/* An action that sets this to "/" brings a whole file system as its input root. */
#define INPUT_ROOT_VARIABLE "CUBBY_INPUT_ROOT"

/* Ends the name of an entry's file that holds dependencies, whose line breaks mean nothing. */
#define DEPENDENCIES_SUFFIX ".deps"

enum {
    LAUNCHER_VERSION = 1,
    LAUNCHER_SLOTS = 10,
    LAUNCHER_UNFIT = 78 /* Its exit code where no step at all can run: EX_CONFIG. */
};
