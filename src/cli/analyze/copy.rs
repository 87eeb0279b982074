//! Writes the marked copy of one input, for `analyze --render`.

use std::io::Cursor;
use std::path::PathBuf;

use super::destination::{Destinations, still_format};
use super::render::Renderer;
use crate::cli::offline::Analysed;
use crate::files::{Encoder, Entry, MediaFile, Playback};
use crate::os::new_file::NewFile;
use crate::overlay::Style;

pub struct MarkedCopy<'a> {
    destinations: &'a mut Destinations,
    style: &'a Style,
    path: PathBuf,
    /// `None` for a still.
    playback: Option<Playback>,
    has_pages: bool,
    renderer: Renderer,
    encoder: Option<Encoder>,
}

impl<'a> MarkedCopy<'a> {
    pub fn new(
        destinations: &'a mut Destinations,
        style: &'a Style,
        entry: &Entry,
        media: &MediaFile,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            path: destinations.of_file(entry, media)?,
            destinations,
            style,
            playback: media.playback().cloned(),
            has_pages: !media.is_single(),
            renderer: Renderer::default(),
            encoder: None,
        })
    }

    pub fn add(&mut self, analysed: Analysed) -> anyhow::Result<()> {
        let Analysed { mut picture, outcome, analyser, free_space, .. } = analysed;
        self.renderer.draw(self.style, &outcome, analyser, free_space, &mut picture.pixels.view_mut());
        let may_replace = self.destinations.may_replace;
        if let Some(playback) = &self.playback {
            let mut encoder = match self.encoder.take() {
                Some(encoder) => encoder,
                None => Encoder::start(&self.path, may_replace, playback, &picture)?,
            };
            encoder.write(&picture)?;
            self.encoder = Some(encoder);
            return Ok(());
        }
        let path =
            if self.has_pages { self.destinations.of_page(&self.path, picture.number)? } else { self.path.clone() };
        let format = still_format(&path).expect("its ending was checked");
        let mut file = Cursor::new(Vec::new());
        picture.pixels.into_rgb().write_to(&mut file, format)?;
        Ok(NewFile::write(&path, file.get_ref(), may_replace)?)
    }

    pub fn finish(self) -> anyhow::Result<()> {
        Ok(self.encoder.map_or(Ok(()), Encoder::finish)?)
    }
}
