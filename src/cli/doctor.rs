//! `endocart doctor`

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::ConfigArg;
use crate::doctor::{self, Verdict, bundle, first_run};
use crate::os::program;

const FIRST_RUN_FILE: &str = "endocart-first-run.txt";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Also write a support bundle to this new text file; it holds no patient data
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Try the capture device, monitor, heartbeat and engines, and write endocart-first-run.txt, or the --bundle file
    #[arg(long, conflicts_with = "json")]
    first_run: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        if self.first_run {
            let path = self.bundle.unwrap_or(FIRST_RUN_FILE.into());
            let failures = first_run::run(self.config.named(), &path)?;
            program::print(format!("Please send back {}, whatever the outcome.", path.display()))?;
            ensure!(failures == 0, "{failures} steps failed");
            return Ok(());
        }
        let checks = doctor::examine(self.config.named());
        if self.json {
            program::print(serde_json::to_string(&checks)?)?;
        } else {
            checks.iter().try_for_each(program::print)?;
        }
        if let Some(path) = &self.bundle {
            let text = bundle::compose(self.config.named());
            // Never over another file: this runs as root, next to the configuration.
            let written = std::fs::File::create_new(path)
                .and_then(|mut file| std::io::Write::write_all(&mut file, text.as_bytes()));
            written.with_context(|| format!("cannot write the bundle to {}; name a new file", path.display()))?;
            log::info!("the support bundle is {}", path.display());
        }
        let failures = checks.iter().filter(|check| check.verdict == Verdict::Failure).count();
        ensure!(failures == 0, "{failures} of {} checks failed; begin with the first", checks.len());
        Ok(())
    }
}
