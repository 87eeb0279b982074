//! `endocart status`

use super::ConfigArg;
use crate::daemon::controls::client;
use crate::os::program;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let status = client::status(&self.config.socket()?)?;
        program::print(if self.json { serde_json::to_string(&status)? } else { status.to_string() })
    }
}
