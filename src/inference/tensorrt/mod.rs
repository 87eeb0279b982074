//! The GPU back end. `docs/jetson.md` says which parts of it have been executed.

mod engine;
pub mod gpu;
pub mod library;
pub mod plans;
pub mod runner;
mod session;
mod shim;
mod source;

use self::engine::GpuEngine;
use self::gpu::Gpu;
use self::library::Library;
use self::plans::Plans;
use self::session::Session;
pub use self::source::PlanSource;
use super::cache::{Cache, Key};
use super::model::Model;
use super::select::{LoadStage, Loader};
use crate::inference::engine::Engine;
use crate::model::card::Precision;

/// A GPU, and a TensorRT that this build can drive.
pub struct TensorRt {
    gpu: Gpu,
    pub plans: Plans,
}

impl TensorRt {
    pub fn open(cache: Cache) -> anyhow::Result<Self> {
        // The GPU comes first: without one, advice on installing TensorRT would mislead.
        let gpu = Gpu::open()?;
        let plans = Plans::new(Library::get()?, gpu.describe()?, cache);
        Ok(Self { gpu, plans })
    }

    fn cached_session(&self, key: &Key) -> Option<Session> {
        let opened = Session::open(self.plans.library, &self.gpu, &self.plans.cached(key)?);
        opened.inspect_err(|error| log::warn!("the cache holds {key}, but {error}")).ok()
    }
}

impl Loader for TensorRt {
    fn load(
        &self,
        model: &Model,
        precision: Precision,
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Box<dyn Engine>> {
        let PlanSource { onnx, key } = PlanSource::of(model, precision)?;
        let session = match self.cached_session(&key) {
            Some(session) => session,
            None => {
                stage(LoadStage::Building);
                self.gpu.make_current()?;
                let fresh = self.plans.build(&key, &onnx)?;
                if let Err(error) = fresh.kept {
                    log::warn!("the plan will be built again at every start: {error}");
                }
                stage(LoadStage::Loading);
                Session::open(self.plans.library, &self.gpu, &fresh.plan)?
            }
        };
        Ok(Box::new(GpuEngine::new(&model.card, &self.gpu, session)?))
    }
}
