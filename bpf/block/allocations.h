// SPDX-License-Identifier: MIT OR GPL-2.0-only
// G without a probe: the time at which the kernel gave a bio its request is in that request.
#pragma once

#include "emit.h"
#include "states.h"

// Two nested loops of this many steps cover the deepest queue.
#define TAG_STEPS 128
#define MAX_HARDWARE_QUEUES 512

// The kernel stamps a request only while the disk keeps iostats, and reads the clock once for a
// batch, so its time may lie before Q.
#define NOTE_ALLOCATION(event, request, read)                                                      \
	do {                                                                                       \
		if (!(event)->allocated && (event)->queued && !((event)->flags & EVENT_COMPLETING) && \
		    read(request, rq_flags) & kernel.rqf_io_stat)                                  \
			(event)->allocated = read(request, start_time_ns);                         \
	} while (0)

inlined void note_allocation(struct block_event *event, struct request *request)
{
	NOTE_ALLOCATION(event, request, READ_TYPED);
}

inlined bool is_allocated(struct request *request)
{
	int references = 0;

	bpf_probe_read_kernel(&references, sizeof(references), (void *)request + bpf_core_field_offset(request->ref));
	return references;
}

// The address of the last bio of a request that is in flight, or 0.
inlined u64 last_bio_of(struct request *request)
{
	// While it waits for its last flush, a request has no bio but still has its tail.
	bool has_tail = BPF_CORE_READ(request, bio) || BPF_CORE_READ(request, rq_flags) & kernel.rqf_flush_seq;

	return has_tail && is_allocated(request) ? (u64)BPF_CORE_READ(request, biotail) : 0;
}

global int search_tag(u64 place)
{
	struct request *request = 0;
	struct block_event *event;

	bpf_probe_read_kernel(&request, sizeof(request), (void *)place);
	event = is_allocated(request) ? find_state(last_bio_of(request)) : 0;
	if (!event || event->flags & EVENT_BIO)
		return 0;
	NOTE_ALLOCATION(event, request, BPF_CORE_READ);
	// A flush begins at G. Where the kernel did not stamp that, Q stands in for it.
	if (!event->allocated && BPF_CORE_READ(request, rq_flags) & kernel.rqf_flush_seq)
		event->allocated = event->queued;
	return 0;
}

global int search_some_tags(u64 place, u64 end)
{
	for (int step = 0; step < TAG_STEPS && place < end; step++, place += sizeof(void *))
		search_tag(place);
	return 0;
}

// Returns the address of its tags. Hardware queues that share theirs are searched once.
global u64 search_hardware_queue(u64 queue, u32 index, u64 last_tags)
{
	struct blk_mq_hw_ctx *hardware = read_hardware_queue((void *)queue, index);
	struct blk_mq_tags *tags = BPF_CORE_READ(hardware, sched_tags) ?: BPF_CORE_READ(hardware, tags);
	u64 place = (u64)BPF_CORE_READ(tags, static_rqs), end = place + sizeof(void *) * BPF_CORE_READ(tags, nr_tags);

	if ((u64)tags == last_tags)
		return last_tags;
	for (int step = 0; step < TAG_STEPS && place < end; step++, place += TAG_STEPS * sizeof(void *))
		search_some_tags(place, end);
	return (u64)tags;
}

// By a hash of the queue: a tag of the queue and of the audit that last searched it.
u64 searched_queues[64];

// Notes G for every bio that has one of this queue's requests. A request that hangs before I and D,
// as a flush does, reaches no probe that could.
global int search_queue(u64 queue, u64 audit)
{
	u32 count = BPF_CORE_READ((struct request_queue *)queue, nr_hw_queues);
	u64 hash = mix(0, queue), *searched = &searched_queues[hash >> 58], tags = 0;

	if (*searched == mix(hash, audit))
		return 0;
	*searched = mix(hash, audit);
	for (u32 index = 0; index < MAX_HARDWARE_QUEUES && index < count; index++)
		tags = search_hardware_queue(queue, index, tags);
	return 0;
}
