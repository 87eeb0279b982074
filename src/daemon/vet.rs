//! The checks of a configuration that need GStreamer or other files, but no device.

use crate::config::{Config, ModelSource};
use crate::inference::by_backend::ModelsByBackend;
use crate::model::card::Mode;
use crate::text::did_you_mean;
use crate::video::{Output, Source, VideoError, plugins};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Quick enough to come before the first picture.
    Cards,
    /// Also reads each model's files, and compares their hashes.
    Weights,
}

/// The problem is worded for [`Config::blame`].
pub fn vet(config: &Config, depth: Depth) -> Result<(), String> {
    vet_picture(config)?;
    let source = Source::from(&config.capture);
    config.mode.modes().try_for_each(|mode| vet_model(config, mode, &source, depth))
}

/// All but the models, without which there is still a picture.
pub fn vet_picture(config: &Config) -> Result<(), String> {
    let source = Source::from(&config.capture);
    let key = if matches!(source, Source::Pipeline(_)) { " pipeline:" } else { "" };
    source.check().map_err(|error| format!("[capture]{key} {}", advise(&error)))?;
    let output = Output::Configured(config.display.clone());
    output.check().map_err(|error| format!("[display] pipeline: {}", advise(&error)))?;
    if let Source::File(file) = &source
        && !file.exists()
    {
        return Err(format!("[capture] file: {} does not exist", file.display()));
    }
    if let Some(sink) = &config.sound.pipeline {
        plugins::check(&format!("audioconvert ! {sink}"))
            .map_err(|error| format!("[sound] pipeline: {}", advise(&error)))?;
    }
    config.style().map(drop).map_err(|error| error.to_string())
}

fn vet_model(config: &Config, mode: Mode, source: &Source, depth: Depth) -> Result<(), String> {
    // In `auto` the daemon makes do with the other model.
    if vet_files(config, mode, depth)?.is_some() && config.mode.fixed().is_some() {
        config
            .models
            .open_for(mode, source.may_be_a_device())
            .map_err(|error| format!("mode = \"{mode}\", but {error}"))?;
    }
    Ok(())
}

/// The mode's models, unless it is switched off.
pub(super) fn vet_files(config: &Config, mode: Mode, depth: Depth) -> Result<Option<ModelsByBackend>, String> {
    if let Some(ModelSource::Card(path)) = config.models.named(mode)
        && !path.exists()
    {
        let advice = did_you_mean(&path.file_name().unwrap_or_default().to_string_lossy(), ModelSource::KEYWORDS);
        return Err(format!("[models] {mode}: {} does not exist{advice}", path.display()));
    }
    let problem = |error: anyhow::Error| match format!("{error:#}") {
        problem if problem.starts_with("[models]") => problem,
        problem => format!("[models] {mode}: {problem}"),
    };
    let Some(by_backend) = config.models.open(mode).map_err(problem)? else { return Ok(None) };
    if depth == Depth::Weights {
        for model in by_backend.possible(config.inference.backend) {
            for &precision in model.card.files.keys() {
                model.onnx(precision).map_err(|error| problem(error.into()))?;
            }
        }
    }
    Ok(Some(by_backend))
}

fn advise(error: &VideoError) -> String {
    let VideoError::Parse { cause, .. } = error else { return error.to_string() };
    let missing = plugins::missing_element(cause);
    let advice = missing.map(|name| did_you_mean(name, plugins::elements().iter().map(String::as_str)));
    format!("{cause}{}", advice.unwrap_or_default())
}
