//! `endocart events`

use std::io::{self, Write};

use anyhow::bail;

use super::ConfigArg;
use crate::daemon::controls::client;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        for line in client::events(&self.config.socket()?)? {
            match writeln!(io::stdout(), "{line}") {
                // Whoever reads our output, such as `head`, has had enough.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
        }
        bail!("the daemon has stopped")
    }
}
