//! The stretches between a request's events, under btt's names.

use iotape_format::Op;

use crate::query::{Measure, Unit};
use crate::tables::block::{Io, Part};
use crate::tape::{RowState, Rows};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Lies between two requests, so it is no measure of one.
    Q2Q,
    Q2G,
    G2I,
    I2D,
    /// Issued directly, without being inserted into a queue.
    G2D,
    D2C,
    /// An empty flush from G to C, or the flush after a write's data.
    Flush,
    Q2C,
}

impl Stage {
    /// The total, then its pieces.
    pub const OF_A_REQUEST: [Self; 7] =
        [Self::Q2C, Self::Q2G, Self::G2I, Self::I2D, Self::G2D, Self::D2C, Self::Flush];

    pub fn as_str(self) -> &'static str {
        ["Q2Q", "Q2G", "G2I", "I2D", "G2D", "D2C", "flush", "Q2C"][self as usize]
    }

    pub fn is_btts(self) -> bool {
        !matches!(self, Self::G2D | Self::Flush)
    }

    pub const COLUMNS: &[&str] = &[
        "op",
        "state",
        "error",
        "queue_ns",
        "device_ns",
        "flush_ns",
        "q2g_ns",
        "g2i_ns",
        "postflush_ns",
    ];

    /// For each of [`Self::OF_A_REQUEST`].
    pub fn measures() -> [Measure; 7] {
        // Each stage gets a loop of its own, which has no other stage's branches.
        fn of<const INDEX: usize>() -> Measure {
            let values = |rows: Rows| rows.map(|io| Stage::OF_A_REQUEST[INDEX].of(io));
            Measure {
                name: Stage::OF_A_REQUEST[INDEX].as_str(),
                unit: Unit::Nanoseconds,
                columns: Stage::COLUMNS,
                values: Some(values),
            }
        }
        [of::<0>(), of::<1>(), of::<2>(), of::<3>(), of::<4>(), of::<5>(), of::<6>()]
    }

    #[inline(always)]
    pub fn of(self, io: &Io) -> Option<u64> {
        let is_flush = io.known_op == Some(Op::Flush);
        let g2d = || {
            let preflush = io.flush_ns?.checked_sub(io.after_data_ns()?)?;
            // A request whose end was not seen has no device time to show that it was issued.
            let was_issued = io.was_issued() || (io.state == RowState::EndUnseen && !is_flush);
            let q2d = io.queue_ns?.checked_add(preflush).filter(|_| was_issued)?;
            q2d.checked_sub(io.q2g_ns?)
        };
        let ns = match self {
            Self::Q2Q => None,
            Self::Q2G => io.q2g_ns,
            Self::G2I => io.g2i_ns.filter(|_| !is_flush),
            Self::I2D => g2d()?.checked_sub(io.g2i_ns?),
            Self::G2D => g2d().filter(|_| io.g2i_ns.is_none()),
            Self::D2C => io.device_ns.filter(|_| io.was_issued()),
            Self::Flush if is_flush => io.flush_ns,
            Self::Flush => io.postflush_ns.filter(|ns| *ns > 0),
            Self::Q2C => io.measured(Part::Total),
        };
        ns.filter(|_| io.is_finished())
    }
}
