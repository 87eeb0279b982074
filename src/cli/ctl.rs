//! `endocart ctl`

use super::ConfigArg;
use crate::daemon::controls::client::{self, Request};
use crate::daemon::switches::{Switch, Switches};
use crate::os::program;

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
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let socket = self.config.socket()?;
        match self.action {
            Action::Switch(switch) => program::print(client::ask::<Switches>(&socket, Request::Switch(switch))?),
            Action::Reload => program::print(client::ask::<String>(&socket, Request::Reload)?),
        }
    }
}
