// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Differences between kernels in the block layer and its files.
// Each is decided by a field or a type, never by a version number.
#pragma once

#include "../common.h"
#include "../compat.h"
#include "../xarray.h"
#include "wire.h"

// What the recorder read from the kernel's BTF, because CO-RE cannot ask for it.
setting struct kernel_facts kernel;

// Linux 5.11 dropped the queue from the front of most block tracepoints, and 5.10.137 from some.
// The barrier keeps clang from computing an offset into ctx, which the verifier refuses.
inlined void *tracepoint_subject(u64 *ctx, enum tracepoint tracepoint)
{
	u64 subject;

	if (kernel.queue_comes_first & (1 << tracepoint)) {
		subject = ctx[1];
		barrier_var(subject);
	} else {
		subject = ctx[0];
	}
	return (void *)subject;
}

// Linux 5.12 replaced bi_disk with bi_bdev.
inlined struct gendisk *disk_of_bio(struct bio *bio)
{
	struct bio___with_disk *old = (void *)bio;

	return bpf_core_field_exists(old->bi_disk) ? old->bi_disk : bio->bi_bdev->bd_disk;
}

inlined struct gendisk *read_disk_of_bio(struct bio *bio)
{
	struct bio___with_disk *old = (void *)bio;

	if (bpf_core_field_exists(old->bi_disk))
		return BPF_CORE_READ(old, bi_disk);
	return BPF_CORE_READ(bio, bi_bdev, bd_disk);
}

// Linux 5.17 removed rq_disk. An admin queue has no disk.
inlined struct gendisk *disk_of_request(struct request *request)
{
	struct request___with_disk *old = (void *)request;

	return bpf_core_field_exists(old->rq_disk) ? old->rq_disk : request->q->disk;
}

// Linux 7 renamed compound_head, and where struct page's size allows it holds a mask instead.
inlined struct page *read_head_page(struct page *page)
{
	struct page___with_info *new = (void *)page;
	u64 info = bpf_core_field_exists(new->compound_info) ? READ_HOT(new, compound_info) :
							       READ_HOT(page, compound_head);
	u64 span = -(info - 1);

	if (!(info & 1))
		return page;
	return (struct page *)((span & (span - 1)) ? info - 1 : (u64)page & info);
}

// Linux 5.18 moved a queue's hardware queues from an array to an xarray, and Linux 7 has an array again.
inlined struct blk_mq_hw_ctx *read_hardware_queue(struct request_queue *queue, u32 index)
{
	struct request_queue___with_table *tabled = (void *)queue;
	struct blk_mq_hw_ctx *hardware = 0;

	if (bpf_core_field_exists(tabled->hctx_table))
		return (void *)read_xarray(BPF_CORE_READ(tabled, hctx_table.xa_head), index);
	bpf_probe_read_kernel(&hardware, sizeof(hardware), BPF_CORE_READ(queue, queue_hw_ctx) + index);
	return hardware;
}
