//! Finding new interests: groups of items that have risen together, and whose visitors lean to no earlier segment.
//!
//! The new articles of an old interest rise together too. Their visitors give them away, by visiting its other items.

use std::collections::HashMap;

use super::Data;
use crate::error::Result;
use crate::job::Job;
use crate::model::sample;
use crate::store::MIB;

/// An item has risen if it has this many times the visitors that its old share predicts, and a few more.
const RISE: f64 = 2.0;
const LEAST_VISITORS: f64 = 5.0;
/// A group with this part of an earlier segment's own items is that segment, growing.
const GROWING: f64 = 0.3;
const MOST_CANDIDATES: usize = 1024;
const MOST_BIRTHS: usize = 64;
/// A new interest has at least this part of an average segment's cells, and so many.
const LEAST_PART: f64 = 0.05;
const LEAST_CELLS: f64 = 30.0;
/// Items go together if they share this many times the visitors that chance gives, by so many standard errors.
const LEAST_LIFT: f64 = 1.5;
const LEAST_ERRORS: f64 = 3.0;
/// An interest takes this much more of its visitors' other cells than of anyone's.
const LEAST_DEVOTION: f64 = 0.05;
/// A group belongs to an earlier segment if its visitors have this part of the devotion to it that its own have.
const LEANING: f64 = 0.3;
const SAMPLE_CELLS: f64 = 4e6;
/// A user with more candidates than this says little of any pair, and would cost their square.
const MOST_OF_USER: usize = 128;

/// The candidates, the table of their pairs, and the counts of each group.
pub(super) fn memory(segments: usize) -> usize {
    4 * MOST_CANDIDATES * MOST_CANDIDATES + (4 * MOST_BIRTHS + 1500) * segments + MIB
}

/// An item, and a weight.
pub(in crate::model) type Weighted = (u32, f32);

/// The items that have risen most, each with the visitors that it has gained. `all` has each
/// item's visitors, and those that were predicted.
pub(super) fn candidates(all: impl Iterator<Item = Result<(u32, f64)>>) -> Result<Vec<Weighted>> {
    let mut best = crate::kernel::Top::new(MOST_CANDIDATES, 0.0);
    for (item, own) in (0..).zip(all) {
        let (visitors, expected) = own?;
        if f64::from(visitors) >= RISE * expected + LEAST_VISITORS {
            best.offer(item, (f64::from(visitors) - expected) as f32);
        }
    }
    Ok(best.into_sorted().map(|own| (own.id, own.score)).collect())
}

fn is_beyond_chance(found: f64, expected: f64) -> bool {
    found >= LEAST_LIFT * expected && found - expected >= LEAST_ERRORS * expected.max(1.0).sqrt()
}

fn weight(group: &[Weighted]) -> f64 {
    group.iter().map(|own| f64::from(own.1)).sum()
}

/// Visits a sample of the users' items.
fn for_each_drawn(data: &Data, job: &Job, mut visit: impl FnMut(&[u32])) -> Result<()> {
    let rate = SAMPLE_CELLS / data.dataset.shape().cells as f64;
    sample::for_each_drawn(data.dataset.matrix(), rate, job, |_, items, _| {
        visit(items);
        Ok(())
    })
}

/// Each candidate in turn joins the group that it shares most visitors with, or else begins one. So then does each group,
/// as a rare item alone may show no bond.
fn groups(candidates: &[Weighted], data: &Data, job: &Job) -> Result<Vec<Vec<Weighted>>> {
    let (len, places) = (candidates.len(), Lookup::from_iter((0..).zip(candidates).map(|(at, own)| (own.0, at))));
    let (mut shared, mut own, mut cells, mut pairs) = (vec![0u32; len * len], Vec::new(), 0.0, 0.0);
    for_each_drawn(data, job, |items| {
        own.clear();
        own.extend(items.iter().filter_map(|item| places.get(item)).map(|&at| at as usize));
        if own.len() <= MOST_OF_USER {
            let count = items.len() as f64;
            (cells, pairs) = (cells + count, pairs + count * (count - 1.0));
            own.iter().for_each(|a| own.iter().for_each(|b| shared[a * len + b] += 1));
        }
    })?;
    // Busy users visit any two items, so chance is reckoned from the users' own numbers of pairs.
    let (visitors, chance) = (|at: usize| f64::from(shared[at * len + at]), pairs / (cells * cells).max(1.0));
    let size = |group: &[usize]| group.iter().map(|&at| visitors(at)).sum::<f64>();
    let gather = |mut groups: Vec<Vec<usize>>, own: Vec<usize>| {
        let bond = |group: &[usize]| {
            let pairs = own.iter().flat_map(|at| group.iter().map(move |other| at * len + other));
            [pairs.map(|pair| f64::from(shared[pair])).sum::<f64>(), chance * size(&own) * size(group)]
        };
        let bonds = groups.iter().enumerate().map(|(number, group)| (number, bond(group)));
        let likely = bonds.filter(|&(_, [found, expected])| is_beyond_chance(found, expected));
        match likely.max_by(|(_, a), (_, b)| ((a[0] - a[1]) / a[0].sqrt()).total_cmp(&((b[0] - b[1]) / b[0].sqrt()))) {
            Some((number, _)) => groups[number].extend(own),
            None => groups.push(own),
        }
        groups
    };
    let groups = (0..len).map(|at| vec![at]).fold(Vec::new(), gather).into_iter().fold(Vec::new(), gather);
    Ok(groups.into_iter().map(|group| group.into_iter().map(|at| candidates[at]).collect()).collect())
}

