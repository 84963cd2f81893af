//! Tables that are kept by column. One worker decodes the columns that are needed into text, a wave ahead of those
//! that clean it.

use rayon::prelude::*;

use super::fill::fill;
use super::values::Values;
use super::{Fault, Task};
use crate::error::Result;
use crate::ingest::batch::{Batch, Position, Sink, Span};
use crate::ingest::cleaning::Collector;
use crate::ingest::rows::{MOST_COLUMNS, Plan, SAMPLE_ROWS, Sample};
use crate::text::count;

/// Rows that are decoded at a time, after which a slab is measured. A row with a list may be of any size.
const STEP: usize = 256;
const STEP_OF_LISTS: usize = 4;
/// A slab and its events then stay in the second-level cache.
pub(super) const LARGEST_SLAB: usize = 512 << 10;
/// The memory of a value besides its text: its span in two waves, and a share of a mention, an event and a miss.
const VALUE_COST: usize = 16;

/// Some rows of the needed columns.
#[derive(Default)]
pub(super) struct Slab {
    pub text: Vec<u8>,
    pub columns: Vec<Values>,
    /// In the file, from 0.
    pub first_row: u64,
    pub rows: usize,
}

impl Slab {
    fn bytes(&self) -> usize {
        self.text.len() + VALUE_COST * self.columns.iter().map(|own| own.spans.len()).sum::<usize>()
    }

    /// Empties it, for so many `columns` and about so many `bytes`.
    pub fn begin(&mut self, first_row: u64, columns: usize, bytes: usize) {
        // What one long row has made large must not stay so, or several would add up.
        if self.text.capacity().max(self.bytes()) > 4 * bytes {
            *self = Self::default();
        }
        self.text.clear();
        self.columns.resize_with(columns, Values::default);
        self.columns.iter_mut().for_each(Values::clear);
        (self.first_row, self.rows) = (first_row, 0);
    }

    /// The rows to add next: as many as would fill it, to judge by those in it. There are none once it is full.
    pub fn step(&self, most_rows: u64, bytes: usize, has_list: bool) -> Option<usize> {
        let (room, most) = (bytes.checked_sub(self.bytes() + 1)?, if has_list { STEP_OF_LISTS } else { STEP });
        let step = (self.rows * room / self.bytes().max(1)).clamp(1, most).min(4 * self.rows + 1);
        Some((most_rows - self.rows as u64).min(step as u64) as usize).filter(|&rows| rows > 0)
    }
}

pub(super) struct Table {
    plan: Plan,
    /// The stored columns that are read, and the values of those that are folders.
    pub stored: Vec<usize>,
    constants: Vec<(usize, String)>,
    width: usize,
}

impl Table {
    /// `first_rows` fills a slab with the start of one column, and says whether it could.
    pub fn new(
        (mut names, partitions): (Vec<String>, Vec<(String, String)>),
        first_rows: impl Fn(usize, &mut Slab) -> bool,
        task: &Task,
    ) -> Result<Self, String> {
        let (stored_len, mut constants) = (names.len(), Vec::new());
        for (name, value) in partitions {
            if !names.contains(&name) {
                constants.push((names.len(), value));
                names.push(name);
            }
        }
        if names.len() > MOST_COLUMNS {
            return Err("the file has more than the limit of 10,000 columns".into());
        }
        // A column that cannot be read is reported when it is needed.
        let first_values = |column: usize| {
            if let Some((_, value)) = constants.iter().find(|(own, _)| *own == column) {
                return vec![value.clone(); SAMPLE_ROWS];
            }
            let mut slab = Slab::default();
            if !first_rows(column, &mut slab) {
                return Vec::new();
            }
            let value = |row| String::from_utf8_lossy(slab.columns[0].of_row(row)[0].of(&slab.text)).trim().to_owned();
            (0..slab.rows).map(value).collect()
        };
        let mut sample = Sample::new(Some(names.clone()), names.len(), first_values);
        sample.is_nested = true;
        let plan = Plan::new(&mut sample, None, task.settings, task.cleaner)?;
        drop(sample);
        let stored: Vec<_> = plan.needed().into_iter().filter(|&column| column < stored_len).collect();
        let mut depths = stored.iter().map(|&column| names[column].matches("[]").count()).filter(|&depth| depth > 0);
        if depths.next().is_some_and(|first| depths.any(|depth| depth != first)) {
            return Err(
                "a list and a list within it cannot both be read; choose the columns with --item and --count".into()
            );
        }
        if stored.is_empty() {
            return Err("the user and the item cannot both be the names of folders".into());
        }
        Ok(Self { plan, stored, constants, width: names.len() })
    }

