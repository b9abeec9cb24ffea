// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each bio from Q and each request to C, and writes one event when it ends.
// docs/block-layer.md explains the stages.

#include "block/allocations.h"
#include "block/audit.h"
#include "block/dirtiers.h"
#include "block/disks.h"
#include "block/emit.h"
#include "block/fold.h"
#include "block/links.h"
#include "block/origin.h"
#include "block/states.h"
#include "block/submitter.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Set by the recorder to start or stop every probe at the same moment.
bool armed;

// Fault injection: the completion probe ignores this many of its next runs, as the kernel would.
setting bool skips_completions;
s64 completions_to_skip;

inlined void describe_bio(struct block_event *event, struct bio *bio)
{
	event->sector = bio->bi_iter.bi_sector;
	event->bytes = bio->bi_iter.bi_size;
}

inlined void describe_request(struct block_event *event, struct request *request, u32 disk)
{
	event->disk = disk;
	event->sector = request->__sector;
	event->bytes = request->__data_len;
}

inlined void describe_untracked(struct block_event *event, struct request *request, u32 disk)
{
	describe_request(event, request, disk);
	mark_start_unseen(event);
	event->flags |= EVENT_SIZED_AT_ISSUE;
	event->opf = request->cmd_flags;
	event->bios = !is_command(event->opf);
}

inlined u64 key_of(struct request *request)
{
	return is_command(request->cmd_flags) ? address_of(request) : address_of(request->biotail);
}

// The recorded disk that a request is for, or 0.
inlined u32 recorded_disk_of(struct request *request)
{
	struct disk disk;

	if (!armed)
		return 0;
	disk = identify_disk(disk_of_request(request));
	return disk.kind == DISK_IGNORED ? 0 : disk.key;
}

inlined struct block_event *state_of(struct request *request)
{
	return recorded_disk_of(request) ? find_state(key_of(request)) : 0;
}

inlined bool is_direct_write(u32 opf)
{
	return (opf & (REQ_SYNC | REQ_IDLE)) == (REQ_SYNC | REQ_IDLE);
}

inlined void attribute_bio(void *ctx, struct block_event *event, struct bio *bio)
{
	struct task_struct *task = current_task();
	u32 task_flags = READ_FIELD(task, flags);
	bool may_be_writeback = task_flags & PF_KTHREAD && (event->opf & REQ_OP_MASK) == REQ_OP_WRITE;
	u64 inode = common.with_files || may_be_writeback ? inode_of_bio(bio) : 0;

	set_submitter(event, bio, task);
	// A loop device's worker writes its backing file directly, and that is no writeback.
	if (may_be_writeback && inode && !is_direct_write(event->opf))
		attribute_to_dirtier(event, (void *)inode);
	if (task_flags & PF_WQ_WORKER && is_releasing_throttled())
		event->flags |= EVENT_THROTTLED;
	if ((inode || common.with_stacks) && !(event->flags & EVENT_UNWANTED))
		event->origin = current_origin(ctx, inode, event->queued);
}

inlined int begin_bio(u64 *ctx, enum placement placement)
{
	struct bio *bio = tracepoint_subject(ctx, TP_BIO_QUEUE);
	struct block_event *event;
	struct disk disk;
	u64 now;

	if (!armed)
		return 0;
	disk = identify_disk(disk_of_bio(bio));
	if (disk.kind == DISK_IGNORED)
		return 0;
	now = bpf_ktime_get_ns();
	event = new_state(address_of(bio), placement);
	if (rarely(!event)) {
		// On a request-based disk the request still gives a partial row. On a bio-based
		// disk the bio is lost: its completion alone cannot be told from that of a piece
		// split off it.
		if (disk.kind == DISK_OF_BIOS && !stop_ns)
			add_to_tally(TALLY_STATE_FULL, disk.key, bio->bi_opf & REQ_OP_MASK, bio->bi_iter.bi_size);
		return 0;
	}
	event->queued = now;
	event->disk = disk.key;
	event->opf = bio->bi_opf;
	event->bios = 1;
	event->flags = disk.kind == DISK_OF_BIOS ? EVENT_BIO : 0;
	describe_bio(event, bio);
	attribute_bio(ctx, event, bio);
	return 0;
}

// A page becomes dirty. The recorder loads one of these two: Linux 5.16 renamed the tracepoint.
SEC("tp_btf/writeback_dirty_folio")
int on_dirty_folio(u64 *ctx)
{
	note_dirtier(address_of((void *)ctx[1]));
	return 0;
}

SEC("tp_btf/writeback_dirty_page")
int on_dirty_page(u64 *ctx)
{
	note_dirtier(address_of((void *)ctx[1]));
	return 0;
}

// Q: a bio is queued. The recorder loads one of these two versions: see `enum placement`.
SEC("tp_btf/block_bio_queue")
int on_queue(u64 *ctx)
{
	return begin_bio(ctx, IN_SLOT_IF_FREE);
}

SEC("tp_btf/block_bio_queue")
int on_queue_without_cas(u64 *ctx)
{
	return begin_bio(ctx, IN_SPILL);
}

