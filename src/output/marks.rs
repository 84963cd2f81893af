//! How a segment looks on a map. It has a shape as well as a colour, for readers who cannot tell colours apart.

use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Marks {
    colours: [&'static str; 7],
    /// SVG paths of about the area of a circle with radius 1.
    shapes: [&'static str; 5],
    neutral: &'static str,
}

/// Okabe and Ito's colours, with a violet for their yellow and black. Seven and five have no common factor, so
/// 35 segments all differ.
pub(super) const MARKS: Marks = Marks {
    colours: ["#1f83c4", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8672d9"],
    shapes: [
        "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
        "M-.88-.88h1.76v1.76h-1.76z",
        "M0-1.3 1.2.85h-2.4z",
        "M0-1.25 1.25 0 0 1.25-1.25 0z",
        "M0 1.3 1.2-.85h-2.4z",
    ],
    neutral: "#8a919c",
};

impl Marks {
    pub fn colour(&self, segment: Option<u32>) -> &'static str {
        segment.map_or(self.neutral, |id| self.colours[id as usize % self.colours.len()])
    }

    pub fn shape(&self, segment: Option<u32>) -> &'static str {
        self.shapes[segment.unwrap_or(0) as usize % self.shapes.len()]
    }
}
