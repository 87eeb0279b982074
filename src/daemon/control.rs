//! The control socket. A client sends one line of JSON and gets one back.

use std::fs::Permissions;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sandbox::View;
use super::shared::Shared;
use super::status::Status;
use super::switches::Switch;

const TIMEOUT: Duration = Duration::from_secs(2);
/// A reload reads and hashes the models, which may lie on a slow card.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Status,
    Switch(Switch),
    Reload,
    /// What the daemon can reach, for `doctor`.
    Sandbox,
}

/// Removes the socket's file when dropped.
pub(super) struct Socket(PathBuf);

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub(super) fn serve(shared: &Arc<Shared>) -> anyhow::Result<Socket> {
    let path = &shared.config.control.socket;
    ensure!(UnixStream::connect(path).is_err(), "another daemon listens at {}", path.display());
    let listen = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        if path.symlink_metadata().is_ok_and(|left| left.file_type().is_socket()) {
            std::fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, Permissions::from_mode(0o660)).map(|()| listener)
    };
    let listener = listen().with_context(|| format!("cannot listen at {}", path.display()))?;
    let shared = shared.clone();
    std::thread::Builder::new().name("control".into()).spawn(move || {
        for client in listener.incoming().flatten() {
            if let Err(error) = answer(&shared, client) {
                log::debug!("a control client was not served: {error}");
            }
        }
    })?;
    Ok(Socket(path.clone()))
}

fn answer(shared: &Arc<Shared>, client: UnixStream) -> anyhow::Result<()> {
    // Shorter than a client waits, so that a silent one does not fail the next.
    client.set_read_timeout(Some(TIMEOUT / 4))?;
    let mut request = String::new();
    BufReader::new((&client).take(256)).read_line(&mut request)?;
    let reply = match serde_json::from_str(&request)? {
        Request::Status => Ok(serde_json::to_value(shared.status())?),
        Request::Switch(switch) => Ok(serde_json::to_value(shared.switch(switch))?),
        Request::Sandbox => Ok(serde_json::to_value(View::of_this_process(&shared.settings().config))?),
        Request::Reload => {
            // Aside, so that the status can still be had while the models are read.
            let shared = shared.clone();
            let reload = move || send(client, super::settings::reload(&shared).map(Into::into));
            return Ok(std::thread::Builder::new().name("reload".into()).spawn(reload).map(drop)?);
        }
    };
    send(client, reply)
}

fn send(mut client: UnixStream, reply: anyhow::Result<serde_json::Value>) -> anyhow::Result<()> {
    Ok(writeln!(client, "{}", serde_json::to_string(&reply.map_err(|error| format!("{error:#}")))?)?)
}

/// Asks the daemon that listens at `path`.
pub fn ask<T: DeserializeOwned>(path: &Path, request: Request) -> anyhow::Result<T> {
    let exchange = || {
        let mut daemon = UnixStream::connect(path)?;
        daemon.set_read_timeout(Some(if request == Request::Reload { RELOAD_TIMEOUT } else { TIMEOUT }))?;
        writeln!(daemon, "{}", serde_json::to_string(&request)?)?;
        anyhow::Ok(serde_json::from_reader(BufReader::new(daemon))?)
    };
    let reply: Result<T, String> = exchange().with_context(|| format!("no daemon answers at {}", path.display()))?;
    reply.map_err(|refusal| anyhow!(refusal))
}

pub fn status(path: &Path) -> anyhow::Result<Status> {
    ask(path, Request::Status)
}
