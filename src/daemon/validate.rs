//! The checks of a configuration that need GStreamer or other files, but no device.

use crate::config::{Config, ModelSource, Models, OpenError, model_key};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::{cpu_runtime, select};
use crate::model::card::Mode;
use crate::os::withhold::Private;
use crate::text::{KeyError, did_you_mean};
use crate::video::{Output, Source, VideoError, plugins};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Quick enough to come before the first picture.
    Cards,
    /// Also reads each model's files, and compares their hashes.
    Weights,
    /// Also loads and self-tests each model that is named by its card, in this process. So it is not for the daemon.
    SelfTest,
}

pub fn all(config: &Config, depth: Depth) -> Result<(), KeyError> {
    picture(config)?;
    let from_device = Source::from(&config.capture).may_be_a_device();
    for mode in config.mode.modes() {
        model_files(&config.models, &config.inference, mode, depth)?;
    }
    if config.record.video {
        let advice = |_| KeyError::new("record.video", "needs GStreamer's x264enc; install gstreamer1.0-plugins-ugly");
        plugins::check("x264enc ! matroskamux").map_err(advice)?;
    }
    // In `auto` the daemon makes do with the other model.
    if let Some(mode) = config.mode.fixed()
        && let Err(error @ OpenError::Simulated(_)) = config.models.open_for(mode, from_device)
    {
        return Err(KeyError::new("mode", format!("= \"{mode}\", but {error}")));
    }
    Ok(())
}

/// All but the models, without which there is still a picture.
pub fn picture(config: &Config) -> Result<(), KeyError> {
    let source = Source::from(&config.capture);
    let key = if matches!(source, Source::Pipeline(_)) { "capture.pipeline" } else { "capture" };
    source.check().map_err(|error| pipeline_error(key, &error))?;
    let output = Output::Configured(config.display.clone());
    output.check().map_err(|error| pipeline_error("display.pipeline", &error))?;
    if let Source::File(file) = &source
        && !file.exists()
    {
        return Err(KeyError::because("capture.file", format!("{} does not exist", file.display())).private());
    }
    if let Some(sink) = &config.sound.pipeline {
        plugins::check(&format!("audioconvert ! {sink}")).map_err(|error| pipeline_error("sound.pipeline", &error))?;
    }
    config.markers.style(&config.labels).map(drop)
}

/// The mode's models, unless it is switched off.
pub fn model_files(
    named: &Models,
    inference: &select::Settings,
    mode: Mode,
    depth: Depth,
) -> Result<Option<ModelsByBackend>, KeyError> {
    let at_fault = |cause: &dyn std::fmt::Display| KeyError::because(model_key(mode), format!("{cause:#}"));
    let card = match named.named(mode) {
        Some(ModelSource::Card(path)) => Some(path),
        _ => None,
    };
    if let Some(path) = card.filter(|path| !path.exists()) {
        let advice = did_you_mean(&path.file_name().unwrap_or_default().to_string_lossy(), ModelSource::KEYWORDS);
        return Err(at_fault(&format!("{} does not exist{advice}", path.display())));
    }
    let Some(models) = named.open(mode).map_err(|error| at_fault(&error))? else { return Ok(None) };
    if depth >= Depth::Weights {
        for model in models.possible(inference.backend) {
            for &precision in model.card.files.keys() {
                model.onnx(precision).map_err(|error| at_fault(&error))?;
            }
        }
    }
    if depth >= Depth::SelfTest && card.is_some() {
        match cpu_runtime::load() {
            Ok(_) => select::check_model(&models, inference).map_err(|error| at_fault(&error))?,
            Err(error) => log::warn!("the {mode} model has not been tried, since {error}"),
        }
    }
    Ok(Some(models))
}

/// GStreamer's complaints quote the pipeline, so they are private.
fn pipeline_error(key: &str, error: &VideoError) -> KeyError {
    let VideoError::Parse { cause: Private(cause), .. } = error else { return KeyError::because(key, error).private() };
    let missing = plugins::missing_element(cause);
    let advice = missing.map(|name| did_you_mean(name, plugins::elements().iter().map(String::as_str)));
    KeyError::because(key, format!("{cause}{}", advice.unwrap_or_default())).private()
}
