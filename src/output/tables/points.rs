//! The evidence for k-means, DBSCAN and affinity propagation.

use super::ending;
use crate::model::points::{Metric, Record, Side};
use crate::model::{MOST_SEGMENTS, Method, Model, affinity, dbscan, kmeans};
use crate::text::{count, counted, percent};

/// With fewer segments than this, one may well have most of the users.
const SEVERAL: usize = 5;

pub(super) fn warning(model: &Model, points: &Record) -> String {
    let (segments, users) = (model.segments(), model.users.len());
    let advice = match &model.summary().method {
        _ if segments.len() < SEVERAL || 2 * segments[0].users <= users => return String::new(),
        Method::Kmeans(_) if points.metric != Metric::Spherical => {
            "The least inertia leaves all that fit no tight cluster in one; --metric spherical spreads them."
        }
        _ => "pLSA, the default method, suits users with several interests.",
    };
    format!("The largest segment has {} of the users. {advice}\n\n", percent(segments[0].users as f64 / users as f64))
}

fn clusters_of(clusters: usize, of: Side) -> String {
    format!("{} of {}s", counted(clusters as u64, "cluster"), of.noun())
}

pub(super) fn of_kmeans(record: &kmeans::Record, clusters: usize) -> String {
    let (found, end) = (clusters_of(clusters, record.points.of), ending(record.losses.len(), record.converged));
    let best = match record.restarts.len() {
        1 => String::new(),
        restarts => format!(", the best of {restarts} starts"),
    };
    format!("{found} {end}, with inertia {:.2}{best}.\n", record.inertia)
}

pub(super) fn of_dbscan(record: &dbscan::Record) -> String {
    let (of, radius) = (record.graph.points.of, record.radius as f32);
    let text = format!(
        "Radius {radius} gives {}, and leaves {} in none.\n",
        clusters_of(record.clusters, of),
        counted(record.noise, of.noun())
    );
    text + if record.clusters > MOST_SEGMENTS { "Only the 4,096 largest can be segments.\n" } else { "" }
}

pub(super) fn of_affinity(record: &affinity::Record, clusters: usize) -> String {
    let (found, end) =
        (clusters_of(clusters, record.graph.points.of), ending(record.exemplars.len(), record.converged));
    let mut text = format!("Preference {} gives {found} {end}.\n", record.preference);
    if let Some(&exemplars) = record.exemplars.last().filter(|&&exemplars| exemplars > MOST_SEGMENTS) {
        text += &format!(
            "They are those of the 4,096 strongest of {} exemplars; more --neighbours give fewer.\n",
            count(exemplars as u64)
        );
    }
    text + if record.converged {
        ""
    } else {
        "The exemplars may need more --passes or, if their number swings, a higher --damping.\n"
    }
}
