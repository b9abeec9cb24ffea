// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tracks each thread's open calls. A call is identified by its stack pointer, which is the same at
// its first instruction and at its return, even after tail calls.
#pragma once

#include "../threads.h"
#include "sites.h"

// Must be less than the size of a task_struct, since `states` is keyed by task address plus depth.
#define MAX_DEPTH 1024

enum ending {
	ENDING_RETURN,
	ENDING_UNWOUND,
	ENDING_EXIT,
	ENDING_EXEC,
	ENDING_STOP,
};

// One call of a probed function. Times are on the monotonic clock, and 0 if not seen.
struct call {
	struct thread_ref thread;
	u64 entered;
	// When the call returned or, failing that, last reached a departure.
	u64 left;
	u64 sp;
	u64 return_address;
	u16 function;
	u16 depth;
	enum ending ending;
};

struct nest {
	// The stack pointer of the outermost open call that there was no room for, or 0.
	u64 lost_sp;
	// The thread's CPU time when the budget last counted it, or 0.
	u64 cpu_ns;
	// The thread's ID in the recorder's PID namespace, or 0.
	u32 seen_tid;
	u32 depth;
	// How many entries the thread has in `states`.
	u32 stored;
	// Set if the thread has returned since recording stopped, so that its stack no longer shows
	// which calls were open at the stop.
	u32 returned_since_stop;
};

// Keyed by task address.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct nest);
} nests SEC(".maps");

// Keyed by task address plus depth. An entry lasts as long as its thread, which saves an update and
// a delete each time.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct call);
} states SEC(".maps");

inlined struct nest *own_nest(void)
{
	u64 key = bpf_get_current_task();

	return lookup(&nests, &key);
}

global int store_nest(void)
{
	u64 key = bpf_get_current_task();
	struct nest nest = { .seen_tid = number_seen_by_recorder((void *)key) };

	return bpf_map_update_elem(&nests, &key, &nest, BPF_NOEXIST);
}

inlined struct nest *new_nest(void)
{
	return store_nest() ? 0 : own_nest();
}

inlined struct call *call_at(u32 depth)
{
	u64 key = bpf_get_current_task() + depth;

	return lookup(&states, &key);
}

inlined struct call *innermost(struct nest *nest)
{
	return nest && nest->depth ? call_at(nest->depth - 1) : 0;
}

global int store_call(u32 depth)
{
	u64 key = bpf_get_current_task() + depth;
	struct call blank = {};

	return bpf_map_update_elem(&states, &key, &blank, BPF_ANY);
}

inlined struct call *next_call(struct nest *nest)
{
	if (nest->depth == nest->stored && !store_call(nest->depth))
		nest->stored++;
	return call_at(nest->depth);
}

inlined void close_call(struct nest *nest, struct call *call, enum ending ending)
{
	call->ending = ending;
	write_record(call);
	nest->depth--;
}

inlined bool returns_to(struct call *call, u64 address)
{
	return address == call->return_address || !address || address == trampoline();
}

// Closes the innermost call if the thread, now at `sp`, has left it without a return being seen. A
// call at exactly `sp` stays open only if its function is among `jumpers`.
global int close_if_abandoned(u64 sp, u64 return_address, u64 jumpers)
{
	struct nest *nest = own_nest();
	struct call *call = innermost(nest);

	if (!nest || !call)
		return false;
	if (call->sp > sp && returns_to(call, return_address_at(call->sp)))
		return false;
	if (call->sp == sp && (jumpers >> (call->function % 64) & 1) && returns_to(call, return_address))
		return false;
	close_call(nest, call, ENDING_UNWOUND);
	return true;
}

global int close_abandoned(u64 sp, u64 return_address, u64 jumpers)
{
	for (int i = 0; i < MAX_DEPTH && close_if_abandoned(sp, return_address, jumpers); i++)
		;
	return 0;
}

global int close_if_returning(u64 sp, u64 now)
{
	struct nest *nest = own_nest();
	struct call *call = innermost(nest);

	if (!nest || !call || call->sp != sp)
		return false;
	call->left = now;
	close_call(nest, call, ENDING_RETURN);
	return nest->depth;
}

// One return ends a call and all the calls that reached it by tail calls.
global int close_returning(u64 sp, u64 now)
{
	for (int i = 0; i < MAX_DEPTH && close_if_returning(sp, now); i++)
		;
	return 0;
}

// Frees the thread's last entry in `states`, and closes the call there if it is open.
global int forget_call(u32 ending)
{
	struct nest *nest = own_nest();
	struct call *call;
	u64 key;

	if (!nest || !nest->stored)
		return false;
	key = bpf_get_current_task() + --nest->stored;
	call = lookup(&states, &key);
	if (call && nest->depth > nest->stored)
		close_call(nest, call, ending);
	bpf_map_delete_elem(&states, &key);
	return true;
}

inlined void forget_thread(enum ending ending)
{
	u64 key = bpf_get_current_task();

	for (int i = 0; i < MAX_DEPTH && forget_call(ending); i++)
		;
	bpf_map_delete_elem(&nests, &key);
}
