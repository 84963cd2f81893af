//! Hierarchical topics: each topic's share of the cells is fitted in turn, as a dataset would be.

mod shares;

use serde::{Deserialize, Serialize};
pub(super) use shares::GATHERING_MEMORY;
use shares::Part;

use super::fold_in::Folded;
use super::problem::Problem;
use super::settings::TopicRange;
use super::training::{Outset, train};
use super::{Settings, search};
use crate::dataset::{Dataset, Weights};
use crate::error::{Result, both};
use crate::job::{Job, Unit};
use crate::model::Table;
use crate::model::naming::name_after;
use crate::model::segments::{Segment, Subtopic};
use crate::model::sweeps::{Demand, Sweeps, View};
use crate::model::{Membership, TELLING_ITEMS, TellingItem, telling};
use crate::store::{Checkpoints, Draft, Folder, MIB, Mark, Sorter, Source, values};

/// A topic is split if that lowers the log of its held-out perplexity by this much.
const LEAST_GAIN: f64 = 0.05;

/// About a share and a half for each cell, in the sort and after it.
pub(super) const DISK_A_CELL: u64 = 36;

/// The memory that splitting would like, or a refusal. The whole matrix stands in for a topic's part of it.
pub(super) fn memory(whole: &Problem) -> Result<usize> {
    let Some(most) = whole.settings.subtopics else { return Ok(0) };
    let topics = TopicRange { least: 1, most: most.min(whole.visited) };
    let search = search::memory(&Problem { topics, settings: &Settings::default(), ..*whole });
    let (search, part) = both(search, Part::memory(whole.items, whole.job))?;
    Ok(search.max(part))
}

/// The splitting of all topics, as far as it has got.
pub(super) struct Split {
    shares: Draft,
    /// The subtopics' telling items.
    telling: Draft,
    /// Pairs of a user and its subtopic.
    members: Draft,
    found: Found,
}

#[derive(Clone, Serialize, Deserialize)]
struct Found {
    /// The number of each topic's shares.
    counts: Vec<u64>,
    /// For each topic so far.
    subtopics: Vec<Vec<Subtopic>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSplit([Mark; 3], Found);

impl Split {
    pub fn new(sweeps: Sweeps, folded: &Folded, totals: &[f64], folder: &Folder, job: &Job) -> Result<Self> {
        let (shares, counts) = shares::gather(sweeps, folded, totals, folder, job)?;
        let found = Found { counts, subtopics: Vec::new() };
        Ok(Self { shares, telling: folder.draft()?, members: folder.draft()?, found })
    }

    pub fn save(&self, checkpoints: &mut Checkpoints) -> Result<SavedSplit> {
        let [shares, telling, members] =
            [&self.shares, &self.telling, &self.members].map(|draft| checkpoints.mark(draft));
        Ok(SavedSplit([shares?, telling?, members?], self.found.clone()))
    }

    pub fn resume(SavedSplit(marks, found): SavedSplit, checkpoints: &mut Checkpoints) -> Result<Self> {
        let [shares, telling, members] = marks.map(|mark| checkpoints.take(mark));
        Ok(Self { shares: shares?, telling: telling?, members: members?, found })
    }

    /// Splits the topics that are still to do. `after_topic` may save what is done.
    pub fn extend(
        &mut self,
        whole: &Problem,
        dataset: &Dataset,
        mut after_topic: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        let topics = self.found.counts.len();
        whole.job.watch.stage("Splitting topics", Some(topics as u64), Unit::Topics);
        after_topic(self)?;
        for topic in self.found.subtopics.len()..topics {
            let start: u64 = self.found.counts[..topic].iter().sum();
            let subtopics = whole.job.hushed(|job| {
                let part =
                    Part::new(&self.shares, start..start + self.found.counts[topic], whole.items, whole.folder, job)?;
                self.split(&part, whole, dataset, job)
            })?;
            self.found.subtopics.push(subtopics);
            whole.job.watch.reached(topic as u64 + 1);
            after_topic(self)?;
        }
        Ok(())
    }

