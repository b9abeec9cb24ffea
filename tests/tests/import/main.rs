//! `iotape import`. The captures are real, apart from those that `model` and `properties` make up
//! and those in `synthetic/`, and the lines that are written out in the tests.

mod biosnoop;
mod btt;
mod forms;
mod gate;
mod holes;
mod known;
mod lacking;
mod layouts;
mod mangled;
mod model;
mod output;
mod properties;
mod recorder;
mod records;
mod support;
mod text;
mod tools;
mod views;
