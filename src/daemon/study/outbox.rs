//! What waits to be sent to the recorder. It stays small however long the recorder takes nothing.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::procedure::gate::Cleared;
use crate::procedure::record::{Ending, Record};

/// Older frames have left the picture ring anyway.
const MAX_FRAMES: usize = 64;
/// Procedures that wait for a disk: more than a week's lists.
pub const MAX_UNSAVED: usize = 200;

/// One line of the recorder's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Save(Box<Record>),
    Frame(Cleared),
    /// No procedure is running, so report only whether one could be stored.
    Check,
}

#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<Order>,
    /// The records of ended procedures that a recorder has been sent, and has not said that it has stored.
    unconfirmed: Vec<Order>,
}

impl Outbox {
    pub fn push(&mut self, order: Order) {
        if let Order::Save(new) = &order {
            self.waiting.retain(|waiting| !matches!(waiting, Order::Save(old) if old.id == new.id));
        }
        let limit = match order {
            Order::Save(_) => MAX_UNSAVED,
            Order::Frame(_) => MAX_FRAMES,
            Order::Check => 1,
        };
        let kind = std::mem::discriminant(&order);
        if self.waiting.iter().filter(|&waiting| std::mem::discriminant(waiting) == kind).count() < limit {
            self.waiting.push_back(order);
        }
    }

    pub fn pop(&mut self) -> Option<Order> {
        let order = self.waiting.pop_front()?;
        let is_last = matches!(&order, Order::Save(record) if record.ending != Ending::Unfinished);
        if is_last && self.unconfirmed.len() < MAX_UNSAVED {
            self.unconfirmed.push(order.clone());
        }
        Some(order)
    }

    pub fn confirm(&mut self, ids: &[String]) {
        self.unconfirmed.retain(|order| !matches!(order, Order::Save(record) if ids.contains(&record.id)));
    }

    /// For a new recorder.
    pub fn send_again(&mut self) {
        std::mem::take(&mut self.unconfirmed).into_iter().for_each(|order| self.push(order));
    }
}
