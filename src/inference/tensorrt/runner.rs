//! Carries one input to the GPU and the outputs back, around some work, as a single CUDA graph.
//!
//! Launching a network's kernels one by one costs a Jetson's CPU about as long as the GPU takes to run
//! them. A graph is one launch. Nothing here knows of TensorRT, so any NVIDIA GPU can test it.

use std::sync::Arc;

use anyhow::Context;
use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaEvent, CudaGraph, CudaSlice, CudaStream, DevicePtr, DriverError, PinnedHostSlice, result};

use super::gpu::{Gpu, GpuError, cannot};

/// Puts work on a stream, without waiting for it.
pub type Work<'a> = dyn FnMut(&CudaStream) -> anyhow::Result<()> + 'a;

/// The GPU is idle between calls: each one that gives it work waits for that work, even after an error.
pub struct Runner {
    /// First, so that it is destroyed before the buffers that it names.
    graph: Option<CudaGraph>,
    input: Buffer,
    outputs: Vec<Buffer>,
    done: CudaEvent,
    stream: Arc<CudaStream>,
}

/// Values on the GPU, and their twin in pinned memory. Neither moves, since a graph records addresses.
struct Buffer {
    /// Kept apart from their owners, whose accessors wait on events, which a capture forbids.
    host: *mut [f32],
    address: u64,
    _owners: (PinnedHostSlice<f32>, CudaSlice<f32>),
}

impl Buffer {
    fn zeroed(stream: &Arc<CudaStream>, length: usize) -> Result<Self, DriverError> {
        let device = stream.alloc_zeros::<f32>(length)?;
        let address = device.device_ptr(stream).0;
        // SAFETY: the `length` values are set before anything reads them. No flags, because cudarc's
        // default is write-combined memory, which the CPU reads very slowly.
        let (pinned, host) = unsafe {
            let mut pinned = stream.context().alloc_pinned_with_flags::<f32>(length, 0)?;
            let start = pinned.as_mut_ptr()?;
            start.write_bytes(0, length);
            (pinned, std::ptr::slice_from_raw_parts_mut(start, length))
        };
        Ok(Self { host, address, _owners: (pinned, device) })
    }
}

impl Runner {
    /// Lengths count float32 values, and none is zero.
    pub fn new(gpu: &Gpu, input: usize, outputs: &[usize]) -> Result<Self, GpuError> {
        gpu.make_current()?;
        let stream = result::stream::get_priority_range()
            .and_then(|(_, highest)| gpu.context.new_stream_with_priority(highest))
            .map_err(cannot("create a stream"))?;
        // Waiting on the stream itself would spin on a core that the video path may want.
        let done = gpu.context.new_event(Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC));
        let buffer = |&length| Buffer::zeroed(&stream, length).map_err(cannot("allocate a buffer"));
        let runner = Self {
            graph: None,
            input: buffer(&input)?,
            outputs: outputs.iter().map(buffer).collect::<Result<_, _>>()?,
            done: done.map_err(cannot("create an event"))?,
            stream,
        };
        runner.wait()?;
        Ok(runner)
    }

    /// Where the input lies on the GPU, and then each output.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        std::iter::once(&self.input).chain(&self.outputs).map(|buffer| buffer.address)
    }

    pub fn input(&mut self) -> &mut [f32] {
        // SAFETY: the buffer owns this initialised memory, and the GPU is idle while `self` is borrowed.
        unsafe { &mut *self.input.host }
    }

    pub fn output(&self, index: usize) -> &[f32] {
        // SAFETY: as for `input`.
        unsafe { &*self.outputs[index].host }
    }

    /// Whether `run` replays a graph.
    pub fn is_captured(&self) -> bool {
        self.graph.is_some()
    }

    /// Records `work` and the copies around it. Work that cannot be recorded still runs, launch by launch.
    pub fn capture(&mut self, work: &mut Work) -> anyhow::Result<()> {
        // TensorRT finishes setting itself up in its first run, with calls that a capture forbids.
        self.run(work)?;
        match self.record(work) {
            Ok(graph) => self.graph = Some(graph),
            Err(error) => log::warn!("running without a CUDA graph, which is slower: {error:#}"),
        }
        Ok(())
    }

    /// Runs the captured graph, or else `work`, and waits until the outputs can be read.
    pub fn run(&mut self, work: &mut Work) -> anyhow::Result<()> {
        let launched = match &self.graph {
            Some(graph) => graph.launch().map_err(|cause| cannot("launch the graph")(cause).into()),
            None => self.enqueue(work),
        };
        let waited = self.wait();
        launched.and(waited.map_err(Into::into))
    }

    fn record(&mut self, work: &mut Work) -> anyhow::Result<CudaGraph> {
        // Thread-local, so that other threads may still allocate. None may wait for the whole GPU meanwhile.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        self.stream.begin_capture(mode).map_err(cannot("begin a capture"))?;
        let enqueued = self.enqueue(work);
        // Ended whatever happened, or the stream would stay in capture. With no flags, a graph runs at
        // the priority of the stream that launches it.
        let graph = self.stream.end_capture(CUgraphInstantiate_flags(0));
        enqueued?;
        graph.map_err(cannot("end the capture"))?.context("the capture made no graph")
    }

    fn enqueue(&mut self, work: &mut Work) -> anyhow::Result<()> {
        let stream = self.stream.cu_stream();
        // SAFETY: a buffer's halves have one length and live as long as `self`, and every caller waits
        // for the stream before `self` can be used again.
        unsafe { result::memcpy_htod_async(self.input.address, &*self.input.host, stream) }
            .map_err(cannot("copy the input"))?;
        work(&self.stream)?;
        for output in &self.outputs {
            // SAFETY: as for the input.
            unsafe { result::memcpy_dtoh_async(&mut *output.host, output.address, stream) }
                .map_err(cannot("copy an output"))?;
        }
        Ok(())
    }

    fn wait(&self) -> Result<(), GpuError> {
        let waited = self.done.record(&self.stream).and_then(|()| self.done.synchronize());
        // If the event failed, the stream may still be at work on the buffers.
        waited.inspect_err(|_| _ = self.stream.synchronize()).map_err(cannot("finish the work"))
    }
}
