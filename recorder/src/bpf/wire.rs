//! The Rust side of bpf/wire.h.

/// Declares the module `generated`, from what build.rs made of `bpf/NAME.bpf.c`.
macro_rules! skeleton {
    ($name:literal) => {
        #[allow(unsafe_op_in_unsafe_fn, unused_qualifications)]
        #[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
        mod generated {
            include!(concat!(env!("OUT_DIR"), "/", $name, ".skel.rs"));
        }
    };
}

/// Implements `Plain`. Only for structs that hold only integers, laid out without gaps.
macro_rules! plain {
    ($($name:ty),+) => {$(
        // SAFETY: the macro's caller has checked that the struct holds only integers, and
        // `-Wpadded` that it has no padding.
        unsafe impl $crate::bpf::Plain for $name {}
    )+};
}
pub(crate) use {plain, skeleton};

skeleton!("wire");

pub use generated::types::{
    cfa_base as CfaBase, common_settings as CommonSettings, name_note as NameNote,
    stack_record as StackRecord, tally as Tally, tally_cause as Cause, tally_key as TallyKey,
    target as TargetIds, task_filter as TaskFilter, task_note as TaskNote, thread_ref as ThreadRef,
    unwind_rule as UnwindRule,
};

plain!(CommonSettings, NameNote, StackRecord, Tally, TallyKey, TaskNote, ThreadRef, UnwindRule);
