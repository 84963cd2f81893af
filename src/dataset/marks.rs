//! The items that mark one user out from the others.

use serde::Serialize;

use super::{Dataset, RowWeights, Weigh, Weighting};
use crate::error::{MemoryContext, Result};
use crate::job::Job;
use crate::store::value_at;

#[derive(Debug, Serialize)]
pub struct MarkingItem {
    pub item: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub count: f32,
    pub visitors: u32,
    pub tfidf: f32,
}

impl Dataset {
    /// Up to `top` of a user's items, by falling TF-IDF.
    pub fn marking_items(&self, name: &str, top: usize, job: &Job) -> Result<Vec<MarkingItem>> {
        self.load_privacy_policy()?.enforce_item_visibility()?;
        let (user, matrix) = (self.users.require(name, "the dataset has no user")?, self.matrix());
        let needed = 4 * self.shape().items as usize + matrix.chunk_memory() + 16 * matrix.most_cells();
        job.memory.after(needed, || "weighing this dataset's items".into()).mark_last_check("show")?;
        let (mut reader, mut weights) = (matrix.reader(), Vec::new());
        let (items, counts) = reader.row(user)?;
        RowWeights::new(Weighting::Tfidf, self)?.of_row((items, counts), &mut weights);
        let mut cells: Vec<_> = (0..items.len() as u32).collect();
        cells.sort_unstable_by(|&a, &b| weights[b as usize].total_cmp(&weights[a as usize]).then(a.cmp(&b)));
        let describe = |&cell: &u32| {
            let (item, count, tfidf) = (items[cell as usize], counts[cell as usize], weights[cell as usize]);
            let visitors = value_at(&self.stored.file("visitors")?, item)?;
            Ok(MarkingItem { item: self.items.get(item)?, label: self.labels.get(item)?, count, visitors, tfidf })
        };
        cells.iter().take(top).map(describe).collect()
    }
}
