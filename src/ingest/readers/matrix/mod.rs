//! Matrices: formats that give users and items by their positions.

pub(super) mod ldac;
pub(super) mod npz;
pub(super) mod triples;

use super::fill::fill;
use super::table::Dialect;
use super::{Task, side};
use crate::dataset::{LeftOut, MOST_IDS};
use crate::error::{Error, Result};
use crate::ingest::Input;
use crate::ingest::batch::{Batch, Position, Sink, Span};
use crate::ingest::cleaning::{Collector, Hint};
use crate::ingest::gather::vocabulary_of;
use crate::text::{count, counted};

/// The memory that an entry takes in a batch, besides its item's name.
const ENTRY_COST: usize = 120;
const MOST_IN_BATCH: usize = 1 << 13;

/// The names of a matrix's rows and columns.
struct Axes {
    /// What the first row is called, and the first column if there is no vocabulary.
    first: u64,
    /// The words one after another, and where each begins and the last ends.
    vocabulary: Option<(String, Vec<usize>)>,
    description: String,
}

impl Axes {
    /// `items` is the number of columns, if the file says.
    fn new(kind: &str, first: u64, items: Option<u64>, task: &Task) -> Result<Self> {
        let Some(path) = vocabulary_of(task.input, task.settings) else {
            task.cleaner.settle(Hint::None, &[]);
            return Ok(Self {
                first,
                vocabulary: None,
                description: format!("{kind}, whose items are numbered from {first}"),
            });
        };
        let (input, mut words, mut starts, mut memory) = (Input::File(path), String::new(), vec![0], 0);
        side::each_row(
            &input,
            task.settings,
            task.job,
            |_| Dialect::LINES,
            |row| {
                // Both lists grow by doubling.
                memory += 2 * (row.whole.len() + size_of::<usize>());
                if memory <= task.shares.window {
                    // A blank line is a column too, with no word.
                    starts.resize(row.line as usize, words.len());
                    words.push_str(&row.fields[0]);
                    starts.push(words.len());
                }
                Ok(())
            },
        )?;
        if memory > task.shares.window {
            return Err(task.shares.refusal(memory, format!("the vocabulary {input}"), task.job));
        }
        let len = starts.len() as u64 - 1;
        if let Some(items) = items.filter(|&items| items != len) {
            let problem =
                format!("it has {}, and {} has {}", counted(len, "word"), task.input, counted(items, "column"));
            return Err(Error::input(&input, None, problem));
        }
        task.cleaner.settle(Hint::None, &[]);
        Ok(Self {
            first,
            vocabulary: Some((words, starts)),
            description: format!("{kind}, whose items are named by {input}"),
        })
    }

    fn words(&self) -> Option<u64> {
        self.vocabulary.as_ref().map(|(_, starts)| starts.len() as u64 - 1)
    }

    fn longest_name(&self) -> usize {
        let lengths = self.vocabulary.iter().flat_map(|(_, starts)| starts.windows(2).map(|pair| pair[1] - pair[0]));
        lengths.max().unwrap_or(0).max(10)
    }

    #[inline(always)]
    fn item(&self, column: u64, out: &mut Collector) -> Span {
        let word = self
            .vocabulary
            .as_ref()
            .map(|(words, starts)| &words[starts[column as usize]..starts[column as usize + 1]]);
        match word.filter(|word| !word.is_empty()) {
            Some(word) => out.text.push(word.as_bytes()),
            None => out.text.push_number(self.first + column),
        }
    }

    /// Adds an entry. `last` is the row of the entry before, and its user.
    #[inline(always)]
    fn visit(
        &self,
        [row, column]: [u64; 2],
        count: f64,
        last: &mut Option<(u64, Result<Span, LeftOut>)>,
        out: &mut Collector,
    ) -> Result<(), LeftOut> {
        let user = last.filter(|&(own, _)| own == row).map_or_else(|| self.user(row, out), |(_, user)| user);
        *last = Some((row, user));
        let (user, ()) = (user?, out.counts(count)?);
        let item = self.item(column, out);
        out.visit(user, item, count)
    }

    #[inline]
    fn user(&self, row: u64, out: &mut Collector) -> Result<Span, LeftOut> {
        let name = out.text.push_number(self.first + row);
        out.user(name)
    }

    /// Empty batches for a wave, and the entries that each has room for.
    fn wave(&self, task: &Task) -> (Vec<Batch>, u64) {
        let (wave, cost) =
            (2 * rayon::current_num_threads(), ENTRY_COST + 4 * self.longest_name() + 8 * task.cleaner.expansion());
        ((0..wave).map(|_| Batch::default()).collect(), (task.shares.text / cost / wave).clamp(1, MOST_IN_BATCH) as u64)
    }

    /// Names every row and column first, so that the empty ones exist and positions give the order. Returns the task
    /// of reading the entries.
    fn declare<'a>(&self, [users, items]: [u64; 2], task: &Task<'a>, sink: &mut Sink) -> Result<Task<'a>> {
        if users.max(items) > MOST_IDS {
            return Err(
                task.error(format!("the matrix has more than the limit of {} rows or columns", count(MOST_IDS)))
            );
        }
        task.job.memory.after(16 * items as usize, || format!("a matrix of {} columns", count(items)))?;
        task.announce(&self.description);
        let ((mut batches, batch_len), mut from) = (self.wave(task), task.from);
        while from.declared < users + items {
            for batch in &mut batches {
                let steps = from.declared..(users + items).min(from.declared + batch_len);
                from.declared = steps.end;
                batch.text.clear();
                let filled = fill(batch, task.cleaner, false, |_, out| {
                    for step in steps {
                        // A name that is excluded does not exist.
                        let _ = match step.checked_sub(users) {
                            None => self.user(step, out).map(|user| out.events.declare(user, Span::NONE)),
                            Some(column) => {
                                let item = self.item(column, out);
                                out.visit(Span::NONE, item, 0.0)
                            }
                        };
                    }
                    Ok(())
                });
                filled.map_err(|fault| task.error(fault.problem))?;
            }
            sink(&mut batches, Position { raw_bytes: 0, ..from })?;
        }
        Ok(Task { from, ..*task })
    }
}

/// Counts an entry whose user has been declared.
#[inline]
fn account(outcome: Result<(), LeftOut>, out: &mut Collector) {
    match outcome {
        Ok(()) => out.events.rows.use_row(),
        Err(reason) => out.leave_out(reason),
    }
}
