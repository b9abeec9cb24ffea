//! Finds where marks lie closer together than chance would have them, in time or on the disk.

use std::ops::Range;

const MIN_MARKS: u64 = 3;

/// About how often marks that fall at random may show a concentration.
const FALSE_ALARMS: f64 = 1e-4;

/// A stretch ends once it has fallen this many marks behind the raised rate.
const LULL: f64 = 3.0;

/// Some trials, and how many of them were marked.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub trials: u64,
    pub marks: u64,
}

impl Cell {
    pub fn rate(self) -> f64 {
        self.marks as f64 / self.trials.max(1) as f64
    }
}

pub fn concentrations(cells: &[Cell]) -> Vec<Range<usize>> {
    let all = sum(cells);
    let needed = (cells.len() as f64 / FALSE_ALARMS).ln();
    let mut stretches = dense_stretches(cells, all.rate());
    stretches.retain(|stretch| {
        let here = sum(&cells[stretch.clone()]);
        // The other cells give the rate to beat. The added one keeps it above zero.
        let elsewhere = (all.marks - here.marks + 1) as f64 / (all.trials - here.trials + 1) as f64;
        here.marks >= MIN_MARKS && surprise(here, elsewhere) > needed
    });
    stretches
}

fn sum(cells: &[Cell]) -> Cell {
    let add = |sum: Cell, cell: &Cell| Cell {
        trials: sum.trials + cell.trials,
        marks: sum.marks + cell.marks,
    };
    cells.iter().fold(Cell::default(), add)
}

/// The runs of cells in which marks are well above their overall `rate`. Each ends where its excess
/// peaks, so that scattered marks around it do not dilute it.
fn dense_stretches(cells: &[Cell], rate: f64) -> Vec<Range<usize>> {
    let raised_rate = (3.0 * rate).min((1.0 + rate) / 2.0);
    let (mut stretches, mut start) = (Vec::new(), 0);
    while start < cells.len() {
        let (mut excess, mut peak, mut end) = (0.0, 0.0, start);
        for (index, cell) in (start..).zip(&cells[start..]) {
            excess += cell.marks as f64 - raised_rate * cell.trials as f64;
            if excess <= 0.0 || excess < peak - LULL {
                break;
            }
            if excess > peak {
                (peak, end) = (excess, index + 1);
            }
        }
        stretches.extend((end > start).then_some(start..end));
        start = end.max(start + 1);
    }
    stretches
}

/// Minus the logarithm of Chernoff's bound on the chance of this many marks, if each trial were
/// marked independently at `rate`.
fn surprise(cell: Cell, rate: f64) -> f64 {
    let (trials, marks) = (cell.trials as f64, cell.marks as f64);
    let term =
        |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    if marks <= trials * rate {
        0.0
    } else {
        term(marks, trials * rate) + term(trials - marks, trials * (1.0 - rate))
    }
}
