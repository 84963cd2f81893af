//! What a fit takes from a previous model: the clusters that its users start in, and what the search found.

use super::clusters::Clusters;
use super::{MOST_SEGMENTS, Repulsion, Tuning};
use crate::error::Result;
use crate::model::Task;
use crate::store::Draft;

#[derive(Default)]
pub(super) struct Sequel {
    /// A cluster for each user, among so many.
    pub start: Option<Draft>,
    pub seeded: usize,
    /// Those of them that stay segments on easier terms than a new cluster becomes one.
    pub favoured: usize,
    pub repulsion: Option<Repulsion>,
    pub min_size: Option<u32>,
    max_clusters: Option<usize>,
}

impl Sequel {
    pub fn of(task: &Task, tuning: &Tuning) -> Result<Self> {
        let (users, most) = (task.dataset.shape().users, tuning.max_clusters.unwrap_or(MOST_SEGMENTS));
        let Some((previous, lineup)) = task.previous.zip(task.lineup(None, most.min(users as usize), &[])?) else {
            return Ok(Self::default());
        };
        let (start, summary) = (lineup.of_users(task.dataset, &task.folder, task.job)?, previous.model.summary());
        let seeded = start.as_ref().map_or(0, |_| lineup.seeds.len());
        // The same command as last time asks for no new search.
        let was_asked = |aim: usize| summary.flags.iter().flatten().any(|flag| *flag == format!("--clusters {aim}"));
        let keeps_tuning = seeded > 0 && tuning.repulsion.is_none() && tuning.clusters.is_none_or(was_asked);
        let Some(record) = previous.model.clope().filter(|_| keeps_tuning) else {
            return Ok(Self { start, seeded, ..Self::default() });
        };
        record.repulsion.check_for(task.dataset.shape().items)?;
        let min_size = (u64::from(record.min_size) * users / summary.fitted_on.users) as u32;
        Ok(Self {
            start,
            seeded,
            favoured: if tuning.min_size.is_none() && record.min_size > 1 { seeded } else { 0 },
            repulsion: Some(record.repulsion),
            min_size: tuning.min_size.or(Some(if record.min_size > 1 { min_size.max(2) } else { 1 })),
            max_clusters: tuning.max_clusters.or(Some(record.max_clusters as usize)).map(|own| own.min(users as usize)),
        })
    }

    /// The most clusters, where a first fit would allow so many.
    pub fn limit(&self, usual: usize) -> usize {
        self.max_clusters.unwrap_or(usual).max(self.seeded)
    }
}

/// Wide clusters cost a user little to join, so from a start with everybody placed, one may swallow the others. A fit
/// in which that happens starts again with more repulsion, up to so many times.
const MOST_RETRIES: u32 = 4;
const RAISE: f64 = 1.4;
/// Small clusters come and go, with under a hundredth of the users. Raising for those would never end.
const MOST_LOST: f64 = 0.02;

/// The repulsion after so many `retries`.
pub(super) fn raised(repulsion: Repulsion, retries: u32) -> Result<Repulsion> {
    let raise = |own: f64, _| (1000.0 + 1000.0 * (own - 1.0) * RAISE).ceil() / 1000.0;
    Repulsion::new((0..retries).fold(repulsion.get(), raise))
}

/// The users that each of the earlier clusters started with.
pub(super) struct Outset(Vec<u32>);

impl Sequel {
    /// There is none where the repulsion is not ours to raise.
    pub fn outset(&self, retries: u32) -> Result<Option<Outset>> {
        let Some(start) = self.start.as_ref().filter(|_| self.repulsion.is_some() && retries < MOST_RETRIES) else {
            return Ok(None);
        };
        let mut sizes = vec![0; self.seeded];
        for place in start.values::<u32>() {
            sizes.get_mut(place? as usize).into_iter().for_each(|size| *size += 1);
        }
        Ok(Some(Outset(sizes)))
    }
}

impl Outset {
    /// Whether some have lost most of their users, while together they have not.
    pub fn is_swallowed(&self, clusters: &Clusters) -> bool {
        let now =
            |slot: usize| if clusters.births[slot] == slot as u64 + 1 { clusters.shape(slot as u32).users } else { 0 };
        let sizes = self.0.iter().enumerate().map(|(slot, &before)| [before, now(slot)].map(u64::from));
        let [before, after] = sizes.clone().fold([0, 0], |all, own| [all[0] + own[0], all[1] + own[1]]);
        let lost: u64 = sizes.filter(|[before, now]| 3 * now < *before).map(|[before, now]| before - now).sum();
        5 * after >= 4 * before && lost as f64 > MOST_LOST * before as f64
    }
}
