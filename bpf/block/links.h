// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells the `waits` programs which request has just completed.
#pragma once

#include "../completions.h"
#include "emit.h"
#include "origin.h"

inlined void offer_link(void *ctx, const struct block_event *event, u64 now)
{
	struct completion *completion = last_completion();

	if (!completion)
		return;
	completion->context = address_of(ctx);
	completion->link.done = now;
	completion->link.began = first_seen(event, now);
	completion->link.sector = event->sector;
	completion->link.file = file_of_origin(event->origin);
	completion->link.disk = event->disk;
	completion->link.flags = (event->bytes ? 0 : LINK_FLUSH) | (event->flags & EVENT_THROTTLED ? LINK_THROTTLED : 0);
}

// A request to a disk that is not recorded must not leave an earlier one standing as the cause.
inlined void offer_unrecorded_link(void *ctx)
{
	struct completion *completion = last_completion();

	if (completion)
		*completion = (struct completion){ address_of(ctx), { .done = bpf_ktime_get_ns() } };
}
