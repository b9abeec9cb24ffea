//! Writes an interval's segments, once its frames are named or its deadline has passed.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use iotape_format::tables::{CPU, Frame as Row, STACKS};
use iotape_format::{Diagnostic, LossCause, SegmentWriter, manifest};

use super::interval::Interval;
use super::{Naming, warnings};
use crate::interval::DeferredSegments;
use crate::loss::{self, Reason};
use crate::symbols::description::Description;
use crate::symbols::kernel::Kernel;
use crate::symbols::stack::{Frame, Stack};
use crate::symbols::{Request, lock};

impl Naming {
    pub(super) fn close_ready(&mut self) {
        while let Some(mut first) = self.intervals.first_entry() {
            let (number, Interval { request: Some(request), sampled, .. }) =
                (*first.key(), first.get_mut())
            else {
                return;
            };
            // This wait is bounded: at the interval's deadline, all its waiting stacks are walked.
            if self.waiting.iter().any(|it| it.interval == number) {
                return;
            }
            let mut is_named = true;
            for id in request.ids.intersection(&self.unnamed) {
                is_named &= self.recent.peek(*id).is_none_or(|stack| stack.name(self.open));
            }
            for (stack, _) in sampled.values_mut() {
                is_named &= stack.name(self.open);
            }
            if !is_named && Instant::now() < request.deadline {
                return;
            }
            let mut interval = first.remove();
            if let Some(request) = interval.request.take() {
                let _ = request.reply.send(self.write(&request, interval));
            }
        }
    }

    fn write(&mut self, request: &Request, interval: Interval) -> Result<DeferredSegments> {
        let (mut segment, mut missing, mut refused) = (SegmentWriter::new(&STACKS)?, 0, 0);
        // A sample's stack is left as perf gives it, so that the two profiles can be compared.
        let mut write = |id, stack: &Stack, samples: Option<u64>| {
            let frames = Vec::from_iter(stack.frames.iter().map(Frame::description));
            self.quality.count(&frames, stack.is_truncated, samples.unwrap_or(1));
            write_stack(
                &mut segment,
                id,
                &if samples.is_some() { frames } else { with_tail_calls(&frames) },
            )
        };
        for id in &request.ids {
            match self.recent.get(*id) {
                Some(stack) => write(*id, stack, None)?,
                None if interval.refused.contains(id) => refused += 1,
                None => missing += 1,
            }
        }
        for (id, (stack, count)) in &interval.sampled {
            write(*id, stack, Some(*count))?;
        }
        let mut late = DeferredSegments {
            segments: vec![segment.finish(request.interval)?],
            lost: vec![
                (loss::STACK_MISSING, missing),
                (Reason::new(STACKS.name, LossCause::NamingBacklog), refused),
            ],
            sources: vec![(STACKS.name, self.describe())],
            ..DeferredSegments::default()
        };
        let has_cpu = self.users.contains(&CPU.name);
        interval.samples.finish(request.interval, has_cpu, &self.tracepoints, &mut late)?;
        Ok(late)
    }

    fn describe(&self) -> manifest::Source {
        let watch = &self.resolver.watch;
        let (lost_changes, turned_away) = {
            let state = watch.state();
            (state.lost_changes, state.processes.binaries.turned_away)
        };
        let fixed = [
            (self.resolver.kernel.as_ref().is_some_and(Kernel::is_hidden), warnings::HIDDEN_KERNEL),
            (lost_changes > 0, warnings::LOST_CHANGES),
            (turned_away > 0, warnings::TOO_MANY_BINARIES),
        ];
        let mut source =
            manifest::Source { warnings: self.quality.warnings(), ..manifest::Source::recorded() };
        source
            .warnings
            .extend(fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()));
        let unwatched =
            |why| format!("the frames of short-lived processes have no names, because {why}");
        source.warnings.extend(watch.failure.as_ref().map(unwatched));
        source.settings.insert("of".into(), self.users.join(","));
        source.diagnostics.insert(Diagnostic::LostMappingRecords.into(), lost_changes);
        lock(&self.gauges.warnings).clone_from(&source.warnings);
        source
    }
}

fn with_tail_calls(frames: &[Arc<Description>]) -> Vec<Arc<Description>> {
    let callers = frames
        .windows(2)
        .flat_map(|pair| pair[1].tail_caller_of(&pair[0]).into_iter().chain([&pair[1]]));
    frames.first().into_iter().chain(callers).cloned().collect()
}

fn write_stack(
    segment: &mut SegmentWriter<Row>,
    id: i64,
    frames: &[Arc<Description>],
) -> Result<()> {
    let mut depths = 0..;
    for frame in frames {
        let inlined = frame.inlined.iter().map(|it| (Some(&it.function), None, &it.source));
        let (name, offset) = frame.function.as_ref().map(|(name, offset)| (name, *offset)).unzip();
        let functions = inlined.chain([(name, offset, &frame.source)]);
        for ((function, function_offset, source), depth) in functions.zip(&mut depths) {
            let row = Row {
                stack: id,
                depth,
                kernel: frame.kernel,
                function: function.map(|name| segment.text(name)),
                binary: frame.binary.as_ref().map(|path| segment.text(path)),
                build_id: frame.build_id.as_ref().map(|id| segment.text(id)),
                offset: frame.offset.map(|offset| offset as i64),
                function_offset: function_offset.map(|offset| offset as i64),
                file: source.as_ref().map(|(file, _)| segment.text(file)),
                line: source.as_ref().map(|(_, line)| (*line).into()),
            };
            segment.push(&row)?;
        }
    }
    Ok(())
}
