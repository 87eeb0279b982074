//! `endocart procedures`

use std::path::PathBuf;

use anyhow::ensure;
use walkdir::WalkDir;

use crate::os::program;
use crate::record::{self, RECORD_FILE, tables};

#[derive(clap::Args)]
pub struct Args {
    /// Folders that hold procedures, at any depth
    #[arg(required = true, value_name = "FOLDER")]
    folders: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let entries = self.folders.iter().flat_map(|folder| WalkDir::new(folder).sort_by_file_name());
        let files = entries.filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_name() == RECORD_FILE));
        let mut failures = 0;
        let records = files.filter_map(|file| {
            let record = file.map_err(anyhow::Error::from).and_then(|file| record::read(file.path()));
            let report = |error: &anyhow::Error| {
                log::error!("{error:#}");
                failures += 1;
            };
            record.inspect_err(report).ok()
        });
        let table = tables::procedures(records)?;
        if !table.is_empty() {
            program::print(str::from_utf8(&table)?.trim_end())?;
        }
        ensure!(failures == 0, "{failures} records or folders could not be read, and are missing from the table");
        ensure!(!table.is_empty(), "there is no {RECORD_FILE} in these folders");
        Ok(())
    }
}
