// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells the system calls in which a thread waits for work. One that does so while others wait for it
// leads an idle pool, and holds up no work.
#pragma once

#include "../threads.h"
#include "calls.h"

enum exchange {
	EXCHANGE_NONE,
	// Every form of epoll_wait and accept.
	EXCHANGE_POLL,
	// These wait for work only if the thread has sent no request since it took its turn: read and recv
	// in every form, and then poll and select.
	EXCHANGE_READ,
	EXCHANGE_SELECT,
	EXCHANGE_WRITE,
};

#define NR_EPOLL_PWAIT2 441

#if defined(__TARGET_ARCH_x86)
#define POLLS(n) (n == 232 || n == 281 || n == 43 || n == 288)
#define READS(n) (n == 0 || n == 19 || n == 45 || n == 47 || n == 299)
#define SELECTS(n) (n == 7 || n == 23 || n == 270 || n == 271)
#define WRITES(n) (n == 1 || n == 20 || n == 40 || n == 42 || n == 44 || n == 46 || n == 307)
#define FIRST_ARGUMENT di
#else
#define POLLS(n) (n == 22 || n == 202 || n == 242)
#define READS(n) (n == 63 || n == 65 || n == 207 || n == 212 || n == 243)
#define SELECTS(n) (n == 72 || n == 73)
#define WRITES(n) (n == 64 || n == 66 || n == 71 || n == 203 || n == 206 || n == 211 || n == 269)
#define FIRST_ARGUMENT orig_x0
#endif

inlined enum exchange exchange_of(u32 number)
{
	if (POLLS(number) || number == NR_EPOLL_PWAIT2)
		return EXCHANGE_POLL;
	if (READS(number))
		return EXCHANGE_READ;
	return SELECTS(number) ? EXCHANGE_SELECT : WRITES(number) ? EXCHANGE_WRITE : EXCHANGE_NONE;
}

inlined u64 switches_so_far(void)
{
	struct task_struct *task = current_task();

	return READ_FIELD(task, nvcsw) + 1;
}

// Whether a read or a select that is returning slept until something came, other than from a disk.
inlined bool got_work(const struct call *call, enum exchange exchange, struct pt_regs *registers, s64 returned)
{
	struct inode *inode;
	u32 type;

	if (returned <= 0 || !call->switches_at_turn || call->switches_at_turn == switches_so_far())
		return false;
	if (exchange == EXCHANGE_SELECT)
		return true;
	inode = inode_of_fd((void *)bpf_get_current_task(), registers->FIRST_ARGUMENT);
	type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	return type != S_IFREG && type != S_IFBLK;
}
