//! `endocart doctor`'s examination of a cart. It changes nothing, and leaves a running daemon undisturbed.

pub mod bundle;
pub mod first_run;
pub mod inventory;
mod models;
pub mod platform;
mod redact;
pub mod sandbox;
mod service;
mod video;

use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Serialize;

use crate::config::Config;
use crate::daemon::controls::client::{self, Request};
use crate::daemon::service::sandbox::{SandboxView, nodes};
use crate::daemon::validate::{self, Depth};
use crate::os::machine::Machine;

const CONFIGURATION: Topic = Topic("configuration");
const CORRECT_THE_FILE: &str = "correct the file until `endocart check` passes, then: sudo systemctl restart endocart";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// The cart works, but not as well as it should.
    Warning,
    Failure,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub topic: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    /// There for every verdict but `Ok`.
    pub remedy: Option<String>,
}

/// What is being examined. It makes the checks, so that none is a complaint without a remedy.
#[derive(Clone, Copy)]
struct Topic(&'static str);

impl Topic {
    fn ok(self, detail: impl fmt::Display) -> Check {
        Check { topic: self.0, verdict: Verdict::Ok, detail: format!("{detail:#}"), remedy: None }
    }

    fn warning(self, detail: impl fmt::Display, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Warning, remedy: Some(remedy.into()), ..self.ok(detail) }
    }

    fn failure(self, detail: impl fmt::Display, remedy: impl Into<String>) -> Check {
        Check { verdict: Verdict::Failure, ..self.warning(detail, remedy) }
    }
}

pub fn examine(named: Option<&Path>) -> Vec<Check> {
    let machine = Machine::this();
    let default_socket = Config::default().control.socket;
    let socket = Config::socket(named).unwrap_or(default_socket.clone());
    let status = client::status(&socket);

    let mut checks = platform::examine(&machine);
    match Config::load(named) {
        Ok(config) => {
            checks.push(configuration(named, &config));
            checks.extend(video::examine(&machine, &config, status.is_ok()));
            checks.extend(models::examine(&machine, &config));
        }
        // Examining the defaults in its place would find faults in devices that this cart does not use.
        Err(error) => {
            let remedy = format!("{CORRECT_THE_FILE}; its devices and models are examined once it can be read");
            checks.push(CONFIGURATION.failure(error, remedy));
        }
    }
    checks.extend(service::examine(&status, socket == default_socket));
    if status.is_ok() {
        match client::ask::<SandboxView>(&socket, Request::Sandbox) {
            Ok(view) => checks.extend(sandbox::examine(&machine, &view, &nodes())),
            Err(error) => checks.push(Topic("sandbox").warning(error, service::RESTART)),
        }
    }
    checks
}

fn configuration(named: Option<&Path>, config: &Config) -> Check {
    match (validate::all(config, Depth::SelfTest), Config::file(named)) {
        (Err(error), _) => CONFIGURATION.failure(Config::locate(named, error), CORRECT_THE_FILE),
        (Ok(()), Some(file)) => CONFIGURATION.ok(format!("{} is valid", file.display())),
        (Ok(()), None) => CONFIGURATION.ok("there is no file, so the defaults apply"),
    }
}

/// What a program prints, whatever its exit status. `None` if it is missing or silent.
fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "WARN",
            Verdict::Failure => "FAIL",
        };
        let margin = format!("\n{:21}", "");
        write!(f, "{verdict:<6}{:<15}{}", self.topic, self.detail.replace('\n', &margin))?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "{margin}remedy: {remedy}"))
    }
}
