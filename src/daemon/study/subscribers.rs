//! The readers of `endocart events`. One that is slow loses events, is told so, and holds up nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::procedure::event::Event;

/// Well under the control socket's limit on clients, so that readers cannot shut `ctl` out.
const MAX_READERS: usize = 16;
/// How many events may wait for one reader. Beyond that the oldest is dropped.
const MAX_WAITING: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("{MAX_READERS} programs are reading the events already")]
pub struct TooManyReaders;

#[derive(Default)]
pub(super) struct Subscribers(Vec<Weak<Queue>>);

pub struct Subscription(Arc<Queue>);

#[derive(Default)]
struct Queue {
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    lost: u64,
    lines: VecDeque<String>,
    is_closed: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// JSON, without a line break.
    Line(String),
    NothingYet,
    Closed,
}

impl Subscribers {
    pub fn add(&mut self, greeting: &Event) -> Result<Subscription, TooManyReaders> {
        self.0.retain(|queue| queue.strong_count() > 0);
        if self.0.len() == MAX_READERS {
            return Err(TooManyReaders);
        }
        let queue = Arc::new(Queue::default());
        queue.push(greeting);
        self.0.push(Arc::downgrade(&queue));
        Ok(Subscription(queue))
    }

    pub fn send(&self, event: &Event) {
        self.0.iter().filter_map(Weak::upgrade).for_each(|queue| queue.push(event));
    }

    pub fn close(&self) {
        for queue in self.0.iter().filter_map(Weak::upgrade) {
            queue.waiting.lock().is_closed = true;
            queue.changed.notify_one();
        }
    }
}

impl Queue {
    fn push(&self, event: &Event) {
        let mut waiting = self.waiting.lock();
        if waiting.lines.len() == MAX_WAITING {
            waiting.lines.pop_front();
            waiting.lost += 1;
        }
        waiting.lines.push_back(serde_json::to_string(event).expect("an event is plain data"));
        self.changed.notify_one();
    }
}

impl Subscription {
    pub fn next(&self, timeout: Duration) -> Next {
        let mut waiting = self.0.waiting.lock();
        self.0.changed.wait_while_for(&mut waiting, |waiting| waiting.lines.is_empty() && !waiting.is_closed, timeout);
        if let count @ 1.. = std::mem::take(&mut waiting.lost) {
            return Next::Line(serde_json::json!({ "event": "lost", "count": count }).to_string());
        }
        match waiting.lines.pop_front() {
            Some(line) => Next::Line(line),
            None if waiting.is_closed => Next::Closed,
            None => Next::NothingYet,
        }
    }
}
