//! `iotape-record` as its users meet it: how it starts, stops, fails, and treats the host.

mod commands;
mod disks;
mod flight;
mod foreign;
mod kills;
mod live;
mod output;
mod privileges;
mod saves;
mod space;
mod stopping;
mod streaming;
mod support;
mod terminal;
