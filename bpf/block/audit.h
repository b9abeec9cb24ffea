// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Checks whether the I/O of an old state is still in flight. Such a state is either hung I/O or the
// leftover of a missed completion, and only the kernel's request or bio can tell which. The
// recorder runs this program directly; it is never attached.
#pragma once

#include "allocations.h"
#include "disks.h"
#include "emit.h"
#include "states.h"

// The next bio in the chain of the last state audited, by which the recorder groups bios into requests.
u64 audited_next_bio;

inlined bool request_is_in_flight(u64 key, const struct block_event *event)
{
	struct request *request = (void *)event->done;

	if (key == (u64)request)
		return is_allocated(request) && !((BPF_CORE_READ(request, cmd_flags) ^ event->opf) & REQ_OP_MASK);
	return last_bio_of(request) == key;
}

// The kernel sets BIO_TRACE_COMPLETION at Q and clears it at completion.
inlined bool bio_is_in_flight(struct bio *bio)
{
	return BPF_CORE_READ(bio, bi_flags) & kernel.bio_trace_completion && is_recorded_disk(read_disk_of_bio(bio));
}

// Takes a key and a cut-off time, and returns whether the key's I/O is still in flight. Only a
// state older than the cut-off can count as missed, since the kernel flags a bio just after Q.
SEC("raw_tp")
int audit_state(u64 *ctx)
{
	u64 key = ctx[0];
	struct block_event *event = find_state(key);
	struct bio *bio = (void *)key;
	u64 began;

	if (!event || event->flags & EVENT_SETTLED)
		return false;
	began = first_seen(event, 0);
	audited_next_bio = event->done ? 0 : (u64)BPF_CORE_READ(bio, bi_next);
	if (event->done && request_is_in_flight(key, event))
		return true;
	// NVMe failover takes bios out of their request, to wait for another path.
	if (key != event->done && bio_is_in_flight(bio)) {
		struct gendisk *disk = read_disk_of_bio(bio);

		if (!event->allocated && !event->done && began < ctx[1])
			search_queue((u64)BPF_CORE_READ(disk, queue), ctx[1]);
		return true;
	}

	// Completion drops the state before the kernel marks the request or bio as done, so a state
	// that is still here had its completion missed. The state stays until its address is
	// reused, since only the I/O that owns the address may drop it.
	if (began && began < ctx[1])
		close_missed(key, began);
	return false;
}
