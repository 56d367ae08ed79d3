/* Runs one preprocessing pass, reads its text, and adds what it touched to the build's inputs. */
#pragma once

#include "client/build.h"

MUST_CHECK bool pass_run(struct build *build, struct pass *pass, struct error *err);
