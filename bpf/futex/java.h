// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds what a Java thread parks on, and who owns that. java.util.concurrent parks threads alike for
// its locks and its queues, but leaves the object in the thread's `parkBlocker`.
#pragma once

#include "../common.h"

// How to get from one of the JVM's objects to another that it points to.
struct java_pointer {
	// A narrow pointer has 32 bits. Without its lowest `spare_bits`, it is shifted and added to `base`.
	u64 base;
	u32 offset;
	u16 is_narrow;
	u8 spare_bits;
	u8 shift;
};

// The recorder reads this from each JVM.
struct java_layout {
	// The class AbstractOwnableSynchronizer.
	u64 lock_class;
	struct java_pointer handle_to_object;
	struct java_pointer object_to_blocker;
	struct java_pointer blocker_to_class;
	struct java_pointer class_to_base_class;
	struct java_pointer lock_to_owner;
	struct java_pointer object_to_thread;
	struct java_pointer thread_to_os_thread;
	struct java_pointer os_thread_to_tid;
};

struct java_thread {
	// Where the JVM keeps the address of the thread's java.lang.Thread, which the collector moves.
	u64 handle;
	struct java_layout layout;
};

// By thread ID. The recorder adds each thread of a JVM.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct java_thread);
} java_threads SEC(".maps");

inlined u64 follow_java(u64 from, const struct java_pointer *pointer)
{
	u64 value = 0;

	if (from)
		bpf_probe_read_user(&value, pointer->is_narrow ? 4 : 8, (void *)from + pointer->offset);
	value >>= pointer->spare_bits;
	return value ? pointer->base + (value << pointer->shift) : 0;
}

// The object that the current thread is about to park on, or 0.
global u64 java_blocker(u32 tid)
{
	struct java_thread *thread = lookup(&java_threads, &tid);

	if (!thread)
		return 0;
	return follow_java(follow_java(thread->handle, &thread->layout.handle_to_object), &thread->layout.object_to_blocker);
}

// The thread ID of the blocker's owner in its own PID namespace, or 0.
global u32 java_lock_owner(u32 tid, u64 blocker)
{
	struct java_thread *thread = lookup(&java_threads, &tid);
	const struct java_layout *layout;
	u64 owner;

	if (!thread)
		return 0;
	layout = &thread->layout;
	if (follow_java(follow_java(blocker, &layout->blocker_to_class), &layout->class_to_base_class) != layout->lock_class)
		return 0;
	owner = follow_java(follow_java(blocker, &layout->lock_to_owner), &layout->object_to_thread);
	return follow_java(follow_java(owner, &layout->thread_to_os_thread), &layout->os_thread_to_tid);
}
