//! Stands in for a default source that this host cannot record, so that the recording says so.

use anyhow::{Error, Result};
use iotape_format::{Manifest, manifest};

use crate::interval::PendingInterval;
use crate::loss::Losses;
use crate::source::{ByteBudget, Source};
use crate::terminal;

pub struct Unavailable {
    name: &'static str,
    why: String,
}

impl Unavailable {
    pub fn source(name: &'static str, error: &Error) -> Box<dyn Source> {
        terminal::say(&format!("warning: recording without {name}: {error:#}"));
        Box::new(Self { name, why: format!("{error:#}") })
    }
}

impl Source for Unavailable {
    fn drain(&mut self, _: ByteBudget, _: &mut Losses) -> Result<()> {
        Ok(())
    }

    fn rows(&self) -> u64 {
        0
    }

    fn open_bytes(&self) -> u64 {
        0
    }

    fn close_segments(&mut self, _: &mut PendingInterval, manifest: &mut Manifest) -> Result<()> {
        manifest.sources.insert(self.name.into(), manifest::Source::unavailable(&self.why));
        Ok(())
    }
}
