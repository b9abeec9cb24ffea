// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Differences between kernels in their tasks. Each is decided by a field or a type, never by a
// version number.
#pragma once

#include "common.h"

// Linux 5.11 added a typed pointer to the current task, whose fields cost no helper call.
inlined bool has_typed_current_task(void)
{
	return bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_get_current_task_btf);
}

inlined struct task_struct *current_task(void)
{
	return has_typed_current_task() ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

// Reads through a pointer that leads from current_task() or from a program's arguments.
#define READ_FIELD(pointer, field) (has_typed_current_task() ? (pointer)->field : BPF_CORE_READ(pointer, field))

// Linux 5.14 renamed `state`.
inlined u32 state_of_task(struct task_struct *task)
{
	struct task_struct___with_state *old = (void *)task;

	return bpf_core_field_exists(task->__state) ? task->__state : old->state;
}

#define SMALLEST_KERNEL_STACK 16384

// A stack from vmalloc is at least a page, which on arm64 may be 64 KiB. KASAN makes stacks
// larger still.
inlined u64 kernel_stack_bytes(void)
{
	bool is_whole_pages = bpf_core_field_exists(struct task_struct, stack_vm_area);

	return is_whole_pages && common.page_bytes > SMALLEST_KERNEL_STACK ? common.page_bytes :
									     SMALLEST_KERNEL_STACK;
}

// Linux 5.15 added a typed pointer to a task's user registers.
inlined bool has_typed_registers(void)
{
	return bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs);
}

// Where a task's user registers were saved.
inlined struct pt_regs *registers_of(struct task_struct *task)
{
	if (has_typed_registers())
		return (void *)bpf_task_pt_regs(task);
	return BPF_CORE_READ(task, stack) + kernel_stack_bytes() - bpf_core_type_size(struct pt_regs);
}

#define READ_REGISTER(registers, name) (has_typed_registers() ? (registers)->name : BPF_CORE_READ(registers, name))

inlined struct pt_regs *user_registers(void)
{
	return registers_of(current_task());
}

// Linux 7 moved d_alias out of the union d_u.
inlined u64 dentry_alias_offset(void)
{
	struct dentry___with_d_u *old = 0;
	struct dentry *new = 0;

	if (bpf_core_field_exists(old->d_u))
		return bpf_core_field_offset(old->d_u.d_alias);
	return bpf_core_field_offset(new->d_alias);
}

// The inode of one of a task's descriptors, or null.
inlined struct inode *inode_of_fd(struct task_struct *task, u32 fd)
{
	struct files_struct *files = READ_HOT(task, files);
	struct fdtable *table = READ_HOT(files, fdt);
	struct file *file;

	if (fd >= READ_HOT(table, max_fds))
		return 0;
	file = (void *)read_word(READ_HOT(table, fd) + fd);
	return READ_HOT(file, f_inode);
}

// The workqueue whose work a kworker is running. Linux 5.17 added worker_private.
inlined struct workqueue_struct *workqueue_of(struct task_struct *task)
{
	struct kthread *kthread = bpf_core_field_exists(task->worker_private) ? BPF_CORE_READ(task, worker_private) :
										(void *)BPF_CORE_READ(task, set_child_tid);
	struct worker *worker = BPF_CORE_READ(kthread, data);

	return BPF_CORE_READ(worker, current_pwq, wq);
}

inlined u32 flags_of_current(void)
{
	struct task_struct *task = current_task();

	return READ_FIELD(task, flags);
}

#if defined(__TARGET_ARCH_x86)
#define TS_COMPAT (1 << 1)
#define IS_IN_32_BIT_CALL(read, task) (read(task, thread_info.status) & TS_COMPAT)
#else
#define TIF_32BIT (1 << 22)
#define IS_IN_32_BIT_CALL(read, task) (read(task, thread_info.flags) & TIF_32BIT)
#endif
