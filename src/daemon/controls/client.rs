//! Asks the daemon through its control socket. A client sends one line of JSON and gets one back.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::daemon::status::Status;
use crate::daemon::switches::Switch;
use crate::procedure::Command;

const TIMEOUT: Duration = Duration::from_secs(2);
/// A reload reads, hashes and tries the models.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Status,
    Switch(Switch),
    Procedure(Command),
    /// The reply is followed by a line for each event, until either side closes the socket.
    Events,
    Reload,
    /// What the daemon can reach, for `doctor`.
    Sandbox,
}

/// The daemon's reason for not doing what was asked, in words for the user.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("no daemon answers at {path}: {cause}")]
    NoAnswer { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Refused(Refusal),
}

impl ControlError {
    pub fn is_permission_denied(&self) -> bool {
        matches!(self, Self::NoAnswer { cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied)
    }
}

pub fn ask<T: DeserializeOwned>(socket: &Path, request: Request) -> Result<T, ControlError> {
    open(socket, &request).map(|(reply, _)| reply)
}

/// Each event as a line of JSON, until the daemon stops.
pub fn events(socket: &Path) -> Result<impl Iterator<Item = String> + use<>, ControlError> {
    let ((), mut daemon) = open(socket, &Request::Events)?;
    daemon.get_ref().set_read_timeout(None).map_err(|cause| ControlError::NoAnswer { path: socket.into(), cause })?;
    Ok(std::iter::from_fn(move || {
        let mut line = String::new();
        daemon.read_line(&mut line).ok()?;
        // A daemon that is killed may leave half a line.
        line.strip_suffix('\n').map(Into::into)
    }))
}

/// Returns the reply, and the socket with whatever follows that.
fn open<T: DeserializeOwned>(socket: &Path, request: &Request) -> Result<(T, BufReader<UnixStream>), ControlError> {
    let exchange = || -> io::Result<(Result<T, Refusal>, _)> {
        let mut daemon = UnixStream::connect(socket)?;
        daemon.set_read_timeout(Some(if *request == Request::Reload { RELOAD_TIMEOUT } else { TIMEOUT }))?;
        daemon.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut daemon = BufReader::new(daemon);
        let mut reply = String::new();
        daemon.read_line(&mut reply)?;
        Ok((serde_json::from_str(&reply)?, daemon))
    };
    let (reply, daemon) = exchange().map_err(|cause| ControlError::NoAnswer { path: socket.into(), cause })?;
    Ok((reply.map_err(ControlError::Refused)?, daemon))
}

pub fn status(socket: &Path) -> Result<Status, ControlError> {
    ask(socket, Request::Status)
}
