//! A loaded plan and its buffers, behind the `Engine` trait.

use anyhow::Context;

use super::gpu::Gpu;
use super::runner::Runner;
use super::session::{Session, Tensor};
use crate::inference::engine::Engine;
use crate::model::card::Card;
use crate::model::outputs::{Outputs, Port};

pub struct GpuEngine {
    /// Before the session, so that the graph is destroyed before the memory of TensorRT's that it names.
    runner: Runner,
    session: Session,
    outputs: Outputs,
    /// The runner's outputs, in its order.
    ports: Vec<Port>,
}

impl GpuEngine {
    pub fn new(card: &Card, gpu: &Gpu, mut session: Session) -> anyhow::Result<Self> {
        let (inputs, results): (Vec<_>, Vec<_>) = session.tensors()?.into_iter().partition(|tensor| tensor.is_input);
        let ports_of = |tensors: &[Tensor]| tensors.iter().map(|tensor| tensor.port.clone()).collect::<Vec<_>>();
        let ports = ports_of(&results);
        let outputs = Outputs::for_ports(card, &ports_of(&inputs), &ports)?;

        // TensorRT wants a place for every output, even one that we do not read.
        let lengths = ports.iter().map(room_for).collect::<anyhow::Result<Vec<_>>>()?;
        let mut runner = Runner::new(gpu, room_for(&inputs[0].port)?, &lengths)?;
        for (tensor, address) in inputs.iter().chain(&results).zip(runner.addresses()) {
            session.bind(tensor, address)?;
        }
        // SAFETY: every tensor was just bound to a buffer of the runner's that holds it. The runner waits
        // for its work, and its graph is dropped before the session.
        runner.capture(&mut |stream| Ok(unsafe { session.enqueue(stream) }?))?;
        Ok(Self { runner, session, outputs, ports })
    }
}

impl Engine for GpuEngine {
    fn input(&mut self) -> &mut [f32] {
        self.runner.input()
    }

    fn run(&mut self) -> anyhow::Result<&Outputs> {
        // SAFETY: the bindings of `new` still hold.
        self.runner.run(&mut |stream| Ok(unsafe { self.session.enqueue(stream) }?))?;
        for (name, map) in self.outputs.named_mut() {
            let index = self.ports.iter().position(|port| port.name == name).expect("`outputs` was made from `ports`");
            map.values.copy_from_slice(self.runner.output(index));
        }
        Ok(&self.outputs)
    }
}

/// The float32 values that make room for a tensor. None of TensorRT's types is wider than two of them.
fn room_for(port: &Port) -> anyhow::Result<usize> {
    let times = |room: usize, &size: &i64| room.checked_mul(usize::try_from(size).ok().filter(|&size| size > 0)?);
    let room = port.shape.iter().try_fold(if port.is_f32 { 1 } else { 2 }, times);
    room.with_context(|| format!("the model's `{}` must have a fixed shape, not {:?}", port.name, port.shape))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_of_unknown_type_gets_room_for_int64_and_a_dynamic_one_is_refused() {
        let room = |shape: &[i64], is_f32| room_for(&Port { name: "extra".into(), shape: shape.into(), is_f32 }).ok();
        assert_eq!(room(&[1, 3, 4, 5], true), Some(60));
        assert_eq!(room(&[], false), Some(2));
        assert_eq!([room(&[1, -1], true), room(&[0], true), room(&[i64::MAX, 4], true)], [None; 3]);
    }
}
