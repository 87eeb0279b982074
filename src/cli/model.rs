//! `endocart model`

use std::path::PathBuf;

use anyhow::Context;

use crate::import::{Imported, Notes, Options};
use crate::os::{new_file, program};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a model and its card from somebody else's ONNX segmenter or YOLO detector
    Import {
        #[arg(value_name = "FILE.onnx")]
        file: PathBuf,
        /// The folder to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Replace a model that is in that folder
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Import { file, out, force, options } = self;
        new_file::refuse_to_replace(&Imported::card_path(options.mode, &out), force)?;
        super::analyze::refuse_to_overwrite(&file, &out.join(Imported::file_name(options.mode)))?;
        let mut notes = Notes::default();
        let card = Imported::new(&file, &options, &mut notes).and_then(|imported| imported.write(&out, force));
        // What was assumed may be the reason for a failure.
        notes.0.iter().try_for_each(program::print)?;
        let card = card.with_context(|| format!("cannot import {}", file.display()))?;
        program::print(format!("wrote    {}", card.display()))
    }
}
