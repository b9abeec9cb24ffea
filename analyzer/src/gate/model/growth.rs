//! Where in a job a figure arose, and where it grew.

use serde::Serialize;

use crate::tape::Name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Facet {
    Comm,
    Call,
    /// Without its folder, which differs between two checkouts.
    File,
    /// The innermost functions of the program.
    Path,
}

/// A place that accounts for much of a figure's rise.
#[derive(Clone, Serialize)]
pub struct Growth {
    pub key: Facet,
    pub value: Name,
    pub share: f64,
}