    fn split(&mut self, part: &Part, whole: &Problem, dataset: &Dataset, job: &Job) -> Result<Vec<Subtopic>> {
        let (folder, matrix) = (whole.folder, part.chunks.matrix());
        let most = whole.settings.subtopics.unwrap_or(0).min(part.items).min(matrix.users() as usize);
        if most < 2 {
            return Ok(Vec::new());
        }
        let problem = Problem {
            view: View::of(matrix, &Weights::AS_THEY_ARE),
            visitors: &part.visitors,
            items: part.items,
            visited: part.items,
            topics: TopicRange { least: 2, most },
            settings: &Settings { seed: whole.settings.seed, weight: whole.settings.weight, ..Settings::default() },
            anchors: &Default::default(),
            relayout: whole.relayout,
            folder,
            job,
        };
        let unsaved = &mut Checkpoints::new(folder, None, job);
        let (plan, start) = search::search(&problem, Default::default(), unsaved)?;
        if !plan.held_out.is_some_and(|score| score.reliable && score.gain() >= LEAST_GAIN) {
            return Ok(Vec::new());
        }
        let layout = problem.layout(Demand::training(plan.topics))?;
        let (mut trained, mut folded) =
            (train(&problem, Outset::New(plan, start), (layout, 1.0), unsaved)?, Folded::new(folder)?);
        let history = &trained.snapshot.history;
        folded.extend(&mut trained.trainer.sweeps, (&history.totals, history.plan.prior), job, |_| Ok(()))?;
        drop(trained.trainer);

        // The segment's own users, each with its strongest column.
        let members = || {
            let users = values::<[u32; 2]>(&part.users, matrix.users().into());
            let member = |(user, membership): (Result<[u32; 2]>, Result<Membership>)| {
                let ([user, is_member], column) = (user?, membership?.segment().ok());
                Ok(column.filter(|_| is_member == 1).map(|column| (user, column as usize)))
            };
            users.zip(values(&folded.memberships, matrix.users().into())).map(member).filter_map(Result::transpose)
        };
        let (mut sizes, mut order) = (vec![0; layout.columns], Vec::from_iter(0..layout.columns));
        members().try_for_each(|member| member.map(|(_, column)| sizes[column] += 1))?;
        order.sort_by_key(|&column| std::cmp::Reverse(sizes[column]));
        for member in members() {
            let (user, column) = member?;
            self.members.append(&[user, order.iter().take_while(|&&other| other != column).count() as u32])?;
        }

        let (mut lists, weight) = (
            telling::find(&Table::of_draft(&trained.snapshot.topics, history.totals.len()), &history.totals, job)?,
            history.totals.iter().sum::<f64>(),
        );
        for telling in lists.iter_mut().flatten() {
            part.item_ids.read_at(4 * u64::from(telling.item), bytemuck::bytes_of_mut(&mut telling.item))?;
        }
        let first_list =
            self.found.counts.len() + self.telling.len() as usize / size_of::<[TellingItem; TELLING_ITEMS]>();
        telling::append(&lists, &mut self.telling)?;
        let subtopic = |(id, column): (u32, usize)| {
            let (name, share) =
                (name_after(&lists[column], |item| dataset.shown(item))?, history.totals[column] / weight);
            Ok(Subtopic { id, name, users: sizes[column], share, list: first_list + column })
        };
        (0..).zip(order).map(subtopic).collect()
    }

    /// Adds the subtopics to their segments and to the topics' `telling` items. Returns the users' memberships, with
    /// their subtopics.
    pub fn finish(
        mut self,
        segments: &mut [Segment],
        telling: &mut Draft,
        memberships: &Draft,
        folder: &Folder,
        job: &Job,
    ) -> Result<Draft> {
        segments
            .iter_mut()
            .for_each(|segment| segment.subtopics = std::mem::take(&mut self.found.subtopics[segment.column]));
        self.telling.scan(self.telling.len(), MIB, |window| telling.append(&window))?;
        let mut sorter = Sorter::<[u32; 2]>::new(folder, job.memory.spare().min(64 * MIB) / 2)?;
        self.members.scan(self.members.len(), MIB, |window| sorter.extend(window.cast()))?;
        let mut users =
            (0..).zip(values::<Membership>(memberships, memberships.len() / size_of::<Membership>() as u64));
        let mut completed = folder.draft()?;
        sorter.drain(folder, job, |members| {
            for &[member, subtopic] in members {
                for (user, membership) in users.by_ref() {
                    if user == member {
                        completed.append(&[membership?.with_subtopic(subtopic)])?;
                        break;
                    }
                    completed.append(&[membership?])?;
                }
            }
            Ok(())
        })?;
        users.try_for_each(|(_, membership)| completed.append(&[membership?]))?;
        Ok(completed)
    }
}
