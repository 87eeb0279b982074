//! `endocart ctl`

use super::ConfigArg;
use crate::daemon::controls::client::{self, Request};
use crate::daemon::switches::{Switch, Switches};
use crate::os::program;
use crate::procedure::{Command, Mark, StudyId};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Switch(Switch),
    /// Apply the configuration file as it now stands
    Reload,
    /// Start or end a procedure by hand
    #[command(subcommand)]
    Procedure(Procedure),
    #[command(flatten)]
    Mark(Mark),
}

#[derive(clap::Subcommand)]
enum Procedure {
    /// Start one, or take over the one that the scope has just started
    Start {
        /// The study's id for it
        #[arg(value_name = "ID", allow_hyphen_values = true)]
        study_id: Option<StudyId>,
    },
    /// End the running one
    End,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let socket = self.config.socket()?;
        let request = match self.action {
            Action::Switch(switch) => {
                return program::print(client::ask::<Switches>(&socket, Request::Switch(switch))?);
            }
            Action::Reload => Request::Reload,
            Action::Procedure(Procedure::Start { study_id }) => Request::Procedure(Command::Start(study_id)),
            Action::Procedure(Procedure::End) => Request::Procedure(Command::End),
            Action::Mark(mark) => Request::Procedure(Command::Mark(mark)),
        };
        program::print(client::ask::<String>(&socket, request)?)
    }
}
