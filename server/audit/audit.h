/* One audit: rebuilds a compile, compares what that gives with what is stored, and acts on it. */
#pragma once

#include "server/audit/auditor.h"

void audit_carry_out(struct auditor *auditor, const struct audit_request *request);
