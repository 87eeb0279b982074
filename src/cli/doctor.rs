//! `endocart doctor`

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::ConfigArg;
use crate::doctor::{self, Verdict, bundle};
use crate::os::program;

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
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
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