// X: the front of a bio becomes a new one, which has no Q of its own.
SEC("tp_btf/block_split")
int on_split(u64 *ctx)
{
	struct bio *front = tracepoint_subject(ctx, TP_SPLIT);
	struct block_event *rest, *event;
	struct disk disk;

	if (!armed)
		return 0;
	// On a bio-based device the original's row covers all of its pieces.
	disk = identify_disk(disk_of_bio(front));
	if (disk.kind != DISK_OF_REQUESTS)
		return 0;
	rest = find_state(address_of(front->bi_private));
	event = new_state(address_of(front), IN_SPILL);
	if (rest && !(rest->flags & EVENT_BIO)) {
		rest->sector += front->bi_iter.bi_size >> 9;
		rest->bytes -= front->bi_iter.bi_size;
	}
	if (rest)
		rest->flags |= EVENT_SPLIT;
	if (!event)
		return 0;
	if (rest)
		*event = *rest;
	else
		mark_start_unseen(event);
	event->flags = (event->flags & ~EVENT_BIO) | EVENT_SPLIT;
	event->disk = disk.key;
	event->opf = front->bi_opf;
	event->bios = 1;
	describe_bio(event, front);
	return 0;
}

// G: a request is allocated for a bio. The recorder loads this only for a disk without iostats.
SEC("tp_btf/block_getrq")
int on_getrq(u64 *ctx)
{
	struct block_event *event = armed ? find_state(address_of(tracepoint_subject(ctx, TP_GETRQ))) : 0;

	if (event)
		event->allocated = bpf_ktime_get_ns();
	return 0;
}

// dm-multipath sends a clone of a whole request down a path. The clone's row begins here.
SEC("tp_btf/block_rq_remap")
int on_remap(u64 *ctx)
{
	struct request *clone = tracepoint_subject(ctx, TP_RQ_REMAP);
	u32 disk = recorded_disk_of(clone);
	u64 key = disk && !is_command(clone->cmd_flags) ? key_of(clone) : 0;
	struct block_event *event = key ? new_state(key, IN_SPILL) : 0;

	if (!event)
		return 0;
	describe_untracked(event, clone, disk);
	// The clone's bios are clones without states, so there is nothing to fold and their number
	// is unknown.
	event->flags = (event->flags & ~EVENT_START_UNSEEN) | EVENT_COMPLETING;
	event->bios = 0;
	event->queued = bpf_ktime_get_ns();
	event->done = address_of(clone);
	return 0;
}

// I: a request is inserted into a queue.
SEC("tp_btf/block_rq_insert")
int on_insert(u64 *ctx)
{
	struct request *request = tracepoint_subject(ctx, TP_RQ_INSERT);
	struct block_event *event = state_of(request);

	if (event && !event->inserted) {
		event->inserted = bpf_ktime_get_ns();
		note_allocation(event, request);
	}
	return 0;
}

inlined int issue_request(u64 *ctx, enum placement placement)
{
	struct request *request = tracepoint_subject(ctx, TP_RQ_ISSUE);
	u32 disk = recorded_disk_of(request);
	u64 key = disk ? key_of(request) : 0;
	struct block_event *event;

	if (!key)
		return 0;
	event = find_state(key);
	// A command has no Q to clear the state that an earlier command left at the same address. A
	// state with `issued` set is such a leftover, since a requeue would have cleared that
	// field.
	if (rarely(!event || (is_command(request->cmd_flags) && event->issued))) {
		event = new_state(key, placement);
		if (!event)
			return 0;
		describe_untracked(event, request, disk);
	}
	event->done = address_of(request);
	event->issued = bpf_ktime_get_ns();
	note_allocation(event, request);
	// Bios are folded at C. Should that be missed, the row still needs its request's place and size.
	if (request->bio != request->biotail && !(event->flags & (EVENT_COMPLETING | EVENT_BIO))) {
		describe_request(event, request, disk);
		event->flags |= EVENT_SIZED_AT_ISSUE;
	}
	return 0;
}

// D: a request is issued to the driver. A device flush begins here, so this too has two versions.
SEC("tp_btf/block_rq_issue")
int on_issue(u64 *ctx)
{
	return issue_request(ctx, IN_SLOT_IF_FREE);
}

SEC("tp_btf/block_rq_issue")
int on_issue_without_cas(u64 *ctx)
{
	return issue_request(ctx, IN_SPILL);
}

// R: the driver hands a request back, and it is queued again.
SEC("tp_btf/block_rq_requeue")
int on_requeue(u64 *ctx)
{
	struct request *request = tracepoint_subject(ctx, TP_RQ_REQUEUE);
	struct block_event *event = state_of(request);

	if (!event)
		return 0;
	event->issued = 0;
	note_allocation(event, request);
	if (event->requeues != 0xffff)
		event->requeues++;
	// More bios may now be merged behind this one, so it may no longer be its request's last
	// bio. Forget the request's address.
	if (!is_command(event->opf) && !(event->flags & EVENT_COMPLETING))
		event->done = 0;
	return 0;
}

