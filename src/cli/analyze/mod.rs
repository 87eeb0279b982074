//! `endocart analyze`

mod coco;
mod copy;
mod destination;
mod line;
mod render;
mod report;

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use self::coco::Coco;
use self::copy::MarkedCopy;
use self::destination::Destinations;
pub(super) use self::destination::refuse_to_overwrite;
use self::line::Line;
use self::report::{Report, Reports};
use super::ConfigArg;
use super::offline::{Offline, for_each_file};
use crate::config::ModeSetting;
use crate::files::Listing;

#[derive(clap::Args)]
pub struct Args {
    /// Images, videos, DICOM files, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// In place of the configuration's mode
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<ModeSetting>,
    #[command(flatten)]
    config: ConfigArg,
    /// Also write marked copies: into this folder or, for one input, to this image or video file
    #[arg(long, value_name = "OUT")]
    render: Option<PathBuf>,
    /// Also write the findings to this JSON file in the COCO format, as draft labels
    #[arg(long, value_name = "FILE")]
    coco: Option<PathBuf>,
    /// Also write a folder for each procedure in the videos, as the daemon would
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Replace marked copies and COCO files that exist. An input or a record is never replaced
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load()?;
        config.mode = self.mode.unwrap_or(config.mode);
        // Our own earlier output bears markers, which no model may see.
        let listing = Listing::of(&self.paths, self.render.as_deref());
        let mut destinations =
            self.render.as_ref().map(|out| Destinations::new(out, &listing, self.force)).transpose()?;
        let mut coco = self.create_coco()?;
        let mut reports = self.report.as_ref().map(|folder| Reports::new(folder, &config)).transpose()?;
        let mut offline = Offline::load(&config)?;
        let style = config.markers.style(&config.labels)?;

        let writes_files = self.render.is_some() || self.coco.is_some() || self.report.is_some();
        let start = Instant::now();
        let mut frames = 0_u64;
        let analysed = for_each_file(listing, |entry, media, bar| {
            let mut report = reports.as_mut().map_or(Ok(None), |reports| reports.begin(entry, &media))?;
            let new_copy = |destinations| MarkedCopy::new(destinations, &style, entry, &media);
            let mut copy = destinations.as_mut().map(new_copy).transpose()?;
            let is_single = media.is_single();
            let analysed = offline.analyse(media, |analysed| {
                let line = serde_json::to_string(&Line::new(&entry.path, &analysed))?;
                match bar.suspend(|| writeln!(std::io::stdout(), "{line}")) {
                    // A reader such as `head` has had enough, but the files must be whole.
                    Err(error) if writes_files && error.kind() == std::io::ErrorKind::BrokenPipe => {}
                    written => written?,
                }
                bar.set_message(format!("(frame {})", analysed.picture.number));
                frames += 1;
                if let Some(coco) = &mut coco {
                    coco.add(if self.paths.len() == 1 { &entry.name } else { &entry.path }, is_single, &analysed)?;
                }
                if let Some(report) = &mut report {
                    report.add(&analysed)?;
                }
                copy.as_mut().map_or(Ok(()), |copy| copy.add(analysed))
            });
            // Even after a fault, so that what was rendered can be played.
            let finished = copy.map_or(Ok(()), MarkedCopy::finish);
            let reported = bar.suspend(|| report.map_or(Ok(()), Report::finish));
            analysed.and(finished).and(reported)
        });
        log::info!("analysed {frames} frames in {:.1} s", start.elapsed().as_secs_f32());
        reports.iter().for_each(Reports::announce);
        if let Some(coco) = coco.filter(|_| frames > 0) {
            coco.finish()?;
        }
        analysed
    }

    fn create_coco(&self) -> anyhow::Result<Option<Coco>> {
        let Some(path) = &self.coco else { return Ok(None) };
        // With this ending it cannot take the place of a recording, even with `--force`.
        let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        anyhow::ensure!(is_json, "--coco {}: the name must end in .json", path.display());
        Ok(Some(Coco::create(path, self.force)?))
    }
}
