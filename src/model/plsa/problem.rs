//! What is to be fitted: a dataset's cells, or one topic's share of them.

use super::Settings;
use super::anchors::Anchors;
use super::settings::TopicRange;
use crate::error::Result;
use crate::job::Job;
use crate::model::sweeps::{Demand, Layout, Relayout, View};
use crate::store::{Folder, Source, first_values};

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub view: View<'a>,
    /// A `u32` for each item. They stay on disk, as the tables can put the memory to better use.
    pub visitors: &'a dyn Source,
    pub items: usize,
    /// The items that have a visitor.
    pub visited: usize,
    pub topics: TopicRange,
    pub settings: &'a Settings,
    pub anchors: &'a Anchors,
    pub relayout: Relayout<'a>,
    pub folder: &'a Folder,
    pub job: &'a Job<'a>,
}

impl Problem<'_> {
    pub fn layout(&self, demand: Demand) -> Result<Layout> {
        Layout::plan(self.view.matrix, &first_values(self.visitors, self.items)?, demand, self.job.memory)
            .map(self.relayout)
    }
}