// Describes a request of which nothing was seen before its C.
inlined void describe_unpaired(struct block_event *event, struct request *request, u32 disk)
{
	describe_untracked(event, request, disk);
	if (is_command(event->opf))
		return;
	// The request has lost its flush flags by now.
	event->opf = request->biotail->bi_opf;
	if (!event->bytes && request->biotail->bi_iter.bi_idx)
		event->flags |= EVENT_SIZE_UNSEEN;
}

inlined int complete_request(u64 *ctx, bool is_backup)
{
	struct request *request = (void *)ctx[0];
	u32 disk = recorded_disk_of(request), bytes = ctx[2];
	struct block_event *state, *event, untracked;
	bool is_own_key, in_sequence, data_ends;
	u64 key, now;

	if (!disk) {
		if (!is_backup)
			offer_unrecorded_link(ctx);
		return 0;
	}
	is_own_key = is_command(request->cmd_flags);
	// dm ends a request once more after its last bio, and NVMe ends one whose bios it has rerouted.
	if (!is_own_key && !request->bio)
		return 0;
	if (!is_backup && skips_completions && completions_to_skip > 0) {
		atomic_add(&completions_to_skip, -1);
		return 0;
	}
	key = key_of(request);
	event = state = find_state(key);
	// The first probe has dropped the state, or else left it so that what follows changes nothing.
	if (is_backup && (!state || state->flags & EVENT_SETTLED))
		return 0;
	now = bpf_ktime_get_ns();
	in_sequence = !is_own_key && request->rq_flags & kernel.rqf_flush_seq;
	data_ends = bytes >= request->__data_len;

	if (rarely(!state || state->flags & EVENT_SETTLED)) {
		state = new_state(key, IN_SPILL);
		untracked = (struct block_event){};
		event = state ?: &untracked;
		describe_unpaired(event, request, disk);
		// With no state to fold them into, the request's bios go uncounted.
		if (!state)
			event->bios = 0;
	}
	// A flush sequence is ending, and the kernel skipped the C of its data.
	if (rarely(!request->__data_len && state && state->bytes && !(state->flags & (EVENT_COMPLETING | EVENT_BIO)))) {
		close_missed(key, 0);
		drop_state(key, state);
		return 0;
	}
	// At its first C a request still has its original sector, size and chain of bios.
	if (!(event->flags & EVENT_COMPLETING)) {
		note_allocation(event, request);
		if (!is_own_key)
			fold_bios(event, address_of(request->bio), key, now);
		describe_request(event, request, disk);
		event->done = address_of(request);
		event->flags |= EVENT_COMPLETING;
	}
	if (!event->error)
		event->error = ctx[1];
	if (!data_ends)
		return 0;
	if (in_sequence) {
		event->data_done = event->data_done ?: now;
		return 0;
	}
	offer_link(ctx, event, now);
	emit(event, now);
	if (state)
		drop_state(key, state);
	return 0;
}

// C: a request completes. A request may complete in parts, and a write in a flush sequence
// completes a second time when the sequence ends.
SEC("tp_btf/block_rq_complete")
int on_complete(u64 *ctx)
{
	return complete_request(ctx, false);
}

// From Linux 6.1 a program is skipped if it is already running on that CPU, as when one completion
// interrupts another. A copy of it, attached after it, is not.
SEC("tp_btf/block_rq_complete")
int on_complete_backup(u64 *ctx)
{
	return complete_request(ctx, true);
}

inlined int complete_bio(u64 *ctx)
{
	struct bio *bio = (void *)ctx[1];
	u64 key = address_of(bio);
	struct block_event *event = armed ? find_state(key) : 0;

	if (!event || event->flags & EVENT_SETTLED || identify_disk(disk_of_bio(bio)).kind == DISK_IGNORED)
		return 0;
	if (bio->bi_status == BLK_STS_AGAIN) {
		// A REQ_NOWAIT bio was refused, and its submitter will retry with blocking. Only a
		// bio-based device's diskstats may count the refused attempt.
		add_to_tally(TALLY_NOWAIT_REFUSED, event->flags & EVENT_BIO ? event->disk : 0, event->opf & REQ_OP_MASK,
			     event->bytes);
	} else if (event->flags & EVENT_BIO) {
		u64 now = bpf_ktime_get_ns();

		event->error = bio->bi_status;
		offer_link(ctx, event, now);
		emit(event, now);
	} else if (bio->bi_status) {
		// The bio failed before it got a request, so diskstats does not count it either.
		diagnose(TALLY_BIO_REJECTED);
	} else {
		// NVMe multipath reports a request's first bio just before the request itself.
		return 0;
	}
	drop_state(key, event);
	return 0;
}

// The end of a bio that no request completed.
SEC("tp_btf/block_bio_complete")
int on_bio_complete(u64 *ctx)
{
	return complete_bio(ctx);
}

SEC("tp_btf/block_bio_complete")
int on_bio_complete_backup(u64 *ctx)
{
	return complete_bio(ctx);
}
