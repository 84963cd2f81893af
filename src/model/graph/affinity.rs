//! Affinity propagation (Frey and Dueck, 2007). Points pass messages until some stand out as exemplars for the others.
//!
//! With s(i, k) = −‖i − k‖², and the preference as s(k, k), each pass damps its way towards
//!
//! ```text
//! r(i, k) = s(i, k) − max over other k' of (a(i, k') + s(i, k'))
//! a(i, k) = min(0, support(k) − max(0, r(i, k)))        a(k, k) = support(k) − r(k, k)
//! ```
//!
//! where support(k) = r(k, k) + Σ max(0, r(i, k)) over the other i. An exemplar has a(k, k) + r(k, k) > 0.

use std::hint::select_unpredictable;
use std::time::Instant;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Distinct, Fitting, Graph};
use crate::error::{Error, Result};
use crate::flags::check_ranges;
use crate::job::{Job, Unit};
use crate::kernel::{self, row};
use crate::model::neighbours::Edge;
use crate::model::points::Vectors;
use crate::model::sample::lot;
use crate::model::{Fitted, MOST_SEGMENTS, Method, Task};
use crate::store::{Draft, Mark, Source};
use crate::text::counted;

const MOST_PASSES: usize = 500;
/// The fit has converged when its exemplars stay for this many passes over 1 − damping, which is 15 at a damping of a
/// half. With fewer, messages that are still on their way would be taken as settled. One point in so many may change.
const STEADY_PASSES: f32 = 7.5;
const FLICKERING: usize = 2000;
/// Left to choose its damping, a fit that has not converged by this pass goes on with the highest.
const PATIENCE: usize = 100;
const DAMPINGS: [f32; 3] = [0.5, 0.8, 0.9];
/// The points whose pairs give the median similarity.
const MEDIAN_SAMPLE: usize = 1024;
/// Preferences differ by up to this part, or points that are equally fit would take turns for ever: by too
/// little to change a clear result, and by enough to settle near ties where a point has a near twin, or patience has run out.
const JITTERS: [f32; 2] = [1e-6, 1e-3];

#[derive(Clone, Debug, Default, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "affinity")]
pub struct Settings {
    /// Minus a squared distance; a lower one gives fewer clusters [default: the median of all pairs]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    pub preference: Option<f32>,
    /// The part of each message that a pass keeps [default: 0.5 if the graph is complete, and otherwise 0.8; 0.9 after 100 passes]
    #[arg(long, value_name = "PART")]
    pub damping: Option<f32>,
    /// Make exactly this many passes [default: until the exemplars stay the same, up to 500]
    #[arg(long, value_name = "N")]
    pub passes: Option<usize>,
    #[command(flatten)]
    pub graph: super::Settings,
}

impl Settings {
    pub(in crate::model) fn check(&self) -> Result<()> {
        if let Some(damping) = self.damping.filter(|damping| !(0.5..1.0).contains(damping)) {
            return Err(Error::Invalid(format!("--damping is {damping}, and must be from 0.5 to under 1")));
        }
        if let Some(preference) = self.preference.filter(|preference| !(-1e30..=1e30).contains(preference)) {
            return Err(Error::Invalid(format!("--preference is {preference}, and must be from -1e30 to 1e30")));
        }
        check_ranges([("passes", self.passes, 1..=1_000_000)]).and_then(|()| self.graph.check())
    }
}

/// How a stored model was fitted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub graph: super::Record,
    pub preference: f32,
    /// Of the last pass.
    pub damping: f32,
    /// Their number after each pass.
    pub exemplars: Vec<usize>,
    pub converged: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    course: Course,
    messages: Mark,
    supports: Mark,
    evidence: Mark,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Course {
    exemplars: Vec<usize>,
    /// The last passes that had the same exemplars.
    steady: usize,
    damping: f32,
}

impl Course {
    fn has_converged(&self) -> bool {
        let needed = (STEADY_PASSES / (1.0 - self.damping)).round() as usize;
        self.steady >= needed && self.exemplars.len() > needed
    }
}

/// As they stand after the first half of a pass.
struct Messages {
    /// For each row of the graph, [r, a] of the point itself and then of each edge. Empty at first.
    file: Draft,
    supports: Vec<f64>,
    /// a(k, k) + r(k, k), as of the last whole pass.
    evidence: Vec<f32>,
}

struct Rule<'a> {
    preference: f32,
    damping: f32,
    jitter: f32,
    weights: &'a [u32],
}

/// One instruction, where `f32::max` takes four to look for NaN.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    select_unpredictable(a > b, a, b)
}

