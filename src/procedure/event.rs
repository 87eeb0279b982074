//! What `endocart events` streams. A record's time line holds some of the same happenings.

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

use super::record::{Coverage, Ending, Lesion};
use super::{Arm, StudyId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Happening {
    ProcedureStarted,
    /// A procedure that started by itself has been taken over by `ctl procedure start`.
    ProcedureNamed,
    ProcedureEnded {
        ending: Ending,
        duration_s: f64,
        withdrawal_s: Option<f64>,
        lesions: usize,
    },
    LesionFound {
        lesion: Lesion,
    },
    /// Its label has changed, or its marker has gone.
    LesionUpdated {
        lesion: Lesion,
    },
    Caecum,
    Snapshot {
        number: u32,
    },
    FalseAlarm {
        number: u32,
    },
    Analysis {
        state: Coverage,
        reason: Option<String>,
    },
    /// A model is given pictures for the first time in this procedure.
    Model {
        name: String,
    },
    Switch {
        name: String,
        value: String,
    },
    Fault {
        name: String,
    },
    FaultCleared {
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    #[serde(flatten)]
    pub what: Happening,
    pub time: Option<DateTime<FixedOffset>>,
    pub arm: Arm,
    /// This and the next two are `None` between procedures.
    pub procedure: Option<String>,
    pub study_id: Option<StudyId>,
    pub time_s: Option<f64>,
}
