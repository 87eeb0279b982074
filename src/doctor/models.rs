//! What runs the models: the CPU runtime, CUDA, TensorRT and its plans.

use super::{Check, Topic};
use crate::config::Config;
use crate::inference::cache::Cache;
use crate::inference::cpu_runtime;
use crate::inference::model::Model;
use crate::inference::select::{self, Backend};
use crate::inference::tensorrt::gpu::{Gpu, GpuError};
use crate::inference::tensorrt::library::{Library, LibraryError};
use crate::inference::tensorrt::{PlanSource, TensorRt};
use crate::os::machine::Machine;

pub fn examine(machine: &Machine, config: &Config) -> Vec<Check> {
    let backend = config.inference.backend;
    let needs_gpu = backend == Backend::TensorRt || (backend == Backend::Auto && machine.is_jetson());
    let mut checks = if backend == Backend::Cpu { Vec::new() } else { gpu(config, needs_gpu) };
    if backend != Backend::TensorRt {
        checks.push(match cpu_runtime::load() {
            Ok(file) => Topic("CPU runtime").ok(file.canonicalize().unwrap_or(file).display()),
            Err(error) => Topic("CPU runtime").failure(error, "do as it says, or install the package, which holds it"),
        });
    }
    checks
}

fn gpu(config: &Config, is_needed: bool) -> Vec<Check> {
    const CUDA: Topic = Topic("CUDA");
    const TENSORRT: Topic = Topic("TensorRT");
    let cuda = match Gpu::open().and_then(|gpu| Ok(format!("{} on {}", gpu.cuda_version()?, gpu.describe()?))) {
        Ok(description) => CUDA.ok(description),
        Err(error) if !is_needed => return vec![CUDA.ok(format!("models run on the CPU, since {error}"))],
        Err(error @ GpuError::NoDriver) => return vec![CUDA.failure(error, "sudo apt install nvidia-jetpack")],
        Err(error) => return vec![CUDA.failure(error, "run this with sudo; if it still fails, reboot")],
    };
    let library = match Library::get() {
        Ok(library) => library,
        Err(error) => {
            let remedy = match error {
                LibraryError::Load(_) => "sudo apt install nvidia-jetpack",
                _ => {
                    "on this machine, with nvidia-jetpack installed, run `make deb` and `sudo apt install --reinstall` that package"
                }
            };
            return vec![
                cuda,
                if is_needed { TENSORRT.failure(error, remedy) } else { TENSORRT.warning(error, remedy) },
            ];
        }
    };
    let mut checks = vec![cuda, TENSORRT.ok(library.version)];
    // A model that does not open has been reported with the configuration.
    if let (Ok(tensorrt), Ok(models)) =
        (TensorRt::open(Cache::new(&config.inference.cache)), config.open_models(Backend::TensorRt))
    {
        checks.extend(models.iter().filter_map(|model| plan(&tensorrt, model, config)));
    }
    checks
}

fn plan(tensorrt: &TensorRt, model: &Model, config: &Config) -> Option<Check> {
    const TOPIC: Topic = Topic("engine");
    const BUILD: &str = "let the daemon build it, which takes minutes with no markers, or: sudo endocart engine build";
    let precision = *select::precisions(model, Backend::TensorRt, config.inference.precision).first()?;
    let key = PlanSource::of(model, precision).ok()?.key;
    Some(match Cache::new(&config.inference.cache).read(&key, &tensorrt.plans.platform) {
        Ok(Some(_)) => TOPIC.ok(format!("{key} is cached")),
        Ok(None) => TOPIC.warning(format!("{key} is not in {}", config.inference.cache.display()), BUILD),
        Err(error) => TOPIC.warning(error, BUILD),
    })
}
