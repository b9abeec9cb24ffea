// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The request that last completed on each CPU. The block programs store it, and a wake-up that
// follows on the same stack takes it as its cause.
#pragma once

#include "common.h"

enum link_flag {
	LINK_FLUSH = 1,
	// A cgroup's limit held the request back until `began`.
	LINK_THROTTLED = 2,
};

// Identifies a row of `block`. Times are on the monotonic clock.
struct request_link {
	// 0 if there is no request.
	u64 done;
	u64 began;
	u64 sector;
	// The key of its file's note, or 0.
	u64 file;
	// The key of its disk's note, or 0 if the disk is not recorded. Only `done` is then set.
	u32 disk;
	u32 flags;
};

struct completion {
	// The address of the probe's context, which lies on the kernel stack that was in use.
	u64 context;
	struct request_link link;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct completion);
} completions SEC(".maps");

inlined struct completion *last_completion(void)
{
	u32 only = 0;

	return common.with_waits ? lookup(&completions, &only) : 0;
}
