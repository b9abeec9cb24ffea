//! Sends each of a cloud disk's answers when it is due, so that no request waits for another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use super::script::Script;

pub type Answer = Box<dyn FnOnce() + Send>;

/// Its thread ends when this is dropped.
pub struct Timer(Sender<(Instant, Answer)>);

impl Timer {
    pub fn start(script: Arc<Script>) -> Self {
        let (sender, receiver) = channel::<(Instant, Answer)>();
        thread::spawn(move || {
            let mut waiting = BTreeMap::<(Instant, u64), Answer>::new();
            for number in 0.. {
                let next = waiting.keys().next().map(|(due, _)| *due);
                let left = next.map(|due| due.saturating_duration_since(Instant::now()));
                match receiver.recv_timeout(left.unwrap_or(Duration::MAX)) {
                    Ok((due, answer)) => _ = waiting.insert((due, number), answer),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
                while let Some(first) =
                    waiting.first_entry().filter(|it| it.key().0 <= Instant::now())
                {
                    script.wait_while_stopped();
                    first.remove()();
                }
            }
        });
        Self(sender)
    }

    pub fn send_at(&self, due: Instant, answer: Answer) {
        self.0.send((due, answer)).expect("the timer runs");
    }
}
