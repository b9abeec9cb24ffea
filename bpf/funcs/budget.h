// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Counts the time that the probes cost and the CPU time of the probed threads. The recorder
// compares the two for --func-budget.
#pragma once

#include "calls.h"

#define MAX_FUNCTIONS 64

setting bool has_budget;

u64 probe_cost_ns[MAX_FUNCTIONS];
u64 target_cpu_ns;
// A bit for each function whose probes the recorder is removing.
u64 removed_functions;

inlined bool is_removed(u32 function)
{
	return READ_NOW(removed_functions) >> (function % MAX_FUNCTIONS) & 1;
}

global int count_cpu_time(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	u64 cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	struct nest *nest = own_nest();

	if (!nest)
		return 0;
	if (nest->cpu_ns && nest->cpu_ns != cpu_ns)
		atomic_add(&target_cpu_ns, cpu_ns - nest->cpu_ns);
	nest->cpu_ns = cpu_ns;
	return 0;
}

inlined void charge(struct site *site)
{
	if (!has_budget)
		return;
	atomic_add(&probe_cost_ns[site->function % MAX_FUNCTIONS], site->cost_ns);
	count_cpu_time();
}
