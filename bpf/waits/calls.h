// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds a sleeping thread's system call and file from its saved registers. That needs no probe on
// system calls, any one of which would slow down all of them.
#pragma once

#include "../files.h"
#include "kernel.h"
#include "state.h"

#define CALL_FAULT -1
#define CALL_UNKNOWN -2
#define MAX_CALLS 512
// Enough for most paths and for the registers, or on arm64 for the first 24. The BPF stack has no
// room for more.
#define HASHED_WORDS 24
// The offset of aio_fildes in a struct iocb.
#define IOCB_FD 20

// How a call names its file.
enum call_kind {
	// It has nothing to do with storage.
	CALL_UNRELATED,
	CALL_WITHOUT_FILE,
	CALL_ON_FD,
	// By a descriptor too, and the kernel counts the call as a read or a write.
	CALL_TRANSFER,
	CALL_ON_PATH,
	CALL_ON_IOCBS,
};

struct call_shape {
	u8 kind;
	// The argument that names the file: 0, 1 or 2.
	u8 argument;
};

// By number. The recorder fills this in, since the numbers depend on the architecture.
setting struct call_shape call_shapes[MAX_CALLS];

inlined enum call_kind kind_of_call(s64 number)
{
	barrier_var(number);
	return number >= 0 && number < MAX_CALLS ? call_shapes[number].kind : CALL_UNRELATED;
}

inlined s64 call_of(struct task_struct *task, struct pt_regs *registers)
{
#if defined(__TARGET_ARCH_x86)
	s32 number = READ_REGISTER(registers, orig_ax);
#else
	s32 number = READ_REGISTER(registers, syscallno);
#endif

	// A 32-bit program numbers its calls differently.
	return number < 0 ? CALL_FAULT : IS_IN_32_BIT_CALL(READ_FIELD, task) ? CALL_UNKNOWN : number;
}

inlined s64 call_of_current(void)
{
	struct task_struct *task = current_task();

	return READ_FIELD(task, flags) & (PF_KTHREAD | PF_IO_WORKER) ? CALL_UNKNOWN : call_of(task, registers_of(task));
}

// The argument by which a call names its file.
inlined u64 file_argument(struct pt_regs *registers, u64 number)
{
	u32 index = call_shapes[number % MAX_CALLS].argument;

#if defined(__TARGET_ARCH_x86)
	u64 arguments[] = { READ_REGISTER(registers, di), READ_REGISTER(registers, si), READ_REGISTER(registers, dx) };
#else
	u64 arguments[] = { READ_REGISTER(registers, orig_x0), READ_REGISTER(registers, regs[1]),
			    READ_REGISTER(registers, regs[2]) };
#endif

	return index == 0 ? arguments[0] : index == 1 ? arguments[1] : arguments[2];
}

// The first descriptor of io_submit, which can be read only while its task is the current one.
global s64 fd_of_iocbs(u64 task, u64 iocbs)
{
	void *first = 0;
	s32 fd = -1;

	if (task != bpf_get_current_task())
		return -1;
	bpf_probe_read_user(&first, sizeof(first), (void *)iocbs);
	return bpf_probe_read_user(&fd, sizeof(fd), first + IOCB_FD) ? -1 : fd;
}

// The call's descriptor, or -1.
inlined s64 fd_of_call(struct task_struct *task, enum call_kind kind, u64 argument)
{
	if (kind == CALL_ON_FD || kind == CALL_TRANSFER)
		return (s32)argument;
	return kind == CALL_ON_IOCBS ? fd_of_iocbs(address_of(task), argument) : -1;
}

// `path` may be 0.
global u64 hash_arguments(u64 hash, u64 registers, u64 path)
{
	u32 bytes = bpf_core_type_size(struct pt_regs);
	u64 words[HASHED_WORDS] = {};

	bpf_probe_read_kernel(words, bytes < sizeof(words) ? bytes : sizeof(words), (void *)registers);
#pragma unroll
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = hash * 31 + words[i];
	if (!path)
		return hash;
	bpf_probe_read_user_str(words, sizeof(words), (void *)path);
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, words[i]);
	return hash;
}

// A number that stays the same throughout one call, and differs in the next. A loop that repeats a
// call changes some register, its path, the kernel's count of reads and writes, or that of faults.
inlined u64 hash_call(struct task_struct *task, struct pt_regs *registers, enum call_kind kind, u64 argument)
{
	struct task_struct___waits *more = (void *)task;
	u64 counts = 0;

	if (bpf_core_field_exists(more->ioac.syscr))
		counts = READ_FIELD(more, ioac.syscr) + READ_FIELD(more, ioac.syscw);
	// A transfer may fault on its own buffer between two sleeps.
	if (kind != CALL_TRANSFER)
		counts += READ_FIELD(more, min_flt) + READ_FIELD(more, maj_flt);
	return hash_arguments(counts, address_of(registers), kind == CALL_ON_PATH ? argument : 0);
}

// The inode of the file, folder or disk that a call is at, or 0. During a lookup that is the last
// one found so far.
global u64 inode_of_call(u64 task, s64 fd)
{
	struct task_struct___waits *more = more_of(task);
	struct inode *inode;
	u32 type;

	if (fd < 0) {
		struct nameidata *lookup = READ_HOT(more, nameidata);

		if (!lookup)
			return 0;
		inode = BPF_CORE_READ(lookup, path.dentry, d_inode);
	} else {
		inode = inode_of_fd((void *)task, fd);
	}
	type = READ_HOT(inode, i_mode) & S_IFMT;
	return type == S_IFREG || type == S_IFDIR || type == S_IFBLK ? (u64)inode : 0;
}

inlined u32 device_of(u64 address)
{
	struct inode *inode = (void *)address;
	struct super_block *filesystem;

	if (!inode)
		return 0;
	if ((READ_HOT(inode, i_mode) & S_IFMT) == S_IFBLK)
		return READ_HOT(inode, i_rdev);
	filesystem = READ_HOT(inode, i_sb);
	return READ_HOT(filesystem, s_dev);
}
