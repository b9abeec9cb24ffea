//! `--html`, in headless Chromium with real clicks, touches and keys. Rows are synthetic where a figure or a
//! fault must be known exactly.

#[macro_use]
mod browser;

mod compare;
mod figures;
mod flames;
mod hostile;
mod keyboard;
mod narrowing;
mod partial;
mod phone;
mod size;
mod sources;
mod story;
mod using;
