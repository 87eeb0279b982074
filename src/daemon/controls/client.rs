//! Asks the daemon through its control socket. A client sends one line of JSON and gets one back.

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::daemon::status::Status;
use crate::daemon::switches::Switch;

const TIMEOUT: Duration = Duration::from_secs(2);
/// A reload reads, hashes and tries the models.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Status,
    Switch(Switch),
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
    let exchange = || -> io::Result<Result<T, Refusal>> {
        let mut daemon = UnixStream::connect(socket)?;
        daemon.set_read_timeout(Some(if request == Request::Reload { RELOAD_TIMEOUT } else { TIMEOUT }))?;
        daemon.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
        Ok(serde_json::from_reader(BufReader::new(daemon))?)
    };
    let reply = exchange().map_err(|cause| ControlError::NoAnswer { path: socket.into(), cause })?;
    reply.map_err(ControlError::Refused)
}

pub fn status(socket: &Path) -> Result<Status, ControlError> {
    ask(socket, Request::Status)
}