impl Rule<'_> {
    /// Updates a point's a, and then its r. Returns its evidence in between.
    fn update(&self, point: u32, edges: &[Edge], messages: &mut [[f32; 2]], supports: &[f64]) -> f32 {
        let damped = |old: f32, new: f32| self.damping * old + (1.0 - self.damping) * new;
        let [r, a] = &mut messages[0];
        *a = damped(*a, (supports[point as usize] - f64::from(*r)) as f32);
        let evidence = *a + *r;
        for ([r, a], edge) in messages[1..].iter_mut().zip(edges) {
            *a = damped(*a, -larger((f64::from(larger(*r, 0.0)) - supports[edge.point as usize]) as f32, 0.0));
        }
        let has_twin = edges.first().is_some_and(|nearest| nearest.square < JITTERS[0] * self.preference.abs());
        let own = self.preference * (1.0 + if has_twin { JITTERS[1] } else { self.jitter } * lot(point, 0) as f32);
        let (weight, (itself, messages)) = (self.weights[point as usize] as f32, messages.split_at_mut(1));
        // A lone point has no second choice.
        let (mut first, mut second) = (own + itself[0][1], -1e35f32);
        for (edge, [_, a]) in edges.iter().zip(&*messages) {
            let value = -edge.square * weight + a;
            (first, second) = (larger(first, value), larger(second, -larger(-first, -value)));
        }
        let respond =
            |s: f32, [r, a]: &mut [f32; 2]| *r = damped(*r, s - select_unpredictable(s + *a == first, second, first));
        respond(own, &mut itself[0]);
        edges.iter().zip(messages).for_each(|(edge, own)| respond(-edge.square * weight, own));
        evidence
    }

    /// Returns how many points became exemplars, or ceased to be.
    fn pass(&self, state: &mut Messages, graph: &Graph, Task { folder, job, .. }: &Task) -> Result<usize> {
        let (degree, mut file, mut supports) = (graph.degree, folder.draft()?, vec![0.0; state.supports.len()]);
        let (mut messages, mut changes) = (Vec::new(), 0);
        graph.scan(job, |points, edges| {
            messages.clear();
            messages.resize(points.len() * (degree + 1), [0.0; 2]);
            if state.file.len() > 0 {
                state.file.read_at(file.len(), bytemuck::cast_slice_mut(&mut messages))?;
            }
            let edges = |at: usize| &edges[at * degree..][..degree];
            let rows = messages.par_chunks_mut(degree + 1).enumerate();
            let evidence: Vec<_> =
                rows.map(|(at, own)| self.update(points[at], edges(at), own, &state.supports)).collect();
            for (at, (&point, own)) in points.iter().zip(messages.chunks_exact(degree + 1)).enumerate() {
                let before = std::mem::replace(&mut state.evidence[point as usize], evidence[at]);
                changes += usize::from((before > 0.0) != (evidence[at] > 0.0));
                supports[point as usize] += f64::from(own[0][0]);
                let backed = edges(at).iter().zip(&own[1..]).filter(|(_, [r, _])| *r > 0.0);
                backed.for_each(|(edge, [r, _])| supports[edge.point as usize] += f64::from(*r));
            }
            file.append(&messages)
        })?;
        (state.file, state.supports) = (file, supports);
        Ok(changes)
    }
}

/// Over all ordered pairs of a sample, each point with itself too.
fn median_similarity(vectors: &Vectors, seed: u64) -> Result<f32> {
    let len = MEDIAN_SAMPLE.min((1 << 19) / vectors.stride);
    let rows = vectors.gather(&vectors.sample(len, &mut ChaCha8Rng::seed_from_u64(seed)))?;
    let rows = rows.chunks_exact(vectors.stride);
    let mut squares = Vec::with_capacity(rows.len() * rows.len());
    squares.extend(rows.clone().flat_map(|a| rows.clone().map(move |b| row::square_apart(a, b))));
    let middle =
        [(squares.len() - 1) / 2, squares.len() / 2].map(|at| *squares.select_nth_unstable_by(at, f32::total_cmp).1);
    Ok(0.0 - middle[0].midpoint(middle[1]))
}

/// For each point, the place of the nearest exemplar.
fn nearest(vectors: &Vectors, exemplars: &[u32], job: &Job) -> Result<Vec<u32>> {
    let (rows, mut labels) = (vectors.gather(exemplars)?, Vec::with_capacity(vectors.len()));
    let mut offsets: Vec<_> = rows.chunks_exact(vectors.stride).map(|own| -row::square(own) as f32).collect();
    offsets.resize(kernel::stride(exemplars.len()), f32::NEG_INFINITY);
    let scales = vec![2.0; offsets.len()];
    vectors.scan(job, |_, own| {
        let best = |_, _: &[f32], products: &[f32]| row::best(products, &scales, &offsets).0 as u32;
        labels.extend(vectors.products(own, vectors.matrix(&rows).transpose(), best));
        Ok(())
    })?;
    (0..).zip(exemplars).for_each(|(place, &point)| labels[point as usize] = place);
    Ok(labels)
}

