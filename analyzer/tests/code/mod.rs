//! `iotape flame`, `profile` and `events --stacks`. Every recording here is synthetic, to get rows
//! and faults that are known exactly. Real ones are in tests/tests/code_views.rs.

mod annotate;
mod events;
mod flame;
mod hostile;
mod profile;
mod svg;
