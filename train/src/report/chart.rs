//! Line charts on the unit square, as SVG.

use maud::{Markup, html};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const SIDE: f64 = 240.0;

pub struct Line {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub x: &'a str,
    pub y: &'a str,
    /// A dashed line to read the others against.
    pub guide: Option<[(f64, f64); 2]>,
    /// Whether each point gets a dot.
    pub dots: bool,
    pub lines: Vec<Line>,
}

pub const DIAGONAL: Option<[(f64, f64); 2]> = Some([(0.0, 0.0), (1.0, 1.0)]);

impl Chart<'_> {
    /// Nothing, if no line has a point.
    pub fn draw(&self) -> Markup {
        let lines = self.lines.iter().filter(|line| !line.points.is_empty());
        let lines: Vec<_> = lines.zip(COLOURS.iter().cycle()).collect();
        let path = |points: &[(f64, f64)]| -> String {
            points.iter().map(|(x, y)| format!("{:.1},{:.1} ", x * SIDE, (1.0 - y) * SIDE)).collect()
        };
        html! { @if !lines.is_empty() { figure.chart {
            figcaption { (self.title) }
            svg viewBox="-50 -10 305 295" role="img" aria-label=(self.title) {
                @for tick in [0.0, 0.25, 0.5, 0.75, 1.0] {
                    polyline.grid points=(path(&[(tick, 0.0), (tick, 1.0)])) {}
                    polyline.grid points=(path(&[(0.0, tick), (1.0, tick)])) {}
                    text x=(tick * SIDE) y="255" text-anchor="middle" { (tick) }
                    text x="-6" y=((1.0 - tick) * SIDE + 4.0) text-anchor="end" { (tick) }
                }
                text x="120" y="275" text-anchor="middle" { (self.x) }
                text transform="rotate(-90)" x="-120" y="-38" text-anchor="middle" { (self.y) }
                @if let Some(guide) = self.guide { polyline.guide points=(path(&guide)) {} }
                @for (line, colour) in &lines {
                    polyline.line points=(path(&line.points)) stroke=(colour) {}
                    @for (x, y) in line.points.iter().filter(|_| self.dots) {
                        circle cx=(x * SIDE) cy=((1.0 - y) * SIDE) r="3" fill=(colour) {}
                    }
                }
            }
            @for (line, colour) in &lines { span.key { b style={ "color:" (colour) } { "━ " } (line.name) } " " }
        }}}
    }
}
