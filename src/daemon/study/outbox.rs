//! What waits to be sent to the recorder. It stays small however long the recorder takes nothing.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::procedure::gate::Cleared;
use crate::procedure::record::Record;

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
pub(super) struct Outbox(VecDeque<Order>);

impl Outbox {
    pub fn push(&mut self, order: Order) {
        if let Order::Save(new) = &order {
            self.0.retain(|waiting| !matches!(waiting, Order::Save(old) if old.id == new.id));
        }
        let limit = match order {
            Order::Save(_) => MAX_UNSAVED,
            Order::Frame(_) => MAX_FRAMES,
            Order::Check => 1,
        };
        let kind = std::mem::discriminant(&order);
        if self.0.iter().filter(|&waiting| std::mem::discriminant(waiting) == kind).count() < limit {
            self.0.push_back(order);
        }
    }

    pub fn pop(&mut self) -> Option<Order> {
        self.0.pop_front()
    }
}
