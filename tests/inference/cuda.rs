//! The buffers and the graph, with copies on the GPU as the work. They need a GPU, but no TensorRT.

use anyhow::bail;
use cudarc::driver::{CudaStream, result};
use endocart::inference::tensorrt::gpu::Gpu;
use endocart::inference::tensorrt::runner::Runner;

use crate::kit::or_skip;
use crate::turn;

const INPUT: usize = 3 * 256 * 256;
const HEAD: usize = 3;

/// A runner, and work that copies the input's head to its first output and the rest to its second.
fn splitter() -> Option<(Runner, impl Fn(&CudaStream) -> anyhow::Result<()>)> {
    let runner = Runner::new(&or_skip(Gpu::open())?, INPUT, &[HEAD, INPUT - HEAD]).unwrap();
    let [input, head, rest] = runner.addresses().collect::<Vec<_>>().try_into().unwrap();
    let split = move |stream: &CudaStream| {
        // SAFETY: each range lies within a buffer of the runner, which is the only one to call this.
        unsafe {
            result::memcpy_dtod_async(head, input, HEAD * 4, stream.cu_stream())?;
            result::memcpy_dtod_async(rest, input + HEAD as u64 * 4, (INPUT - HEAD) * 4, stream.cu_stream())?;
        }
        Ok(())
    };
    Some((runner, split))
}

fn assert_each_run_sees_its_own_input(runner: &mut Runner, mut work: impl FnMut(&CudaStream) -> anyhow::Result<()>) {
    for frame in 0..100 {
        let input: Vec<f32> = (frame..frame + INPUT).map(|value| value as f32).collect();
        runner.input().copy_from_slice(&input);
        runner.run(&mut work).unwrap();
        assert!(runner.output(0) == &input[..HEAD] && runner.output(1) == &input[HEAD..], "frame {frame}");
    }
}

#[test]
fn buffers_start_as_zeros_on_both_sides() {
    let _turn = turn::take();
    let Some((mut runner, _)) = splitter() else { return };
    assert!(runner.input().iter().all(|&value| value == 0.0));
    runner.run(&mut |_| Ok(())).unwrap();
    assert!(runner.output(1).iter().all(|&value| value == 0.0));
}

#[test]
fn a_graph_replays_the_copies_and_the_work_on_each_new_input() {
    let _turn = turn::take();
    let Some((mut runner, mut split)) = splitter() else { return };
    runner.capture(&mut split).unwrap();
    assert!(runner.is_captured());
    assert_each_run_sees_its_own_input(&mut runner, |_| bail!("the graph was not used"));
}

#[test]
fn work_that_spoils_a_capture_runs_without_a_graph() {
    let _turn = turn::take();
    let Some((mut runner, split)) = splitter() else { return };
    let mut waiting = |stream: &CudaStream| split(stream).and_then(|()| Ok(stream.synchronize()?));
    runner.capture(&mut waiting).unwrap();
    assert!(!runner.is_captured());
    assert_each_run_sees_its_own_input(&mut runner, waiting);
}

#[test]
fn failing_work_is_reported_and_leaves_the_runner_usable() {
    let _turn = turn::take();
    let Some((mut runner, split)) = splitter() else { return };
    assert_eq!(runner.capture(&mut |_| bail!("no kernel")).unwrap_err().to_string(), "no kernel");
    assert_each_run_sees_its_own_input(&mut runner, split);
}
