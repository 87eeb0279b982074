//! The recorder's process. One thread takes orders and pictures and never touches the disk; the other writes.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Report;
use super::inbox::{Inbox, Unsaved};
use crate::daemon::picture_ring::PictureRing;
use crate::daemon::process::{self, Reporter};
use crate::daemon::study::Storage;
use crate::daemon::study::outbox::Order;
use crate::daemon::threads::{Thread, catch_panic};
use crate::os::fault_injection;
use crate::procedure::record::Ending;
use crate::record::{Album, Archive, StoreError};

/// The lowest priority there is, for the processor and so for the disk.
const NICENESS: i32 = 19;
/// How long the disk gets once the daemon has gone.
const FINISH_WITHIN: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Shared {
    inbox: Mutex<Inbox>,
    changed: Condvar,
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut Inbox)) {
        change(&mut self.inbox.lock());
        self.changed.notify_one();
    }
}

/// Runs until the daemon closes its end of the socket, or dies.
pub fn run(request: &str) -> anyhow::Result<()> {
    let folder: PathBuf = serde_json::from_str(request)?;
    let (memory, mut daemon) = process::set_up_child(c"endocart-record", NICENESS)?;
    fault_injection::arm_if_asked();
    let orders = daemon.orders()?;
    let shared = Arc::new(Shared::default());
    let for_disk = shared.clone();
    let disk = Thread::spawn("disk", move || {
        let written = catch_panic("disk", || {
            write_until_closed(Archive::new(&folder), &for_disk, &mut daemon);
            Ok(())
        });
        // The daemon starts another recorder.
        written.inspect_err(|_| std::process::exit(1))
    })?;
    let taken = take_orders(orders, &PictureRing::open(&memory)?, &shared);
    shared.update(|inbox| inbox.is_closed = true);
    disk.join_by(Instant::now() + FINISH_WITHIN).unwrap_or_else(|| Err(anyhow::anyhow!("the disk does not answer")))?;
    taken
}

fn take_orders(orders: File, ring: &PictureRing, shared: &Shared) -> anyhow::Result<()> {
    let mut album = Album::default();
    // A daemon that is killed resets the socket, and may leave half a line.
    for line in BufReader::new(orders).lines().map_while(io::Result::ok) {
        match serde_json::from_str(&line)? {
            Order::Frame(frame) if frame.is_for_video || album.wants(&frame) => {
                let Some(picture) = ring.read(frame.time) else { continue };
                let picture = Arc::new(picture.within(frame.area));
                album.offer(&frame, &picture);
                if frame.is_for_video {
                    shared.update(|inbox| inbox.add_frame(frame, picture));
                }
            }
            Order::Frame(_) => {}
            Order::Save(record) => {
                let pictures = album.take_new(&record.id);
                shared.update(|inbox| {
                    inbox.add(Unsaved { record: *record, pictures });
                    inbox.is_save_due = true;
                });
            }
            Order::Check => shared.update(|inbox| inbox.is_save_due = true),
        }
    }
    Ok(())
}

fn write_until_closed(mut archive: Archive, shared: &Shared, daemon: &mut Reporter) {
    loop {
        let mut inbox = shared.inbox.lock();
        shared.changed.wait_while(&mut inbox, |inbox| !inbox.has_work());
        let frames = std::mem::take(&mut inbox.frames);
        let is_closed = inbox.is_closed;
        let is_save_due = std::mem::take(&mut inbox.is_save_due) || is_closed;
        let unsaved = is_save_due.then(|| std::mem::take(&mut inbox.unsaved));
        drop(inbox);

        fault_injection::checkpoint("disk");
        for (frame, picture) in frames {
            archive.add_to_video(&frame, &picture);
        }
        if let Some(unsaved) = unsaved {
            let (failed, report) = save_all(&mut archive, unsaved);
            shared.inbox.lock().put_back(failed);
            // If the daemon has gone, the other thread learns of it.
            let _ = daemon.send(&report);
        }
        if is_closed {
            return archive.close();
        }
    }
}

/// Also returns those that must be tried again.
fn save_all(archive: &mut Archive, unsaved: Vec<Unsaved>) -> (Vec<Unsaved>, Report) {
    let mut outcome = Ok(());
    let mut failed = Vec::new();
    let mut stored = Vec::new();
    for procedure in unsaved {
        match archive.save(&procedure.record, &procedure.pictures) {
            Ok(_) if procedure.record.ending == Ending::Unfinished => {}
            Ok(_) => stored.push(procedure.record.id),
            Err(error) => {
                outcome = Err(error);
                failed.push(procedure);
            }
        }
    }
    let outcome = archive.check().and(outcome).and_then(|()| archive.check_video());
    let storage = match outcome {
        Ok(()) => Storage::Working,
        Err(StoreError::Full) => Storage::DiskFull,
        Err(StoreError::Missing | StoreError::Disk(_) | StoreError::Video(_)) => Storage::Failed,
    };
    (failed, Report { storage, cause: outcome.err().map(|error| error.to_string()), stored })
}
