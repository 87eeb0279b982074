//! Probe, receiver and display together: anatomy in, picture and truth out.

use super::anatomy::Anatomy;
use super::display::Display;
use super::probe::{Pose, Probe};
use super::receiver::Receiver;
use crate::phantom::maths::Point;
use crate::phantom::{NORMAL, Still};

/// How many times a second the speckle renews itself.
const SHIMMER: f32 = 9.0;

pub struct Scanner {
    pub probe: Probe,
    pub receiver: Receiver,
    pub display: Display,
}

impl Scanner {
    pub fn scan(&self, anatomy: &Anatomy, position: Point, seconds: f32) -> Still {
        let step = self.display.step;
        let shown = &self.display.shown;
        let pose = Pose { position, seconds, step, fan: self.display.framing.fan, shown };
        let sweep = self.probe.sweep(anatomy, &pose);
        let brightness = self.receiver.brightness(&sweep.amplitude, &pose, self.probe.radius, SHIMMER * seconds.abs());
        let (image, lesion, wall) = self.display.convert(&brightness, &sweep);
        Still::new(image, lesion, Some(wall), anatomy.tumour.map_or(NORMAL, |(tumour, _)| tumour.layer.label()))
    }
}