type Lookup = HashMap<u32, u32, foldhash::fast::RandomState>;

/// The items of each new interest, the largest first. The model had so many `segments`, and those that live on
/// are `known` by the items that are clearly their own.
pub(super) fn find(
    candidates: &[Weighted],
    (known, segments): (&[Vec<Weighted>], usize),
    data: &Data,
    job: &Job,
) -> Result<Vec<Vec<Weighted>>> {
    let least = LEAST_CELLS.max(LEAST_PART * data.dataset.shape().cells as f64 / segments as f64);
    if weight(candidates) < least {
        return Ok(Vec::new());
    }
    let mut groups = groups(candidates, data, job)?;
    let is_growing = |group: &[Weighted]| {
        let members = Lookup::from_iter(group.iter().map(|own| (own.0, 0)));
        let part = |items: &[Weighted]| {
            items.iter().filter(|own| members.contains_key(&own.0)).map(|own| f64::from(own.1)).sum::<f64>()
                / weight(items)
        };
        known.iter().any(|own| part(own) >= GROWING)
    };
    groups.retain(|group| group.len() > 1 && weight(group) >= least && !is_growing(group));
    groups.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    groups.truncate(MOST_BIRTHS);
    if groups.is_empty() {
        return Ok(groups);
    }

    let company = Company::of(known, &groups, candidates, data, job)?;
    let is_new = |&(group, _): &(usize, _)| {
        company.devotion(known.len() + group) >= LEAST_DEVOTION
            && (0..known.len()).all(|own| !company.leans(group, own))
    };
    Ok(groups.into_iter().enumerate().filter(is_new).map(|own| own.1).collect())
}

/// What else the visitors of some sets of items visit. The sets are the earlier segments', and then the groups.
struct Company {
    known: usize,
    /// For each set: its share of all the cells. Then, summed over its cells, the user's other cells: those in the same
    /// set, and all of them.
    shares: Vec<f64>,
    within: Vec<f64>,
    others: Vec<f64>,
    /// For each group, the same sum of the cells in each earlier segment.
    across: Vec<Vec<f32>>,
}

impl Company {
    fn of(
        known: &[Vec<Weighted>],
        groups: &[Vec<Weighted>],
        risen: &[Weighted],
        data: &Data,
        job: &Job,
    ) -> Result<Self> {
        let mut sets = Lookup::default();
        (0..).zip(known).for_each(|(at, own)| own.iter().for_each(|&(item, _)| _ = sets.entry(item).or_insert(at)));
        risen.iter().for_each(|own| _ = sets.remove(&own.0));
        sets.extend(
            (known.len() as u32..).zip(groups).flat_map(|(at, group)| group.iter().map(move |own| (own.0, at))),
        );
        let zeros = vec![0.0; known.len() + groups.len()];
        let (across, known) = (vec![vec![0.0; known.len()]; groups.len()], known.len());
        let mut all = Self { known, shares: zeros.clone(), within: zeros.clone(), others: zeros, across };
        let (mut own, mut cells) = (Vec::new(), 0.0);
        for_each_drawn(data, job, |items| {
            own.clear();
            own.extend(items.iter().filter_map(|item| sets.get(item)).map(|&set| set as usize));
            own.sort_unstable();
            // Each user has one say for each of its cells, or a few busy ones would decide.
            let (earlier, say) =
                (&own[..own.partition_point(|&set| set < known)], 1.0 / (items.len().max(2) - 1) as f64);
            cells += items.len() as f64;
            for (set, count) in own.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)) {
                all.shares[set] += count;
                all.within[set] += count * (count - 1.0) * say;
                all.others[set] += count * (items.len() - 1) as f64 * say;
                if let Some(group) = set.checked_sub(known) {
                    earlier.iter().for_each(|&other| all.across[group][other] += (count * say) as f32);
                }
            }
        })?;
        all.shares.iter_mut().for_each(|share| *share /= cells);
        Ok(all)
    }

    /// How much more of their other cells a set's visitors give it than anyone does.
    fn devotion(&self, set: usize) -> f64 {
        self.within[set] / self.others[set].max(1.0) - self.shares[set]
    }

    /// Whether a group's visitors are nearly as devoted to an earlier segment as its own are.
    fn leans(&self, group: usize, segment: usize) -> bool {
        let (found, others) = (f64::from(self.across[group][segment]), self.others[self.known + group]);
        let excess = found - others * self.shares[segment];
        // A segment of what everybody visits has no devotion to speak of, so a part of that would mean nothing.
        let clear = (LEAST_LIFT - 1.0) * self.shares[segment] * (1.0 - self.shares[segment]);
        let bar = if self.devotion(segment) >= clear { LEANING * self.devotion(segment) } else { clear };
        excess >= bar * others && excess >= found.sqrt()
    }
}
