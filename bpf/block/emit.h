// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The only path by which a finished event leaves the kernel. Each event is either filtered, written
// or counted as lost.
#pragma once

#include "../rings.h"
#include "../tasks.h"
#include "disks.h"
#include "states.h"

setting u64 only_slower_ns;

// When recording stopped, or 0. I/O that began later is ignored; I/O in flight may still finish.
u64 stop_ns;

inlined u64 first_seen(const struct block_event *event, u64 now)
{
	return event->queued ?: event->issued ?: event->data_done ?: now;
}

inlined bool is_passthrough(u32 opf)
{
	return (opf & REQ_OP_MASK) >= REQ_OP_FIRST_PASSTHROUGH;
}

// A "command" is a device flush or a passthrough request. Commands pass no Q, and are keyed by the
// request's address.
inlined bool is_command(u32 opf)
{
	return (opf & REQ_OP_MASK) == REQ_OP_FLUSH || is_passthrough(opf);
}

inlined bool filters_tasks(void)
{
	return common.task_filter.pid_count || common.task_filter.by_cgroup;
}

// Whether both the start and the end were seen. If not, the I/O's latency is unknown.
inlined bool is_seen_whole(const struct block_event *event)
{
	if (event->flags & (EVENT_END_UNSEEN | EVENT_COMPLETION_MISSED))
		return false;
	return is_command(event->opf) ? !!event->issued : !(event->flags & EVENT_START_UNSEEN);
}

inlined bool is_filtered_out(const struct block_event *event, u64 now)
{
	if (only_slower_ns && is_seen_whole(event) && now - first_seen(event, now) < only_slower_ns)
		return true;
	// A flush has no sector, and concerns every partition.
	return by_partition && event->bytes && !is_command(event->opf) &&
	       !partition_is_chosen(event->disk, event->sector);
}

inlined enum tally_cause why_unwanted(const struct block_event *event)
{
	// If there was no room for the event's state, its task is unknown and might have passed the
	// filters, so the event counts as lost.
	bool is_unknown = !event->queued && !is_command(event->opf) && states_overflowed;

	return is_unknown ? TALLY_STATE_FULL : TALLY_FILTERED;
}

inlined void count_instead_of_row(enum tally_cause cause, const struct block_event *event)
{
	add_to_tally(cause, event->disk, event->opf & REQ_OP_MASK, event->bytes);
}

inlined u64 since_queued(const struct block_event *event, u64 time)
{
	return time ? time - event->queued + 1 : 0;
}

// Returns whether there was room in the ring.
inlined bool write_event(void *ring, const struct block_event *event, u64 now)
{
	u64 allocated = event->allocated - 1 < event->queued ? 1 : since_queued(event, event->allocated);
	u64 inserted = since_queued(event, event->inserted);
	u64 issued = since_queued(event, event->issued), done = since_queued(event, now);
	u64 unusual = (event->flags & ~EVENT_COMPLETING) | event->error | event->requeues | (event->bios ^ 1) |
		      event->data_done | event->origin | (allocated | inserted | issued | done) >> 32;
	struct block_event *whole;
	struct plain_event *plain;

	if (unusual || !event->queued) {
		whole = bpf_ringbuf_reserve(ring, sizeof(*whole), 0);
		if (!whole)
			return false;
		*whole = *event;
		whole->done = now;
		submit(ring, whole, sizeof(*whole));
		return true;
	}
	plain = bpf_ringbuf_reserve(ring, sizeof(*plain), 0);
	if (!plain)
		return false;
	*plain = (struct plain_event){
		.queued = event->queued,
		.sector = event->sector,
		.comm = { event->comm[0], event->comm[1] },
		.allocated = allocated,
		.inserted = inserted,
		.issued = issued,
		.done = done,
		.disk = event->disk,
		.cgroup = event->cgroup,
		.pid = event->pid,
		.tid = event->tid,
		.bytes = event->bytes,
		.opf = event->opf,
	};
	submit(ring, plain, sizeof(*plain));
	return true;
}

inlined void emit(const struct block_event *event, u64 now)
{
	void *ring;

	if (rarely(stop_ns) && first_seen(event, now) >= stop_ns)
		return;
	if (event->flags & EVENT_UNWANTED)
		return count_instead_of_row(why_unwanted(event), event);
	if (is_filtered_out(event, now))
		return count_instead_of_row(TALLY_FILTERED, event);
	ring = own_ring(&rings);
	if (rarely(!ring || !write_event(ring, event, now)))
		count_instead_of_row(TALLY_RING_FULL, event);
}

// Of a request's states, only the issued one becomes a row. A bio on a bio-based device is never
// issued, and neither is an empty flush.
inlined bool stands_for_row(const struct block_event *event)
{
	return event->issued || (event->flags & EVENT_BIO) || (event->queued && !event->bytes);
}

global int close_missed(u64 key, u64 began)
{
	struct block_event *state = find_state(key), event;

	if (!state)
		return 0;
	// Another CPU may reuse the state as soon as it is settled.
	event = *state;
	barrier();
	if (READ_NOW(state->flags) & EVENT_SETTLED || (began && first_seen(&event, 0) != began))
		return 0;
	state->flags |= EVENT_SETTLED;
	if (!stands_for_row(&event))
		return 0;
	// The bios before this one were not folded into it.
	if ((event.flags & (EVENT_SIZED_AT_ISSUE | EVENT_COMPLETING)) == EVENT_SIZED_AT_ISSUE) {
		event.flags |= EVENT_START_UNSEEN;
		event.bios = 0;
	}
	event.flags |= EVENT_COMPLETION_MISSED;
	emit(&event, event.data_done ?: event.issued ?: event.queued);
	return 0;
}
