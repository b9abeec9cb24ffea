// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The probes of `waits`, `offcpu` and `sched`. They share one program for each tracepoint, since
// calling a program costs about as much as most of its runs do.

#include "scheduler/offcpu.h"
#include "scheduler/sched.h"
#include "waits/sleeps.h"

setting bool with_offcpu;
setting bool with_sched;
// Fault injection: each switch from an idle CPU is ignored, as the kernel may.
setting bool skips_switch_ins;

// A type reaches the generated Rust only through a map or a variable.
struct wire_types {
	enum call_kind call_kind;
	enum channel channel;
	enum link_flag link_flag;
	enum wait_flag wait_flag;
} wire_types;

SEC("tp_btf/sched_switch")
int on_switch(u64 *ctx)
{
	u32 state;

	if (!armed || (skips_switch_ins && !((struct task_struct *)ctx[1])->pid))
		return 0;
	state = state_at_switch(ctx);
	if (common.with_waits)
		waits_on_switch(ctx, state);
	if (with_offcpu)
		offcpu_on_switch(ctx, state);
	if (with_sched)
		sched_on_switch(ctx, state);
	return 0;
}

// Unlike sched_wakeup, sched_waking runs in the waker's context.
SEC("tp_btf/sched_waking")
int on_waking(u64 *ctx)
{
	if (!armed)
		return 0;
	if (common.with_waits)
		waits_on_waking(ctx);
	if (with_offcpu)
		offcpu_on_waking(ctx);
	return 0;
}

// The recorder loads a program whose name begins with a source's only if that source is on.

SEC("tp_btf/sched_wakeup")
int sched_wakeup(u64 *ctx)
{
	// A thread can be woken before it has left its CPU.
	if (armed && !is_on_cpu((void *)ctx[0]))
		begin_delay((void *)ctx[0], 0, false);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int sched_first_wakeup(u64 *ctx)
{
	if (armed)
		begin_delay((void *)ctx[0], 0, false);
	return 0;
}

SEC("tp_btf/workqueue_queue_work")
int waits_queue_work(u64 *ctx)
{
	pass_cause_to_work(ctx, address_of((void *)ctx[2]));
	return 0;
}

SEC("tp_btf/workqueue_execute_start")
int waits_start_work(u64 *ctx)
{
	take_cause_from_work(address_of((void *)ctx[0]));
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int waits_begin_reclaim(u64 *ctx)
{
	return armed ? begin_reclaim(ctx) : 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int waits_end_reclaim(void)
{
	return armed ? end_reclaim() : 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int waits_begin_memcg_reclaim(u64 *ctx)
{
	return armed ? begin_reclaim(ctx) : 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int waits_end_memcg_reclaim(void)
{
	return armed ? end_reclaim() : 0;
}

// The recorder runs this at the start, at the end of each interval, and at the stop.
SEC("iter/task")
int waits_find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		describe_sleeper(task);
	return 0;
}

// The recorder runs this once, just after the start.
SEC("iter/task")
int offcpu_find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		add_sleeper(task);
	return 0;
}
