// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows each wait for a kernel lock, from contention_begin to contention_end.

#include "files.h"
#include "threads.h"

#define LOCK_FRAMES 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpadded"

struct some_lock {
	int word;
};

struct mm_struct___klocks {
	struct some_lock mmap_lock;
	struct task_struct *owner;
};

struct inode___klocks {
	struct some_lock i_lock;
	struct some_lock i_rwsem;
	struct address_space i_data;
};

#pragma clang diagnostic pop
#pragma clang attribute pop

// The tracepoint's own flags.
enum lock_flag { LOCK_SPIN = 1, LOCK_READ = 2, LOCK_WRITE = 4, LOCK_RT = 8, LOCK_PERCPU = 16, LOCK_MUTEX = 32 };

// The structs in which a lock can be recognised.
enum lock_home { HOME_UNKNOWN, HOME_MMAP_LOCK, HOME_I_RWSEM, HOME_I_LOCK };

// One wait. Times are on the monotonic clock. The record is cut after the last frame.
struct lock_wait {
	struct thread_ref thread;
	u64 began;
	u64 ended;
	u64 lock;
	// The key of the file's note, or 0.
	u64 file;
	u32 flags;
	u16 home;
	u16 frames;
	// The kernel stack, innermost first.
	u64 stack[LOCK_FRAMES];
};

// A thread can wait for one lock within its wait for another, or be interrupted in it.
struct wait_key {
	u64 task;
	u64 lock;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct wait_key);
	__type(value, struct lock_wait);
} states SEC(".maps");

// A type reaches the generated Rust only through a map or a variable.
struct wire_types {
	enum lock_flag lock_flag;
	enum lock_home lock_home;
} wire_types;

// Too large for the BPF stack.
const struct lock_wait blank_wait = {};

inlined bool spins_only(u32 flags)
{
	return (flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN;
}

// An inode's page cache points back to it, which no other memory does by chance.
inlined u64 inode_around(u64 lock, u64 offset)
{
	struct inode___klocks *inode = (void *)(lock - offset);

	return (void *)BPF_CORE_READ(inode, i_data.host) == inode ? (u64)inode : 0;
}

// Another process's lock is known by the task that owns that memory.
inlined bool is_mmap_lock(u64 lock)
{
	struct mm_struct___klocks *mm = (void *)(lock - bpf_core_field_offset(struct mm_struct___klocks, mmap_lock));
	struct task_struct *task = (void *)bpf_get_current_task();

	return (void *)BPF_CORE_READ(task, mm) == mm ||
	       (bpf_core_field_exists(mm->owner) && (void *)BPF_CORE_READ(mm, owner, mm) == mm);
}

// Returns the inode that holds the lock, or 0.
static __noinline u64 find_home(struct lock_wait *wait)
{
	bool spins = spins_only(wait->flags);
	u64 inode = inode_around(wait->lock, spins ? bpf_core_field_offset(struct inode___klocks, i_lock) :
						     bpf_core_field_offset(struct inode___klocks, i_rwsem));

	if (inode)
		wait->home = spins ? HOME_I_LOCK : HOME_I_RWSEM;
	else if (!spins && is_mmap_lock(wait->lock))
		wait->home = HOME_MMAP_LOCK;
	return inode;
}

// It has a small frame of its own, since noting a file takes most of the BPF stack.
global u64 file_of(u64 inode)
{
	return inode ? noted_file(inode, bpf_ktime_get_ns()) : 0;
}

// A reader or writer queues on a spinlock within its rwlock, which is part of the same wait.
inlined bool is_inside_rwlock(u64 lock)
{
	struct wait_key key = { bpf_get_current_task(), lock - sizeof(u32) };

	return lookup(&states, &key);
}

SEC("tp_btf/contention_begin")
int on_begin(u64 *ctx)
{
	struct wait_key key = { bpf_get_current_task(), address_of((void *)ctx[0]) };
	struct thread_ref thread;
	struct lock_wait *wait;
	u32 flags = ctx[1];
	long bytes;

	if (!armed || !follow_current(&thread) || (flags == LOCK_SPIN && is_inside_rwlock(key.lock)))
		return 0;
	wait = lookup(&states, &key);
	// A mutex begins again each time that its waiter turns from spinning to sleeping, or back.
	if (wait && !spins_only(flags))
		return 0;
	if (rarely(wait))
		count_lost(TALLY_MISSED_COMPLETION);
	bpf_map_update_elem(&states, &key, &blank_wait, BPF_ANY);
	wait = lookup(&states, &key);
	if (rarely(!wait)) {
		count_lost(TALLY_STATE_FULL);
		return 0;
	}
	wait->thread = thread;
	wait->lock = key.lock;
	wait->flags = flags;
	// All this is done now, since at the end the lock is held, and time spent there holds up others.
	wait->file = file_of(find_home(wait));
	bytes = bpf_get_stack(ctx, wait->stack, sizeof(wait->stack), 0);
	wait->frames = bytes > 0 ? (u64)bytes / 8 : 0;
	wait->began = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/contention_end")
int on_end(u64 *ctx)
{
	struct wait_key key = { bpf_get_current_task(), address_of((void *)ctx[0]) };
	struct lock_wait *wait = armed ? lookup(&states, &key) : 0;

	if (!wait)
		return 0;
	wait->ended = bpf_ktime_get_ns();
	if (!copy_to_ring(&rings, wait, __builtin_offsetof(struct lock_wait, stack) + 8 * wait->frames, sizeof(*wait),
			  common.ring_wake_bytes))
		count_lost(TALLY_RING_FULL);
	bpf_map_delete_elem(&states, &key);
	return 0;
}