/// Gives each point to the nearest exemplar, after moving each exemplar to the middle point of its cluster.
fn settle(Distinct { vectors, weights, .. }: &Distinct, mut exemplars: Vec<u32>, job: &Job) -> Result<Vec<u32>> {
    let (labels, stride) = (nearest(vectors, &exemplars, job)?, vectors.stride);
    let for_each = |visit: &mut dyn FnMut(usize, usize, &[f32])| {
        vectors.scan(job, |first, rows| {
            (first as usize..)
                .zip(rows.chunks_exact(stride))
                .for_each(|(point, own)| visit(point, labels[point] as usize, own));
            Ok(())
        })
    };
    let (mut means, mut sizes) = (vec![0.0; exemplars.len() * stride], vec![0.0; exemplars.len()]);
    for_each(&mut |point, label, own| {
        sizes[label] += f64::from(weights[point]);
        let part = (f64::from(weights[point]) / sizes[label]) as f32;
        row::blend(&mut means[label * stride..][..stride], 1.0 - part, own, part);
    })?;
    let mut least = vec![f32::INFINITY; exemplars.len()];
    for_each(&mut |point, label, own| {
        let square = row::square_apart(own, &means[label * stride..][..stride]);
        // The two points of a pair are equally near their mean, but for rounding, and the first is taken.
        if square < 0.9999 * least[label] {
            (least[label], exemplars[label]) = (square, point as u32);
        }
    })?;
    drop((labels, means));
    nearest(vectors, &exemplars, job)
}

pub(in crate::model) fn fit(task: &Task, settings: &Settings) -> Result<Fitted> {
    let Task { folder, job, .. } = task;
    super::fit(task, (&settings.graph, 1), &("affinity", settings), |mut fitting: Fitting| {
        let Fitting { graph, distinct, checkpoints, points, messages, .. } = &mut fitting;
        let (len, stride) = (distinct.weights.len(), distinct.vectors.stride);
        let needed =
            super::POINT_MEMORY * points.vectors.len() + 8 * stride * len.min(MOST_SEGMENTS) + 2 * Vectors::SCAN_MEMORY;
        job.memory
            .after(needed, || format!("exemplars of {}", counted(distinct.vectors.dimensions as u64, "dimension")))?;
        let preference =
            settings.preference.map_or_else(|| median_similarity(&points.vectors, settings.graph.seed), Ok)?;
        let damping = settings.damping.unwrap_or(DAMPINGS[usize::from(graph.degree + 1 < len)]);
        let mut rule = Rule { preference, damping, jitter: JITTERS[0], weights: &distinct.weights };
        let (mut course, mut state) = match messages.take() {
            Some(Saved { course, messages, supports, evidence }) => {
                let (supports, evidence) =
                    (checkpoints.take(supports)?.to_vec()?, checkpoints.take(evidence)?.to_vec()?);
                (course, Messages { file: checkpoints.take(messages)?, supports, evidence })
            }
            None => {
                let mut state = Messages { file: folder.draft()?, supports: vec![0.0; len], evidence: vec![0.0; len] };
                rule.pass(&mut state, graph, task).map(|_| (Course { damping, ..Course::default() }, state))?
            }
        };
        job.watch.stage("Fitting", settings.passes.map(|passes| passes as u64), Unit::Passes);
        let mut seconds = Vec::new();
        while course.exemplars.len() < settings.passes.unwrap_or(if course.has_converged() { 0 } else { MOST_PASSES }) {
            if settings.damping.is_none() && course.exemplars.len() == PATIENCE {
                course.damping = DAMPINGS[2];
            }
            let patience = settings.damping.map_or(PATIENCE, |_| 3 * PATIENCE);
            (rule.damping, rule.jitter) = (course.damping, JITTERS[usize::from(course.exemplars.len() >= patience)]);
            let began = Instant::now();
            let changes = rule.pass(&mut state, graph, task)?;
            let exemplars = state.evidence.iter().filter(|&&own| own > 0.0).count();
            course.steady = if changes <= len / FLICKERING && exemplars > 0 { course.steady + 1 } else { 1 };
            course.exemplars.push(exemplars);
            seconds.push(began.elapsed().as_secs_f64());
            job.watch.status(&counted(exemplars as u64, "exemplar"));
            job.watch.reached(course.exemplars.len() as u64);
            checkpoints.offer(|own| {
                let (supports, evidence) = (own.mark_copy(&state.supports)?, own.mark_copy(&state.evidence)?);
                let messages =
                    Some(Saved { course: course.clone(), messages: own.mark(&state.file)?, supports, evidence });
                Ok(super::Saved { edges: own.mark(&graph.edges)?, messages })
            })?;
        }

        let mut exemplars: Vec<_> = (0..len as u32).collect();
        exemplars.sort_unstable_by(|&a, &b| {
            state.evidence[b as usize].total_cmp(&state.evidence[a as usize]).then(a.cmp(&b))
        });
        exemplars.truncate(course.exemplars[course.exemplars.len() - 1].clamp(1, MOST_SEGMENTS));
        exemplars.sort_unstable();
        drop(state);
        let (clusters, labels) = (exemplars.len(), settle(distinct, exemplars, job)?);
        let (converged, damping) = (course.has_converged(), course.damping);
        let record =
            Record { graph: fitting.record.clone(), preference, damping, exemplars: course.exemplars, converged };
        fitting.publish(labels, clusters, Method::Affinity(record), seconds)
    })
}
