// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the request that a wake-up follows from. That may have just completed on the waker's stack.
// Otherwise a waker passes on the request that it waited for itself, and a work item the one that
// it was queued for.
#pragma once

#include "state.h"

// A wake-up lies within this many bytes of its completion's probe, and other stacks lie further.
#define STACK_REACH 8192
// Far longer than a completion takes, since a virtual CPU may be descheduled in the middle of one.
#define COMPLETION_NS 20000000

struct work_cause {
	u64 work;
	struct request_link link;
};

// By a hash of the work item's address. A third item in one pair costs the oldest its link.
struct work_cause work_causes[2048][2];

// The request whose completion the probe runs within, or null. `now` may be 0 if the clock has not
// been read.
inlined struct request_link *completing(void *ctx, u64 now)
{
	struct completion *last = last_completion();

	if (!last || last->context - address_of(ctx) + STACK_REACH > 2 * STACK_REACH)
		return 0;
	return (s64)((now ?: bpf_ktime_get_ns()) - last->link.done) < COMPLETION_NS ? &last->link : 0;
}

inlined struct request_link *cause_of_current(void)
{
	struct waiter *waiter = waiter_at(address_of(current_task()));

	return waiter && waiter->cause.done ? &waiter->cause : 0;
}

// The item's own place, or else the one of its pair that was filled longer ago.
inlined struct work_cause *place_of_work(u64 work)
{
	struct work_cause *pair = work_causes[mix(0, work) >> 53];

	if (pair[0].work == work)
		return &pair[0];
	return pair[1].work == work || pair[1].link.done < pair[0].link.done ? &pair[1] : &pair[0];
}

inlined void pass_cause_to_work(void *ctx, u64 work)
{
	struct request_link *cause = completing(ctx, 0);
	struct work_cause *place;

	if (!cause && flags_of_current() & PF_WQ_WORKER && is_work_of_current(ctx))
		cause = cause_of_current();
	if (!cause)
		return;
	place = place_of_work(work);
	place->link = *cause;
	place->work = work;
}

inlined void take_cause_from_work(u64 work)
{
	struct work_cause *place = place_of_work(work);
	u64 task = bpf_get_current_task();
	struct waiter *worker;

	if (place->work != work) {
		// The cause of the worker's last item says nothing of this one.
		worker = waiter_at(task);
		if (worker)
			worker->cause.done = 0;
		return;
	}
	worker = waiter_or_new(task);
	if (worker)
		worker->cause = place->link;
	place->work = place->link.done = 0;
}
