//! What is particular to a CLOPE model: the search for its repulsion, and its histograms.

use super::{NAME_WIDTH, bar, table};
use crate::error::Result;
use crate::model::clope::{Cluster, Histograms, MOST_SEGMENTS, Record, Trial};
use crate::model::{Model, Segment};
use crate::text::{count, counted, percent, printable};

/// With no more than these, a person sees at a glance what has happened.
const FEW_USERS: u64 = 30;

/// Of a repulsion that leaves most users by themselves, and of a search that found none to divide them.
pub(super) fn warning(record: &Record, model: &Model) -> String {
    let (segments, users) = (model.segments(), model.users.len());
    let (clusters, fitted) = (record.last_pass().clusters, model.summary().fitted_on.users);
    if 2 * clusters > fitted && clusters > FEW_USERS {
        let [clusters, fitted] = [clusters, fitted].map(count);
        return format!(
            "There are {clusters} clusters of {fitted} users. Lower --repulsion, or leave it to the search.\n\n"
        );
    }
    let largest = segments.first().filter(|own| 2 * own.users > users && users > FEW_USERS && own.mean_share < 1.0);
    largest.filter(|_| !record.trials.is_empty()).map_or(String::new(), |own| {
        format!(
            "The largest segment has {} of the users. CLOPE suits users with a few items of one kind; pLSA, the default \
             method, suits those with many.\n\n",
            percent(own.users as f64 / users as f64)
        )
    })
}

pub(super) fn evidence(record: &Record, segments: &[Segment], users: u64) -> String {
    let (repulsion, last, mut text) = (record.repulsion.get(), record.last_pass(), String::new());
    if !record.trials.is_empty() {
        let row = |trial: &Trial| {
            let mark = if (trial.repulsion, trial.max_clusters as u64) == (record.repulsion, record.max_clusters) {
                "chosen"
            } else {
                ""
            };
            let (own, [clusters, segments]) = (trial.repulsion.get(), [trial.clusters, trial.segments].map(count));
            [
                format!("{own:.3}"),
                count(trial.max_clusters as u64),
                clusters,
                segments,
                percent(trial.coverage),
                percent(trial.largest),
                mark.into(),
            ]
        };
        text += "Tried these repulsions on a sample. --clusters sets the number of segments to aim at.\n";
        text += &table(
            [">repulsion", ">max clusters", ">clusters", ">segments", ">users in a segment", ">in the largest", ""],
            record.trials.iter().map(row),
        );
    }
    let (clusters, passes) = (counted(last.clusters, "cluster"), counted(record.passes.len() as u64, "pass"));
    let end = if last.moves == 0 {
        "converged".into()
    } else {
        format!("the last placed or moved {}", counted(last.moves, "user"))
    };
    text +=
        &format!("Repulsion {repulsion} gives {clusters} after {passes} ({end}), with profit {:.6}.\n", last.profit);
    if last.clusters == record.max_clusters && record.max_clusters < users {
        text += "That is the most allowed (--max-clusters), so a user like no other is in a cluster too, with a low share.\n";
    }
    if last.clusters > segments.len() as u64 && segments.len() == MOST_SEGMENTS {
        text += "Only the 4,096 largest can be segments.\n";
    } else if last.clusters > segments.len() as u64 {
        let size = counted(record.min_size.into(), "user");
        text += &format!(
            "The {} largest are segments; a segment has at least {size} (--min-size).\n",
            count(segments.len() as u64)
        );
    }
    text
}

/// The highest bars of a cluster's histogram.
pub(super) fn histogram(model: &Model, segment: &Segment, cluster: Cluster, items: usize) -> Result<String> {
    let rows = Histograms::of(model)?.bars(segment, 0, items)?.into_iter().map(|own| {
        let share = f64::from(own.users) / f64::from(cluster.users);
        Ok([printable(&model.shown(own.item)?, NAME_WIDTH), count(own.users.into()), percent(share), bar(share)])
    });
    let (users, width) = (counted(cluster.users.into(), "user"), counted(cluster.width.into(), "item"));
    let title = format!(
        "\nIts histogram, of the {users} fitted, is {width} wide and {:.2} high on average\n",
        cluster.height()
    );
    Ok(title + &table(["item", ">users", ">share", ""], rows.collect::<Result<Vec<_>>>()?))
}
