//! One run of the recorder, from loading the sources to the last segment.

use std::io::{IsTerminal, stderr, stdout};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use iotape_format::EndCause;
use iotape_format::manifest::Ending;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use crate::command::{Command, CommandCgroup, Identity, Syncs};
use crate::config::Config;
use crate::flight::{Hooks, Trigger};
use crate::host::user::User;
use crate::limits::Limits;
use crate::live::Viewer;
use crate::output::{Output, Owner, SaveRequest};
use crate::progress::{self, LiveLine};
use crate::signals::Signals;
use crate::sources::{Shared, load_chosen};
use crate::tape::Tape;
use crate::terminal;

/// How often the rings are drained, unless one fills sooner. Waking costs as much as many rows.
const TICK: Duration = Duration::from_millis(100);
/// How long I/O that is in flight at the stop may take to finish, before it is `unfinished`.
const GRACE: Duration = Duration::from_millis(200);
const SHORT_WAIT: Duration = Duration::from_millis(5);

struct Run {
    signals: Signals,
    wakers: Epoll,
    command: Option<Command>,
    cgroup: CommandCgroup,
    syncs: Syncs,
}

/// Returns the exit status.
pub fn run(config: &Config) -> Result<u8> {
    let mut run = Run {
        signals: Signals::catch()?,
        wakers: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?,
        command: None,
        cgroup: CommandCgroup::prepare(config),
        syncs: Syncs::new(config.sync),
    };
    run.wakers.add(&run.signals, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
    let recorded = run.record(config);
    if run.command.as_mut().is_some_and(|command| command.status().is_none()) {
        let why = recorded.as_ref().err().map(|error| format!(" ({error:#})")).unwrap_or_default();
        terminal::say(&format!("recording has stopped{why}; waiting for the command to end"));
    }
    let status = run.wait_for_command()?;
    recorded.map(|()| status)
}

impl Run {
    fn record(&mut self, config: &Config) -> Result<()> {
        let user = config.user.as_deref().map(User::find).transpose()?;
        let owner = Owner::choose(user.as_ref());
        let identity =
            user.filter(|_| !config.command.is_empty()).map_or(Ok(None), Identity::look_up)?;
        let mut viewer =
            config.live.map(|view| Viewer::prepare(view, config, owner)).transpose()?;
        let mut tape = self.start(config, config.force, owner)?;
        if viewer.is_some() || !config.command.is_empty() {
            // The view needs a manifest, and the command must not run if none can be written.
            self.flush(&mut tape)?;
        }
        viewer.iter_mut().for_each(Viewer::start);
        if !config.command.is_empty() {
            let streams = config.folder.is_none();
            self.command = Some(Command::spawn(&config.command, identity, &self.cgroup, streams)?);
        }

        // The live line would overwrite a view, or a command's own output.
        let is_live = stderr().is_terminal() && (self.command.is_none() || !stdout().is_terminal());
        let mut live = (is_live && viewer.is_none()).then(LiveLine::new);
        let mut hooks = Hooks::start(config, owner);
        let mut ending = self.follow(&mut tape, config, &hooks, live.as_mut())?;
        // A recording has one clock, so the new time needs a new recording.
        while ending.cause == EndCause::ClockStep.as_str() {
            drop(tape);
            tape = self.start(config, true, owner)?;
            live.iter_mut().for_each(LiveLine::restart);
            ending = self.follow(&mut tape, config, &hooks, live.as_mut())?;
        }
        // Dropped only after the stop, since erasing the line waits for a terminal that may be
        // blocked.
        drop(live);
        if let Some(viewer) = &mut viewer {
            self.wait_until(|| Ok(viewer.has_ended(SHORT_WAIT)))?;
        }
        self.wait_until(|| Ok(hooks.have_ended(SHORT_WAIT)))?;
        progress::summarise(tape.totals(), tape.losses(), &ending.detail, config.folder.as_deref());
        Ok(())
    }

    fn start(&mut self, config: &Config, force: bool, owner: Option<Owner>) -> Result<Tape> {
        let shared = Shared::new();
        // Load the sources before opening the output, so that --force deletes nothing on a host
        // that cannot record.
        let sources = load_chosen(config, &shared)?;
        for waker in sources.iter().flat_map(|source| source.wakers()) {
            // A ring is readable nearly always, so only its wake-ups count.
            self.wakers
                .add(waker, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
        }
        let output = Output::open(config, force, owner)?;
        self.syncs.before();
        Tape::start(config, &self.cgroup, shared.clock, sources, output)
    }

    /// Records until something ends it, and writes the last segments.
    fn follow(
        &mut self,
        tape: &mut Tape,
        config: &Config,
        hooks: &Hooks,
        mut live: Option<&mut LiveLine>,
    ) -> Result<Ending> {
        let (mut limits, mut trigger) = (Limits::new(config), Trigger::new(config));
        let ending = loop {
            tape.advance()?;
            tape.take_saves().into_iter().for_each(|save| hooks.announce(save));
            if let Some(live) = &mut live {
                live.show(tape.totals());
            }
            if let Some(ending) = self.interruption()?.or(limits.reached(tape)?) {
                break ending;
            }
            let incident = trigger.as_mut().map_or(Ok(None), |trigger| trigger.check(tape))?;
            if let Some(request) = incident.or(self.asked_save()) {
                tape.save(request)?;
            }
            self.wait(
                TICK.min(tape.segment_time_left()).min(limits.time_left(tape.totals().elapsed_ns)),
            )?;
        };
        let incident = trigger.map_or(Ok(None), |trigger| trigger.finish(tape))?;
        self.stop(tape, ending.clone(), incident.or(self.asked_save()))?;
        tape.take_saves().into_iter().for_each(|save| hooks.announce(save));
        Ok(ending)
    }

    fn asked_save(&self) -> Option<SaveRequest> {
        let request = || SaveRequest { why: "SIGUSR1 asked for it".into(), new_from_ns: None };
        self.signals.asks_to_save().then(request)
    }

    fn stop(&mut self, tape: &mut Tape, ending: Ending, save: Option<SaveRequest>) -> Result<()> {
        tape.stop()?;
        let deadline = Instant::now() + GRACE;
        while tape.is_waiting()? && Instant::now() < deadline {
            std::thread::sleep(SHORT_WAIT);
        }
        let is_last = ending.cause != EndCause::ClockStep.as_str();
        tape.finish(ending, save)?;
        // One Ctrl-C can arrive twice, as under sudo, and the copy must not cut the output short.
        while is_last && self.signals.take()?.is_some() {}
        self.flush(tape)
    }

    /// Waits for the output to catch up.
    fn flush(&mut self, tape: &mut Tape) -> Result<()> {
        ensure!(
            self.wait_until(|| tape.flush(SHORT_WAIT))?,
            "interrupted while the output was stalled; the recording lacks its end"
        );
        Ok(())
    }

    /// A stalled reader could block this for ever, so after one second a signal aborts the wait, which
    /// then gives `false`.
    fn wait_until(&mut self, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let patience = Instant::now() + Duration::from_secs(1);
        while !is_done()? {
            if Instant::now() > patience && self.signals.take()?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns an ending if a stop signal has arrived, and passes the signal on to the command.
    fn signalled(&mut self) -> Result<Option<Ending>> {
        let Some(stop) = self.signals.take()? else { return Ok(None) };
        self.command.iter().for_each(|command| command.pass_on(&stop));
        Ok(Some(Ending::clean(EndCause::Signal, format!("stopped by {}", stop.signal))))
    }

    fn interruption(&mut self) -> Result<Option<Ending>> {
        if let Some(ending) = self.signalled()? {
            return Ok(Some(ending));
        }
        let status = self.command.as_mut().and_then(Command::status);
        if status.is_some() && !self.syncs.after()? {
            return Ok(None);
        }
        Ok(status.map(|status| Ending {
            status: Some(status),
            usage: self.command.as_ref().and_then(Command::usage),
            ..Ending::clean(EndCause::Command, format!("the command exited with status {status}"))
        }))
    }

    fn wait_for_command(&mut self) -> Result<u8> {
        while let Some(command) = &mut self.command {
            if let Some(status) = command.status() {
                return Ok(status);
            }
            self.wait(TICK)?;
            self.signalled()?;
        }
        Ok(0)
    }

    fn wait(&self, longest: Duration) -> Result<()> {
        let timeout = EpollTimeout::from(longest.as_millis().max(1) as u16);
        match self.wakers.wait(&mut [EpollEvent::empty(); 64], timeout) {
            Ok(_) | Err(nix::Error::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
