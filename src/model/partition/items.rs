//! Clusters of items. A cluster's topic is its items' visitors, and a user's profile is its items in each cluster.

use serde::{Deserialize, Serialize};

use super::{Counter, NO_CLUSTER, Partition, Tables, memory};
use crate::error::Result;
use crate::flags::check_range;
use crate::model::table::Counts;
use crate::model::{Membership, Task};

/// Of the dataset that was fitted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ItemCluster {
    pub items: u32,
    /// The users who visit any of them,
    pub visitors: u32,
    /// and those who visit the most visited.
    pub top_visitors: u32,
}

/// Jenčík's test of whether a cluster of items is about one thing.
#[derive(Clone, Copy, Debug, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "narrowness")]
pub struct Narrow {
    /// The least share of a narrow cluster's visitors that its most visited item has
    #[arg(long, value_name = "PERCENT", default_value_t = Self::default().min_top_percent)]
    pub min_top_percent: f64,
    /// The least visitors of that item
    #[arg(long, value_name = "N", default_value_t = Self::default().min_top_visitors)]
    pub min_top_visitors: u32,
    /// The least visitors of the cluster
    #[arg(long, value_name = "N", default_value_t = Self::default().min_cluster_visitors)]
    pub min_cluster_visitors: u32,
}

impl Default for Narrow {
    fn default() -> Self {
        Self { min_top_percent: 10.0, min_top_visitors: 10, min_cluster_visitors: 15 }
    }
}

impl Narrow {
    pub fn check(&self) -> Result<()> {
        check_range("min-top-percent", self.min_top_percent, 0.0..=100.0)
    }

    pub fn holds_for(&self, ItemCluster { visitors, top_visitors, .. }: ItemCluster) -> bool {
        100.0 * f64::from(top_visitors) / f64::from(visitors) >= self.min_top_percent
            && top_visitors >= self.min_top_visitors
            && visitors >= self.min_cluster_visitors
    }
}

pub(super) fn tables(partition: &Partition, task: &Task) -> Result<Tables> {
    let (Task { dataset, folder, job, .. }, width) = (task, partition.clusters.len());
    let known = memory(task).and_then(|_| task.known_items())?;
    let (mut counts, mut totals, mut clusters) =
        (Counts::new(width, folder)?, vec![0.0; width], vec![ItemCluster::default(); width]);
    let mut columns = dataset.visitors()?;
    for (own, placement) in columns.iter_mut().zip(partition.placements()) {
        let (visitors, placement) = (*own, placement?);
        *own = placement.cluster;
        if let Some(column) = placement.cluster() {
            let cluster = &mut clusters[column];
            (cluster.items, cluster.top_visitors) = (cluster.items + 1, cluster.top_visitors.max(visitors));
            totals[column] += f64::from(visitors);
        }
        counts.push(placement.cluster().map(|_| [placement.cluster, visitors]).as_slice())?;
    }

    let mut counter = Counter::new(width);
    let mut with_pairs = |items: &[u32], take: &mut dyn FnMut(&[[u32; 2]]) -> Result<()>| {
        items
            .iter()
            .map(|&item| columns[item as usize])
            .filter(|&column| column != NO_CLUSTER)
            .for_each(|column| counter.add(column));
        counter.end_row(take)
    };
    dataset.for_each_chunk(|_, rows| {
        let mut count = |pairs: &[[u32; 2]]| {
            pairs.iter().for_each(|pair| clusters[pair[0] as usize].visitors += 1);
            Ok(())
        };
        rows.iter().try_for_each(|(items, _)| with_pairs(items, &mut count)).and_then(|()| job.stop_if_overdue())
    })?;
    let (mut memberships, mut profiles) = (folder.draft()?, Counts::new(width, folder)?);
    task.for_each_user(known.as_ref(), |all, own| {
        with_pairs(own, &mut |pairs| {
            memberships.append(&[Membership::of_counts(pairs, all)])?;
            profiles.push(pairs)
        })
    })?;
    Ok(Tables { memberships, counts, totals, of_items: Some((profiles, clusters)) })
}
