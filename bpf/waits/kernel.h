// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel types that only this source reads.
#pragma once

#include "../kernel.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct nameidata {
	struct path path;
};

struct task_io_accounting {
	u64 syscr;
	u64 syscw;
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_struct___waits {
	struct sched_info sched_info;
	unsigned long min_flt;
	unsigned long maj_flt;
	struct nameidata *nameidata;
	struct task_io_accounting ioac;
};

#pragma clang diagnostic pop
#pragma clang attribute pop

static inline struct task_struct___waits *more_of(u64 task)
{
	return (void *)task;
}
