//! Plots, as SVG. They are drawn in light colours, which report.css replaces by their values in a dark page.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::error::{Error, Result};
use crate::text::{percent, printable, short};

const INK: RGBColor = RGBColor(0x4a, 0x53, 0x62);
const GRID: RGBColor = RGBColor(0xe3, 0xe6, 0xeb);
const ACCENT: RGBColor = RGBColor(0x1f, 0x83, 0xc4);
const CHOSEN: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const SIZE: (u32, u32) = (400, 260);
/// With more points than this, a line has no dots.
const MOST_DOTS: usize = 40;

pub(super) struct Plot {
    pub title: &'static str,
    pub caption: String,
    pub svg: String,
    pub is_tall: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Plain,
    /// Plain, and from zero.
    Amount,
    Whole,
    Log,
    /// From 0 to 1, in percent.
    Share,
}

/// A label and a scale, across and up.
pub(super) type Axes<'a> = [(&'a str, Scale); 2];

struct Axis {
    scale: Scale,
    range: Range<f64>,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>, scale: Scale) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
        let margin = if high > low { 0.04 * (high - low) } else { 0.1 * high.abs().max(1.0) };
        let range = match scale {
            Scale::Log => low / 1.2..high * 1.2,
            Scale::Share => 0.0..1.0,
            Scale::Amount => 0.0..high + margin,
            Scale::Plain | Scale::Whole => low - margin..high + margin,
        };
        Self { scale, range }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        let place = |value: f64| if self.scale == Scale::Log { libm::log(value) } else { value };
        RangedCoordf64::from(place(self.range.start)..place(self.range.end)).map(&place(*value), limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if self.scale != Scale::Log {
            let points = RangedCoordf64::from(self.range()).key_points(hint).into_iter();
            return points.filter(|own| self.scale != Scale::Whole || (own - own.round()).abs() < 1e-6).collect();
        }
        let steps: &[f64] = if self.range.end / self.range.start > 150.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let points = (-9..12).flat_map(|power| steps.iter().map(move |step| step * libm::exp10(power.into())));
        points.filter(|own| self.range.contains(own)).take(hint.max_num_points().max(1) * 2).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        match self.scale {
            Scale::Share => format!("{:.0}%", 100.0 * value),
            Scale::Log => short(*value, value.abs()),
            _ => short(*value, (self.range.end - self.range.start) / 10.0),
        }
    }
}

type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

fn text_style() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

fn chart<'a, 'b>(area: &'a Area<'b>, [x, y]: Axes, points: &[(f64, f64)]) -> Drawn<Chart<'a, 'b>> {
    let (across, up) =
        (Axis::around(points.iter().map(|own| own.0), x.1), Axis::around(points.iter().map(|own| own.1), y.1));
    let mut builder = ChartBuilder::on(area);
    let mut chart = builder
        .margin_top(10)
        .margin_right(18)
        .x_label_area_size(42)
        .y_label_area_size(66)
        .build_cartesian_2d(across, up)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(6).y_labels(6).x_desc(x.0).y_desc(y.0).label_style(text_style());
    mesh.light_line_style(TRANSPARENT).bold_line_style(GRID).axis_style(GRID).disable_x_mesh().draw()?;
    Ok(chart)
}

impl Plot {
    fn draw(title: &'static str, caption: &str, size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> Result<Self> {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let drawn = area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present());
        drop(area);
        drawn.map_err(|error| Error::Invalid(format!("cannot draw {title}: {error}")))?;
        Ok(Self { title, caption: caption.into(), svg, is_tall: size.1 > 2 * SIZE.1 })
    }

    /// Rings the point that is `chosen` across. There is no plot of fewer than two points.
    pub fn lines(
        title: &'static str,
        caption: &str,
        axes: Axes,
        lines: &[Vec<(f64, f64)>],
        chosen: Option<f64>,
    ) -> Result<Option<Self>> {
        let fits = |value: f64, scale| value.is_finite() && (scale != Scale::Log || value > 0.0);
        let is_shown = |own: &(f64, f64)| fits(own.0, axes[0].1) && fits(own.1, axes[1].1);
        let points: Vec<_> = lines.concat().into_iter().filter(is_shown).collect();
        let draw = |area: &Area| {
            let mut chart = chart(area, axes, &points)?;
            for line in lines {
                let stroke = ACCENT.mix(if lines.len() > 1 { 0.6 } else { 1.0 }).stroke_width(2);
                chart.draw_series(LineSeries::new(line.iter().copied().filter(is_shown), stroke))?;
            }
            let dots = points.iter().filter(|_| points.len() <= MOST_DOTS && lines.len() == 1);
            chart.draw_series(dots.map(|&own| Circle::new(own, 3, ACCENT.filled())))?;
            let rings = points.iter().filter(|own| Some(own.0) == chosen);
            chart.draw_series(rings.map(|&own| Circle::new(own, 7, CHOSEN.stroke_width(2)))).map(drop)
        };
        (points.len() > 1).then(|| Self::draw(title, caption, SIZE, draw)).transpose()
    }

    /// Each bin has its ends across, and its height.
    pub fn histogram(
        title: &'static str,
        caption: &str,
        labels: [&str; 2],
        bins: &[([f64; 2], f64)],
    ) -> Result<Option<Self>> {
        let corners: Vec<_> = bins.iter().flat_map(|&(ends, height)| ends.map(|end| (end, height))).collect();
        let draw = |area: &Area| {
            let mut chart = chart(area, [(labels[0], Scale::Whole), (labels[1], Scale::Amount)], &corners)?;
            let least = bins.iter().fold(0.0, |most, own| own.1.max(most)) / 100.0;
            let bar = |&([from, to], height): &([f64; 2], f64)| {
                let gap = 0.06 * (to - from);
                Rectangle::new([(from + gap, 0.0), (to - gap, height.max(least))], ACCENT.filled())
            };
            chart.draw_series(bins.iter().filter(|own| own.1 > 0.0).map(bar)).map(drop)
        };
        (!bins.is_empty()).then(|| Self::draw(title, caption, SIZE, draw)).transpose()
    }

    /// A row for each name, with its share.
    pub fn bars(title: &'static str, caption: &str, rows: &[(String, f64)]) -> Result<Option<Self>> {
        const ROW: i32 = 21;
        const START: i32 = 196;
        const LONGEST: f64 = 150.0;
        let most = rows.iter().fold(f64::MIN_POSITIVE, |most, own| own.1.max(most));
        let draw = |area: &Area| {
            let aligned = |side| text_style().pos(Pos::new(side, VPos::Center));
            for (y, (name, share)) in (ROW / 2 + 4..).step_by(ROW as usize).zip(rows) {
                let end = START + (LONGEST * share / most).ceil() as i32;
                area.draw(&Text::new(printable(name, 27), (START - 8, y), aligned(HPos::Right)))?;
                area.draw(&Rectangle::new([(START, y - 6), (end, y + 7)], ACCENT.filled()))?;
                area.draw(&Text::new(percent(*share), (end + 6, y), aligned(HPos::Left)))?;
            }
            Ok(())
        };
        (!rows.is_empty())
            .then(|| Self::draw(title, caption, (SIZE.0, ROW as u32 * rows.len() as u32 + 8), draw))
            .transpose()
    }
}
