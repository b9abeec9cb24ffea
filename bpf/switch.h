// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The arguments of the sched_switch tracepoint.
#pragma once

#include "compat.h"

// Linux 5.18 added prev_state, and some distributions have it earlier.
setting bool switch_has_prev_state;

// The state in which the previous task leaves its CPU, or 0 if it can still run.
//
// A waker on another CPU may already have set the task's own field to TASK_WAKING, so prev_state is
// better. But a pending signal keeps a task from sleeping, which some kernels show only in the
// task's field.
inlined u32 state_at_switch(u64 *ctx)
{
	u32 state = ctx[0] ? 0 : state_of_task((void *)ctx[1]);

	if (!switch_has_prev_state || !state)
		return state;
	// Keeps clang from reading an argument that this kernel may not pass.
	return READ_NOW(ctx[3]);
}
