//! `endocart doctor`'s examination of a cart. It changes nothing, and leaves a running daemon undisturbed.

pub mod bundle;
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
use crate::daemon::control::{self, Request};
use crate::daemon::sandbox::{View, nodes};
use crate::daemon::vet::{Depth, vet};
use crate::os::machine::Machine;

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

/// What is being examined. It makes the findings, so that none is a complaint without a remedy.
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
    let (verdict, config) = configuration(named);
    let socket = Config::socket(named).unwrap_or(config.control.socket.clone());
    let status = control::status(&socket);
    let view = status.as_ref().ok().map(|_| control::ask::<View>(&socket, Request::Sandbox));

    let mut checks = platform::examine(&machine);
    checks.push(verdict);
    checks.extend(video::examine(&machine, &config, status.is_ok()));
    checks.extend(models::examine(&machine, &config));
    checks.extend(service::examine(&status, socket == Config::default().control.socket));
    match view {
        Some(Ok(view)) => checks.extend(sandbox::examine(&machine, &view, &nodes())),
        Some(Err(error)) => checks.push(Topic("sandbox").warning(error, service::RESTART)),
        None => {}
    }
    checks
}

/// If the file cannot be read, the rest is examined with the defaults.
fn configuration(named: Option<&Path>) -> (Check, Config) {
    const TOPIC: Topic = Topic("configuration");
    const MEND: &str = "correct the file until `endocart check` passes, then: sudo systemctl restart endocart";
    let config = match Config::load(named) {
        Ok(config) => config,
        Err(error) => return (TOPIC.failure(error, MEND), Config::default()),
    };
    let check = match (vet(&config, Depth::Weights), Config::file(named)) {
        (Err(problem), _) => TOPIC.failure(Config::blame(named, problem), MEND),
        (Ok(()), Some(file)) => TOPIC.ok(format!("{} is valid", file.display())),
        (Ok(()), None) => TOPIC.ok("there is no file, so the defaults apply"),
    };
    (check, config)
}

/// What a program prints, whatever its exit status. `None` if it is missing or silent.
fn ask(program: &str, arguments: &[&str]) -> Option<String> {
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
