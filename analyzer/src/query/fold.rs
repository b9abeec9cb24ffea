//! The simplest aggregate: a state, and a function that adds rows to it.

use std::sync::Mutex;

use anyhow::Result;

use super::plan::{Aggregate, Part};
use super::{Scan, run_round};
use crate::merge::Merge;
use crate::tape::{Field, Rows};

type Update<'a, S> = Box<dyn Fn(&mut S, Rows) + Sync + 'a>;

pub struct Fold<'a, S> {
    scans: Vec<Scan<'a>>,
    columns: Vec<&'static str>,
    update: Update<'a, S>,
    total: Mutex<S>,
    is_done: bool,
}

impl<'a> Scan<'a> {
    /// `update` takes a batch at a time, in which only `columns` are sure to have been read.
    pub fn fold<S: Default>(
        &self,
        columns: impl IntoIterator<Item = &'static str>,
        update: impl Fn(&mut S, Rows) + Sync + 'a,
    ) -> Fold<'a, S> {
        let (scans, columns) = (vec![self.clone()], columns.into_iter().collect());
        Fold { scans, columns, update: Box::new(update), total: Mutex::default(), is_done: false }
    }

    /// A fold that takes a row at a time, with all its columns.
    pub fn fold_rows<S: Default, R: Field>(
        &self,
        add: impl Fn(&mut S, &R) + Sync + 'a,
    ) -> Fold<'a, S> {
        self.fold(R::columns(), move |state, rows| rows.for_each(|row| add(state, row)))
    }
}

impl<S: Default + Merge + Send> Fold<'_, S> {
    /// Runs the fold by itself, unless it has been in a round already.
    pub fn finish(mut self) -> Result<S> {
        run_round([&mut self as &mut dyn Aggregate])?;
        Ok(self.total.into_inner().expect("a panic ends the scan"))
    }
}

impl<S: Default + Merge + Send> Aggregate for Fold<'_, S> {
    fn scans(&self) -> &[Scan<'_>] {
        &self.scans
    }

    fn columns(&self) -> Vec<&'static str> {
        self.columns.clone()
    }

    fn part(&self) -> Box<dyn Part + '_> {
        Box::new((self, S::default()))
    }

    fn end_round(&mut self) -> Result<()> {
        self.is_done = true;
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

impl<S: Merge> Part for (&Fold<'_, S>, S) {
    fn update(&mut self, rows: Rows) {
        (self.0.update)(&mut self.1, rows);
    }

    fn merge(self: Box<Self>) {
        self.0.total.lock().expect("a panic ends the scan").merge(self.1);
    }
}
