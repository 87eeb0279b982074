//! Every text that the endoscopist sees, so that a hospital can translate it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::card::Mode;
use crate::pipeline::routing::Pause;

macro_rules! messages {
    ($($message:ident $key:ident $english:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Message { $($message,)* }

        impl Message {
            pub const ALL: &[Self] = &[$(Self::$message,)*];

            /// Its key in `[labels]`.
            pub fn key(self) -> &'static str {
                match self { $(Self::$message => stringify!($key),)* }
            }

            pub fn english(self) -> &'static str {
                match self { $(Self::$message => $english,)* }
            }
        }

        /// The `[labels]` table.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Labels {
            $(pub $key: String,)*
            /// By the names in the model's card.
            pub classes: BTreeMap<String, String>,
        }

        impl Default for Labels {
            fn default() -> Self {
                Self { $($key: $english.into(),)* classes: BTreeMap::new() }
            }
        }

        impl Labels {
            pub fn text(&self, message: Message) -> &str {
                match message { $(Message::$message => &self.$key,)* }
            }
        }
    };
}

messages! {
    AnalysisOn analysis_on "ANALYSIS ON",
    AnalysisStarting analysis_starting "ANALYSIS STARTING",
    AnalysisPaused analysis_paused "ANALYSIS PAUSED",
    AnalysisDegraded analysis_degraded "ANALYSIS DEGRADED",
    AnalysisOff analysis_off "ANALYSIS OFF",
    NotAnalysed not_analysed "NOT ANALYSED",

    LoadingModel loading_model "loading the model",
    BuildingEngine building_engine "building a TensorRT engine; this takes minutes",
    FirstResult first_result "waiting for the first result",
    NoPicture no_picture "no endoscope picture found",
    ColourBars colour_bars "colour bars",
    Noise noise "the picture is noise",
    RedOut red_out "lens against the wall",
    OutsideBody outside_body "outside the body",
    UltrasoundPicture ultrasound_picture "ultrasound picture, in colon mode",
    OpticalPicture optical_picture "optical picture, in EUS mode",
    ModelSlow model_slow "the model is slow; markers may be missing",
    NoModel no_model "no model is configured",
    ModelFailed model_failed "the model cannot be used; see the log",
    ModelStopped model_stopped "the model stopped and is being restarted",
    NoResults no_results "no results in time to be drawn",
    PassThrough pass_through "picture only, after repeated crashes; restart the service",
    InputDelayed input_delayed "the picture reaches the cart too late for markers",
    StatusStale status_stale "the status is not being updated",

    Colon colon "Colonoscopy",
    Eus eus "EUS",
    ResearchOnly research_only "research use only",
    Simulated simulated "trained on SIMULATED images",
    LayerNotNamed uncertain "layer not named",
    Attention attention "Attention",
    NoRoom no_room "no room for the attention map",
    NoAttention no_attention "this model has no attention map",

    Still still "STILL",
    MarkersOff markers_off "MARKERS OFF",
    SoundOff sound_off "sound off",
    VideoDelayed video_delayed "VIDEO DELAYED",
    LastGoodConfig last_good_config "CONFIGURATION ERROR",
    LastGoodConfigAdvice last_good_config_advice "running on the last good settings",
    Fault fault "FAULT",
    InternalFault internal_fault "an internal fault; see the log",
    PedalFailed pedal_failed "the pedal is not working",
    ChimeFailed chime_failed "the chime is not working",

    ShadowArm shadow_arm "NO MARKERS",
    ShadowArmAdvice shadow_arm_advice "study: findings are not shown",
    DetectArm detect_arm "study: classes are not shown",
    Withdrawal withdrawal "Withdrawal",
    SnapshotNoted snapshot_noted "snapshot noted",
    FalseAlarmNoted false_alarm_noted "false alarm noted",
    Recording recording "procedures are recorded",
    NotRecording not_recording "NOT RECORDING",
    DiskFull disk_full "the disk is full",
    DiskFailed disk_failed "the record cannot be written; see the log",
    DiskStalled disk_stalled "the disk does not answer",
    NoPictures no_pictures "this model allows no pictures to be stored",

    NoSignal no_signal "NO SIGNAL",
    NoSignalAdvice no_signal_advice "Check the cable from the video processor, or use the direct cable.",
    NoLockAdvice no_lock_advice "The signal is unstable. Check the cable from the video processor, or use the direct cable.",
    NoDeviceAdvice no_device_advice "The capture device is not connected. Plug it in, or use the direct cable.",
    CorruptedAdvice corrupted_advice "The pictures arrive damaged. Check the cables, or use the direct cable.",
    DeviceFaultAdvice device_fault_advice "The capture device gives no pictures. Replug it, or use the direct cable.",
    UnsupportedSignal unsupported_signal "UNSUPPORTED SIGNAL",
    UnsupportedSignalAdvice unsupported_signal_advice "Change the video processor's output format, or use the direct cable.",
}

impl From<Pause> for Message {
    fn from(pause: Pause) -> Self {
        match pause {
            Pause::NoPicture => Self::NoPicture,
            Pause::ColourBars => Self::ColourBars,
            Pause::Noise => Self::Noise,
            Pause::RedOut => Self::RedOut,
            Pause::OtherModality(Mode::Eus) => Self::UltrasoundPicture,
            Pause::OtherModality(Mode::Colon) => Self::OpticalPicture,
            Pause::NoModel(_) => Self::NoModel,
            Pause::OutsideBody => Self::OutsideBody,
        }
    }
}

impl Labels {
    /// What to show for a class of the card. Its key may be in any letter case.
    pub fn class<'a>(&'a self, name: &'a str) -> &'a str {
        self.classes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(name, |(_, text)| text)
    }
}
