//! Serves the control socket. Each client gets a thread, so a slow one holds up no other.

use std::fs::Permissions;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

use super::client::{Refusal, Request};
use super::reload::Reloader;
use crate::daemon::observer::Observer;
use crate::daemon::service::sandbox::SandboxView;
use crate::daemon::study::subscribers::{Next, Subscription};
use crate::daemon::threads::{Component, Stop, Thread, catch_panic};
use crate::os::doorbell::wait_readable;
use crate::os::fault_injection;
use crate::time::budgets::FAULT_SHOWN_FOR;

/// How long a client has for its whole request, and for taking the reply.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REQUEST_BYTES: usize = 1024;
/// Further clients wait in the kernel's queue until one of these is done.
const MAX_CLIENTS: usize = 64;
const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("another daemon listens at {0}; stop it, or give this one a [control] socket of its own")]
    InUse(PathBuf),
    #[error("cannot listen at {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

/// Removes the socket's file when it is dropped.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn bind(path: &Path) -> Result<(UnixListener, SocketFile), BindError> {
    if UnixStream::connect(path).is_ok() {
        return Err(BindError::InUse(path.into()));
    }
    let listen = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        // A daemon that was killed has left its socket behind.
        if path.symlink_metadata().is_ok_and(|left| left.file_type().is_socket()) {
            std::fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, Permissions::from_mode(0o660))?;
        Ok((listener, SocketFile(path.into())))
    };
    listen().map_err(|cause| BindError::Io { path: path.into(), cause })
}

pub struct Server {
    pub observer: Observer,
    pub reloader: Arc<Reloader>,
}

impl Server {
    pub fn run(self: &Arc<Self>, listener: &UnixListener, stop: &Stop) -> anyhow::Result<()> {
        while !stop.is_requested() {
            fault_injection::checkpoint("control");
            // Each client's thread holds one reference.
            if Arc::strong_count(self) > MAX_CLIENTS {
                stop.sleep(TICK);
            } else if wait_readable([listener.as_fd()], TICK) {
                let (client, _) = listener.accept()?;
                let server = self.clone();
                Thread::spawn("control-client", move || server.serve(client))?;
            }
        }
        Ok(())
    }

    fn serve(&self, mut client: UnixStream) -> anyhow::Result<()> {
        let request =
            read_request(&mut client).inspect_err(|error| log::debug!("a control client is ignored: {error}"))?;
        let mut events = None;
        let reply = catch_panic(Component::Control, || Ok(self.answer(request, &client, &mut events)));
        let reply = reply.unwrap_or_else(|panicked| {
            self.observer.faults.report(Component::Control, self.observer.clock.now() + FAULT_SHOWN_FOR);
            Err(panicked)
        });
        let reply = reply.map_err(|error| Refusal(format!("{error:#}")));
        let line = serde_json::to_string(&reply)? + "\n";
        client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
        client.write_all(line.as_bytes())?;
        Ok(events.map_or(Ok(()), |events| stream(&events, client))?)
    }

    /// `events` is set for a client that has asked for them.
    fn answer(
        &self,
        request: Request,
        client: &UnixStream,
        events: &mut Option<Subscription>,
    ) -> anyhow::Result<Value> {
        fault_injection::checkpoint("control-client");
        // A client that has given up has told its user that nothing was done.
        ensure!(is_waiting(client), "the client has gone");
        Ok(match request {
            Request::Status => serde_json::to_value(self.observer.status())?,
            Request::Switch(switch) => serde_json::to_value(self.observer.switchboard.apply(switch)?)?,
            Request::Procedure(command) => {
                ensure!(!self.observer.is_pass_through, "the daemon only passes the picture through; restart it");
                self.observer.study.command(command)?.into()
            }
            Request::Events => {
                *events = Some(self.observer.study.subscribe()?);
                Value::Null
            }
            Request::Reload => self.reloader.reload(|| is_waiting(client))?.to_string().into(),
            Request::Sandbox => {
                serde_json::to_value(SandboxView::of_this_process(&self.observer.settings.load().live.inference.cache))?
            }
        })
    }
}

/// It waits for a slow reader for as long as that takes. The subscription drops events meanwhile.
fn stream(events: &Subscription, mut client: UnixStream) -> io::Result<()> {
    client.set_write_timeout(None)?;
    while is_waiting(&client) {
        match events.next(TICK) {
            Next::Line(line) => client.write_all((line + "\n").as_bytes())?,
            Next::NothingYet => {}
            Next::Closed => break,
        }
    }
    Ok(())
}

fn read_request(client: &mut UnixStream) -> anyhow::Result<Request> {
    let deadline = Instant::now() + CLIENT_TIMEOUT;
    let mut line = [0; MAX_REQUEST_BYTES];
    let mut length = 0;
    while !line[..length].contains(&b'\n') {
        let time_left = deadline.saturating_duration_since(Instant::now());
        ensure!(wait_readable([client.as_fd()], time_left), "it is too slow");
        match client.read(&mut line[length..])? {
            0 => break,
            read => length += read,
        }
    }
    Ok(serde_json::from_slice(&line[..length])?)
}

/// Whether the client still has its end open.
fn is_waiting(client: &UnixStream) -> bool {
    let mut polled = [PollFd::new(client, PollFlags::empty())];
    poll(&mut polled, Some(&Timespec::default())).is_ok() && !polled[0].revents().contains(PollFlags::HUP)
}
