/* The fleet's runners and toolchains in one period, added up from the ledger's usage.
 *
 * A fingerprint differs by language: one gcc has other programs for C, for C++ and under nvcc. So
 * the fleet is shown by installed parts, each with its forms. A part is unusual if, among the
 * toolchains of one kind, more runners use another in its place. */
#pragma once

#include "server/admin/admin.h"

/* Set `call`, and zero the rest. */
struct fleet {
    struct admin_call *call;
    struct table toolchains, runners; /* By their names. */
    VEC(struct fleet_toolchain *) in_order;
    VEC(struct installation *) installations;
    VEC(struct slot *) slots;
    bool is_cut;
};

void fleet_add(struct fleet *fleet, const Cubby__Event *usage); /* The oldest first. */
/* Fills the overview's toolchains, parts and runners. */
void fleet_describe(struct fleet *fleet, const Cubby__OverviewRequest *request,
                    Cubby__OverviewResponse *reply);
void fleet_release(struct fleet *fleet);
