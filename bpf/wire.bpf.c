// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Lists the types of wire.h for the Rust generator, and is never loaded. A type reaches the
// generated Rust only through a map or a variable.

#include "wire.h"

struct wire_types {
	struct common_settings common_settings;
	struct name_note name_note;
	struct stack_record stack_record;
	struct tally tally;
	struct tally_key tally_key;
	struct task_note task_note;
	struct thread_ref thread_ref;
	struct unwind_rule unwind_rule;
	enum tally_cause tally_cause;
} wire_types;
