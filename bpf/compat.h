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

// Where a task's user registers were saved. Before Linux 5.15 there is no helper for this.
inlined struct pt_regs *registers_of(struct task_struct *task)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return (void *)address_of((void *)bpf_task_pt_regs(task));
	return BPF_CORE_READ(task, stack) + kernel_stack_bytes() - bpf_core_type_size(struct pt_regs);
}

inlined struct pt_regs *user_registers(void)
{
	return registers_of(has_typed_current_task() ? bpf_get_current_task_btf() :
						       (void *)bpf_get_current_task());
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
	struct task_struct *task;

	if (has_typed_current_task())
		return bpf_get_current_task_btf()->flags;
	task = (void *)bpf_get_current_task();
	return BPF_CORE_READ(task, flags);
}

inlined bool is_in_32_bit_call(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
	const u32 ts_compat = 1 << 1;

	return BPF_CORE_READ(task, thread_info.status) & ts_compat;
#else
	const u64 tif_32bit = 1 << 22;

	return BPF_CORE_READ(task, thread_info.flags) & tif_32bit;
#endif
}