    /// A fault is at a row of the slab.
    fn take(&self, slab: &Slab, out: &mut Collector) -> Result<(), Fault> {
        let mut fields = vec![Span::NONE; self.width];
        self.constants.iter().for_each(|(column, value)| fields[*column] = out.text.push(value.as_bytes()));
        for row in 0..slab.rows {
            for element in 0..slab.columns.iter().map(|values| values.of_row(row).len()).max().unwrap_or(0) {
                for (&column, values) in self.stored.iter().zip(&slab.columns) {
                    let own = values.of_row(row);
                    fields[column] = own[element.min(own.len() - 1)];
                }
                let in_row = |problem| format!("row {}: {problem}", count(slab.first_row + row as u64 + 1));
                self.plan.take(&fields, out).or_else(|problem| out.malformed(0, in_row(problem)))?;
            }
        }
        Ok(())
    }

    /// `next` replaces a slab with up to so many rows, of about so many bytes; past the end it has no rows.
    /// `raw_bytes` tells how much of the file so many rows are.
    pub fn read(
        &self,
        (kind, task): (&str, &Task),
        mut next: impl FnMut(u64, usize, &mut Slab) -> Result<()> + Send,
        raw_bytes: impl Fn(u64) -> u64,
        sink: &mut Sink,
    ) -> Result<()> {
        task.announce(&format!("{kind}{}", self.plan.description));
        let wave = 4 * rayon::current_num_threads();
        // A slab stands in two waves and a batch, and its events take up to three times as much.
        let room = (task.shares.text / (6 + task.cleaner.expansion())).max(1);
        let slab_bytes = (room / wave).clamp(1, LARGEST_SLAB);
        let mut decode = |slabs_of_wave: &mut [Slab]| {
            let mut bytes = 0;
            for slab in slabs_of_wave {
                let most_rows = if bytes < wave * slab_bytes { u64::MAX } else { 0 };
                next(most_rows, slab_bytes, slab)?;
                bytes += slab.bytes();
                if slab.bytes() > room.max(LARGEST_SLAB) {
                    let work = format!("row {} of {}", count(slab.first_row + slab.rows as u64), task.input);
                    return Err(task.job.memory.refusal((slab.bytes() / room + 1) * task.job.memory.spare(), work));
                }
            }
            Ok(())
        };
        let [mut now, mut later] = [(); 2].map(|()| (0..wave).map(|_| Slab::default()).collect::<Vec<_>>());
        let mut batches: Vec<Batch> = (0..wave).map(|_| Batch::default()).collect();
        decode(&mut now)?;
        while let Some(last) = now.iter().rposition(|slab| slab.rows > 0) {
            let mut decoded = Ok(());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| decoded = decode(&mut later));
                let batches = &mut batches[..=last];
                let filled = batches.par_iter_mut().zip(&mut now).with_max_len(1).map(|(batch, slab)| {
                    std::mem::swap(&mut batch.text, &mut slab.text);
                    fill(batch, task.cleaner, false, |_, out| self.take(slab, out))
                });
                filled
                    .collect::<Vec<_>>()
                    .into_iter()
                    .try_for_each(|own| own.map_err(|fault| task.error(fault.problem)))?;
                let offset = now[last].first_row + now[last].rows as u64;
                sink(batches, Position { offset, raw_bytes: raw_bytes(offset), ..task.from })
            })?;
            decoded?;
            batches
                .iter_mut()
                .filter(|batch| batch.text.len() + VALUE_COST * batch.numbered.len() > 4 * slab_bytes)
                .for_each(|batch| *batch = Batch::default());
            std::mem::swap(&mut now, &mut later);
        }
        Ok(())
    }
}
