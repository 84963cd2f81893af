//! A model's topics and profiles, whether it stores them or they follow from its clusters.

use std::sync::Arc;

use super::sparse::{HardProfiles, Shares};
use super::{Counts, Table};
use crate::error::Result;
use crate::model::{Method, Model, Segment};
use crate::store::{Sealed, Source, values};

impl Model {
    /// For each item, the weight of it that each topic explains.
    pub(crate) fn topics(&self) -> Result<Table> {
        self.expect_segments()?;
        let width = self.segments().len();
        let file: Arc<dyn Source + Send> = match self.item_counts()? {
            Some(counts) => Arc::new(counts),
            None => self.stored.file("topics")?,
        };
        Ok(Table { file, rows: self.items.len(), width })
    }

    /// The sum of each column of [`topics`](Self::topics).
    pub(crate) fn totals(&self) -> Vec<f64> {
        self.summary.totals()
    }

    pub(crate) fn profiles(&self) -> Result<Table> {
        self.expect_segments()?;
        let (totals, stored) = (self.totals(), &self.stored);
        let all: f64 = totals.iter().sum();
        let overall = totals.iter().map(|own| (own / all) as f32).collect();
        let file: Arc<dyn Source + Send> = match self.summary.method {
            Method::Plsa(_) => stored.file("profiles")?,
            _ if self.is_of_items() => {
                Arc::new(Shares { counts: self.counts(["profile_starts", "profile_counts"])?, overall })
            }
            _ => Arc::new(HardProfiles { memberships: stored.file("memberships")?, overall }),
        };
        Ok(Table { file, rows: self.users.len(), width: totals.len() })
    }

    /// The [`topics`](Self::topics) of hard clusters, as they are stored.
    pub(crate) fn item_counts(&self) -> Result<Option<Counts<Arc<Sealed>>>> {
        (self.has_segments() && self.plsa().is_none()).then(|| self.counts(["starts", "counts"])).transpose()
    }

    pub(in crate::model) fn counts(&self, [starts, counts]: [&str; 2]) -> Result<Counts<Arc<Sealed>>> {
        Ok(Counts {
            starts: self.stored.file(starts)?,
            counts: self.stored.file(counts)?,
            width: self.segments().len(),
        })
    }

    /// Where the clusters are of items: for each item, its segment and its visitors.
    pub fn item_segments(&self) -> Result<impl Iterator<Item = Result<Option<[u32; 2]>>>> {
        let Counts { starts, counts, .. } = self.counts(["starts", "counts"])?;
        let (len, mut before) = (counts.len() / 8, 0);
        let mut pairs = values::<[u32; 2]>(counts, len);
        Ok(values::<u64>(starts, self.items.len() + 1).skip(1).map(move |end| {
            let end = end?;
            let pair = if std::mem::replace(&mut before, end) < end { pairs.next().transpose()? } else { None };
            Ok(pair.map(|[column, visitors]| [self.ids_by_column[column as usize], visitors]))
        }))
    }

    /// Visits P(topic | user), some whole rows at a time.
    pub fn for_each_profile(&self, visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        self.scan_table(self.profiles()?, |_| 1.0, visit)
    }

    /// Visits P(item | topic), some whole rows at a time. A row is an item.
    pub fn for_each_topic_row(&self, visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        self.scan_table(self.topics()?, |segment| segment.weight.recip(), visit)
    }

    /// Visits P(topic | item), some whole rows at a time. An item that nobody visited has P(topic).
    pub fn for_each_item_profile(&self, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let overall: Vec<_> = self.segments_by_id().map(|segment| segment.weight as f32).collect();
        let mut profiles = Vec::new();
        self.scan_table(
            self.topics()?,
            |_| 1.0,
            |rows| {
                profiles.clear();
                for row in rows.chunks_exact(overall.len()) {
                    let row = if row.iter().any(|&weight| weight > 0.0) { row } else { &overall };
                    let scale = crate::dataset::sum(row).recip();
                    profiles.extend(row.iter().map(|&weight| (f64::from(weight) * scale) as f32));
                }
                visit(&profiles)
            },
        )
    }

    pub(crate) fn scan_table(
        &self,
        table: Table,
        scale: impl Fn(&Segment) -> f64,
        visit: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let columns: Vec<_> = self.segments_by_id().map(|segment| (segment.column, scale(segment))).collect();
        table.scan_columns(&columns, visit)
    }
}
