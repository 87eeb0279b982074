//! `analyze --report`: a folder for each procedure in a video, by the same code as in the daemon.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};

use crate::cli::offline::Analysed;
use crate::config::{self, Config};
use crate::files::{Entry, MediaFile, display_name};
use crate::overlay::Message;
use crate::pipeline::routing::Pause;
use crate::procedure::gate::{self, Cleared, Sampler};
use crate::procedure::record::{Coverage, ModelIdentity, Record};
use crate::procedure::{Conditions, Origin, Output, ProcedureTracker};
use crate::record::{self, Album, Archive, AreaPicture};
use crate::time::Timestamp;

/// The reports of one run.
pub struct Reports {
    folder: PathBuf,
    settings: config::Record,
    /// Those that hold throughout.
    conditions: Conditions,
    /// Of the videos so far. Two in different folders may have one name.
    names: BTreeSet<String>,
    stills: usize,
}

/// The procedures of one video.
pub struct Report<'a> {
    reports: &'a Reports,
    source: String,
    tracker: ProcedureTracker,
    sampler: Sampler,
    /// The pictures that the gate has not judged yet.
    recent: VecDeque<(Timestamp, AreaPicture)>,
    album: Album,
    archive: Archive,
    is_model_blind: bool,
    folders: BTreeSet<PathBuf>,
}

impl Reports {
    pub fn new(folder: &Path, config: &Config) -> anyhow::Result<Self> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let (_, live) = config.clone().split();
        let conditions = Conditions { arm: live.study.arm, ..Conditions::default() };
        Ok(Self {
            folder: folder.into(),
            conditions: conditions.with_settings(&live.pipeline(live.mode)),
            settings: config::Record { folder: Some(folder.into()), ..live.record },
            names: BTreeSet::new(),
            stills: 0,
        })
    }

    /// `None` for a still.
    pub fn begin(&mut self, entry: &Entry, media: &MediaFile) -> anyhow::Result<Option<Report<'_>>> {
        if media.playback().is_none() {
            self.stills += 1;
            return Ok(None);
        }
        let stem = record::escape(&display_name(&entry.name.with_extension("")));
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|count| format!("{stem}-{count}")));
        let name = names.find(|name| self.names.insert(name.clone())).expect("there is no last number");
        let first = self.folder.join(Origin::id_in_file(&name, 1));
        ensure!(!first.exists(), "{} exists, and a record is never replaced; name another folder", first.display());
        Ok(Some(Report {
            source: display_name(&entry.path),
            tracker: ProcedureTracker::new(Origin::File { path: display_name(&entry.path), name }),
            sampler: Sampler::default(),
            recent: VecDeque::new(),
            album: Album::default(),
            archive: Archive::new(&self.folder),
            is_model_blind: false,
            folders: BTreeSet::new(),
            reports: self,
        }))
    }

    pub fn announce(&self) {
        if self.stills > 0 {
            log::warn!("{} stills are in no report, since only a video holds a procedure", self.stills);
        }
    }
}

impl Report<'_> {
    pub fn add(&mut self, analysed: &Analysed) -> anyhow::Result<()> {
        let Analysed { picture, outcome, .. } = analysed;
        let pause = outcome.target.err();
        let conditions = Conditions {
            presence: analysed.presence,
            coverage: match pause {
                None => Coverage::Active,
                Some(Pause::OutsideBody) => Coverage::Outside,
                Some(Pause::NoModel(_)) => Coverage::Off,
                Some(_) => Coverage::Paused,
            },
            reason: pause.map(|pause| Message::from(pause).english()),
            model: analysed.analyser.map(|analyser| ModelIdentity::new(&analyser.card, &analyser.choice)),
            ..self.reports.conditions.clone()
        };
        self.tracker.on_conditions(picture.time, conditions);
        if let (Some(card), Some(texture)) = (analysed.seen_by, &outcome.texture) {
            self.is_model_blind |= gate::inside(card, &outcome.reading).is_none();
            if self.reports.settings.stores_pixels() && self.sampler.takes(picture.time, card, &outcome.reading) {
                self.recent.push_back((picture.time, AreaPicture::cut_from(&picture.pixels.view(), texture.area)));
            }
            self.tracker.on_result(picture.time, card, &outcome.reading, texture, outcome.survey.into());
        }
        self.store()?;
        self.recent.retain(|&(time, _)| picture.time.since(time) <= gate::MARGIN);
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.tracker.finish();
        self.store()?;
        if self.folders.is_empty() {
            log::warn!("{} holds no procedure: the scope is never in the body for a second", self.source);
        }
        self.folders.iter().for_each(|folder| log::info!("wrote {}", folder.display()));
        let lacks_pixels = self.is_model_blind && self.reports.settings.stores_pixels();
        ensure!(!lacks_pixels, "no pictures or video were stored, since the model cannot tell a room from the body");
        Ok(())
    }

    fn store(&mut self) -> anyhow::Result<()> {
        for output in self.tracker.take_output() {
            match output {
                Output::Event(_) => {}
                Output::Frame(frame) => self.store_frame(frame),
                Output::Record(record) => self.store_record(&record)?,
            }
        }
        self.archive.check_video().with_context(|| self.cannot_write())
    }

    fn store_frame(&mut self, frame: Cleared) {
        let config::Record { pictures, video, .. } = self.reports.settings;
        let Some(frame) = frame.limited_to(pictures, video) else { return };
        let index = self.recent.iter().position(|&(time, _)| time == frame.time);
        let Some((_, picture)) = index.and_then(|index| self.recent.remove(index)) else { return };
        let picture = Arc::new(picture.within(frame.area));
        self.album.offer(&frame, &picture);
        if frame.is_for_video {
            self.archive.add_to_video(&frame, &picture);
        }
    }

    fn store_record(&mut self, record: &Record) -> anyhow::Result<()> {
        let folder =
            self.archive.save(record, &self.album.take_new(&record.id)).with_context(|| self.cannot_write())?;
        self.folders.insert(folder);
        Ok(())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.reports.folder.display())
    }
}
