//! Segments in the user's own terms: the means and lifts of what is known of their users.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::{READING_MEMORY, Task};
use crate::error::{Error, MemoryContext, Result};
use crate::ingest::side::{self, Cell, Row};
use crate::ingest::{Decimal, Input, UserIndex};
use crate::job::Unit;
use crate::model::{Figure, NO_SEGMENT, description};
use crate::store::{Draft, shed_memory};
use crate::text::{count, counted, printable, quoted};

/// No figure rests on fewer users.
const LEAST_GROUP: u32 = 5;
const MOST_COLUMNS: usize = 100;
/// A column of text with more is of names, dates or addresses.
const MOST_VALUES: usize = 1000;
/// Of a column, for each segment.
const VALUES_KEPT: usize = 10;
const LONGEST_VALUE: usize = 80;
/// A column is of numbers if this part of its cells are.
const MOSTLY: f64 = 0.9;
/// Endings of the names of numbers that have no mean.
const CODES: [&str; 8] = ["id", "code", "zip", "zipcode", "postcode", "postal", "phone", "sku"];
/// Parts of the names of columns in which even a short number may be a user's id.
const PEOPLE: [&str; 5] = ["user", "customer", "member", "refer", "invite"];

/// One such as a store's may be like a user's id by chance.
fn is_short_number(value: &str) -> bool {
    value.len() <= 5 && value.bytes().all(|own| own.is_ascii_digit())
}

/// For each segment, the users and the sum of their numbers.
type Sums = Vec<(u32, f64)>;

/// A column, counted both as numbers and as text until its end shows which it is.
struct Column {
    name: String,
    /// The cells that are neither empty nor markers.
    filled: u64,
    /// With a decimal point, and with a decimal comma.
    sums: [Sums; 2],
    /// A cell that reads differently with each, and whether the point is in doubt.
    ambiguous: Option<(String, bool)>,
    /// A cell that has a digit and is no number, such as `1.2M`.
    unreadable: Option<String>,
    /// By their lower case: the first spelling, and the users in each segment. It is given up past the limit.
    values: Option<HashMap<String, (String, Vec<u32>)>>,
}

/// The memory of a [`Column`] with `value_count` distinct values.
fn compute_column_bytes(segment_count: usize, value_count: usize) -> usize {
    32 * segment_count + value_count * (4 * segment_count + 400)
}

/// Stands in for the columns once they exceed the budget, and finds the most that they would take. It holds only hashes
/// of their values: under 2 MiB at the limits.
struct MemoryEstimator {
    segment_count: usize,
    /// For each column, the hashes of the keys of [`Column::values`].
    value_hashes: Vec<Option<HashSet<u64>>>,
    peak_bytes: usize,
}

impl MemoryEstimator {
    fn from_columns(columns: Vec<Column>, segment_count: usize) -> Self {
        let peak_bytes = columns.iter().map(Column::memory).sum();
        let hash_values = |column: Column| Some(column.values?.keys().map(|key| xxh3_64(key.as_bytes())).collect());
        Self { segment_count, value_hashes: columns.into_iter().map(hash_values).collect(), peak_bytes }
    }

    fn add_row<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) {
        for cell in cells {
            let column = &mut self.value_hashes[cell.column];
            if let Some(hashes) = column {
                hashes.insert(xxh3_64(printable(cell.text, LONGEST_VALUE).to_lowercase().as_bytes()));
            }
            column.take_if(|hashes| hashes.len() > MOST_VALUES);
        }
        let value_counts = self.value_hashes.iter().map(|hashes| hashes.as_ref().map_or(0, HashSet::len));
        let bytes = value_counts.map(|value_count| compute_column_bytes(self.segment_count, value_count)).sum();
        self.peak_bytes = self.peak_bytes.max(bytes);
    }
}

impl Column {
    fn new(name: &str, segments: usize) -> Self {
        let sums = [(); 2].map(|()| vec![(0, 0.0); segments]);
        Self {
            name: printable(name, LONGEST_VALUE),
            filled: 0,
            sums,
            ambiguous: None,
            unreadable: None,
            values: Some(HashMap::new()),
        }
    }

    fn memory(&self) -> usize {
        compute_column_bytes(self.sums[0].len(), self.values.as_ref().map_or(0, HashMap::len))
    }

    fn add(&mut self, cell: &Cell, segment: usize, row: &Row) {
        self.filled += u64::from(!cell.is_marker);
        for (sums, number) in self.sums.iter_mut().zip(cell.numbers).filter(|_| !cell.is_marker) {
            sums[segment] = number.map_or(sums[segment], |own| (sums[segment].0 + 1, sums[segment].1 + own));
        }
        if cell.numbers == [None; 2] && !cell.is_marker && cell.text.bytes().any(|byte| byte.is_ascii_digit()) {
            self.unreadable.get_or_insert_with(|| cell.text.into());
        }
        if matches!(cell.numbers, [Some(a), Some(b)] if a != b) {
            self.ambiguous
                .get_or_insert_with(|| (cell.text.into(), cell.text.contains(',') || row.whole.contains(';')));
        }
        if let Some(values) = &mut self.values {
            let text = printable(cell.text, LONGEST_VALUE);
            values.entry(text.to_lowercase()).or_insert_with(|| (text, vec![0; self.sums[0].len()])).1[segment] += 1;
        }
        self.values.take_if(|values| values.len() > MOST_VALUES);
    }

    /// What is to be said of it, or why nothing is.
    fn settle(self, index: &mut UserIndex, task: &Task) -> Result<Option<Settled>, String> {
        let [point, comma] = self.sums.each_ref().map(|sums| sums.iter().map(|own| u64::from(own.0)).sum::<u64>());
        let (numbers, name) = (point.max(comma), quoted(self.name.as_bytes()));
        let last_word = self.name.rsplit([' ', '_', '-', '.']).next().unwrap_or_default().to_lowercase();
        let is_code = CODES.contains(&&*last_word) || self.name.ends_with("Id");
        if numbers == 0 || is_code || (numbers as f64) < MOSTLY * self.filled as f64 {
            let Some(values) = self.values else {
                task.job.watch.note(&format!("The column {name} has over 1,000 different values, and is left out."));
                return Ok(None);
            };
            let mut values: Vec<_> =
                values.into_values().map(|(value, users)| (value, users.iter().sum(), users)).collect();
            values.sort_unstable();
            let users = (0..self.sums[0].len()).map(|at| values.iter().map(|own| own.2[at]).sum()).collect();
            let lower_name = self.name.to_lowercase();
            let is_of_people = PEOPLE.iter().any(|own| lower_name.contains(own));
            let mut is_user = |value: &str| (is_of_people || !is_short_number(value)) && index.take(value).is_some();
            if values.extract_if(.., |own| is_user(&own.0)).count() > 0 {
                task.job.watch.note(&format!("The column {name} has users' ids, and those values are not shown."));
            }
            return Ok(Some(Settled::Values { name: self.name, values, users }));
        }
        let is_comma = match (task.reading.decimal, &self.ambiguous) {
            _ if point != comma => comma > point,
            (Some(mark), _) => mark == Decimal::Comma,
            (None, Some((text, true))) => {
                let text = quoted(text.as_bytes());
                return Err(format!(
                    "{text} in the column {name} can be read in two ways; pass --decimal point or --decimal comma"
                ));
            }
            (None, _) => false,
        };
        if let Some(text) = self.unreadable {
            let text = quoted(text.as_bytes());
            return Err(format!("{text} in the column {name} is no number; write it in digits, or leave it empty"));
        }
        if numbers < self.filled {
            let others = count(self.filled - numbers);
            task.job
                .watch
                .note(&format!("Warning: the column {name} is of numbers, but for {others} that are left out."));
        }
        let [with_point, with_comma] = self.sums;
        let mut sums = if is_comma { with_comma } else { with_point };
        // The mean of a column of two numbers tells how many have each.
        let values = self.values.iter().flatten().filter(|own| own.0.bytes().any(|byte| byte.is_ascii_digit()));
        for (_, (_, users)) in values.clone().filter(|_| values.clone().count() == 2) {
            sums.iter_mut().zip(users).filter(|own| (1..LEAST_GROUP).contains(own.1)).for_each(|own| *own.0 = (0, 0.0));
        }
        // With the groups that are not shown in it, a subtraction would give their means.
        let shown = sums.iter().filter(|own| own.0 >= LEAST_GROUP);
        let overall = shown.clone().map(|own| own.1).sum::<f64>() / shown.map(|own| f64::from(own.0)).sum::<f64>();
        Ok(Some(Settled::Numbers { name: self.name, sums, overall }))
    }
}

enum Settled {
    Numbers {
        name: String,
        sums: Sums,
        overall: f64,
    },
    /// Each value with its users in all and in each segment; and each segment's users that have any.
    Values {
        name: String,
        values: Vec<(String, u32, Vec<u32>)>,
        users: Vec<u32>,
    },
}

impl Settled {
    fn figures(&self, segment: usize) -> Vec<Figure> {
        let figure = |name: &String, value: Option<&String>, users: u32, mean: f64, overall: f64| {
            let lift = (overall > 0.0 && mean >= 0.0).then_some(mean / overall);
            (users >= LEAST_GROUP).then(|| Figure {
                attribute: name.clone(),
                value: value.cloned(),
                users,
                mean,
                overall,
                lift,
            })
        };
        match self {
            Self::Numbers { name, sums, overall } => {
                let (users, sum) = sums[segment];
                figure(name, None, users, sum / f64::from(users), *overall).into_iter().collect()
            }
            Self::Values { name, values, users } => {
                let (own_users, all_users) =
                    (f64::from(users[segment]), users.iter().copied().map(f64::from).sum::<f64>());
                // A share tells of the rest too.
                let leaves_few = |own: u32| (1..LEAST_GROUP).contains(&(users[segment] - own));
                let each = values.iter().filter(|own| !leaves_few(own.2[segment])).filter_map(|(value, all, own)| {
                    figure(
                        name,
                        Some(value),
                        own[segment],
                        f64::from(own[segment]) / own_users,
                        f64::from(*all) / all_users,
                    )
                });
                let mut figures: Vec<_> = each.collect();
                figures.sort_by(|a, b| (b.mean - b.overall).abs().total_cmp(&(a.mean - a.overall).abs()));
                figures.truncate(VALUES_KEPT);
                figures.sort_by_key(|own| std::cmp::Reverse(own.users));
                figures
            }
        }
    }
}

/// The note of each segment's figures, and the number of users behind them.
pub(super) fn describe(path: &Path, task: &Task) -> Result<(Draft, u64)> {
    let Task { model, reading, job, .. } = *task;
    let refusal = |line, problem: String| Error::input(path.display(), line, problem);
    shed_memory();
    let segments = model.memberships()?.map(|own| Ok(own?.segment().map_or(NO_SEGMENT, |id| model.place(id) as u32)));
    let source = (model.stored(), &model.users, &model.summary().cleaning);
    let mut index = UserIndex::new(source, reading.pseudonymise.as_deref(), segments, READING_MEMORY, job)?;
    let (mut columns, mut rows, mut known, mut used, mut example) = (Vec::new(), 0, 0, 0, None);
    let reserved_bytes = index.memory() + READING_MEMORY / 2;
    let mut estimator = None::<MemoryEstimator>;
    job.watch.stage("Reading the attributes", None, Unit::Users);
    side::attributes(&Input::File(path.into()), reading, job, |(header, user), row, cells| {
        if rows == 0 {
            let problem = match header.filled().count() {
                _ if index.take(&header.fields[user]).is_some() => "the first row must name the columns",
                0..=1 => "there is no column besides that of the users",
                _ if header.fields.len() > MOST_COLUMNS + 1 => "there are over 100 attributes; keep those that matter",
                _ => "",
            };
            problem.is_empty().then_some(()).ok_or_else(|| refusal(Some(header.line), problem.into()))?;
            columns = header.fields.iter().map(|name| Column::new(name, model.segments().len())).collect();
        }
        let id = row.fields.get(user).map_or("", String::as_str);
        rows += 1;
        example.get_or_insert_with(|| quoted(id.as_bytes()));
        let Some((segment, is_repeat)) = index.take(id) else { return Ok(()) };
        if is_repeat {
            return Err(refusal(
                Some(row.line),
                format!("the user {} has a row above too; give each user one", quoted(id.as_bytes())),
            ));
        }
        known += 1;
        if segment == NO_SEGMENT {
            return Ok(());
        }
        used += 1;
        if let Some(estimator) = &mut estimator {
            estimator.add_row(cells);
            return Ok(());
        }
        cells.for_each(|cell| columns[cell.column].add(&cell, segment as usize, row));
        if reserved_bytes + columns.iter().map(Column::memory).sum::<usize>() > job.memory.spare() {
            estimator = Some(MemoryEstimator::from_columns(std::mem::take(&mut columns), model.segments().len()));
        }
        Ok(())
    })?;
    if let Some(estimator) = estimator {
        let error = job.memory.refusal(reserved_bytes + estimator.peak_bytes, "counting these attributes".into());
        let has_later_stage = task.settings.categories.is_some() || !task.settings.pages.is_empty();
        return Err(error).mark_last_check("label").unmark_last_check_if(has_later_stage);
    }
    if known == 0 {
        let advice =
            model.summary().cleaning.key_fingerprint.as_ref().map_or("", |_| "; pass the key, with --pseudonymise");
        let theirs = example.map_or(String::new(), |own| format!(", only such as {own}"));
        return Err(refusal(None, format!("it has none of the model's users{theirs}{advice}")));
    }
    if known < rows {
        let (path, rows, unknown) = (path.display(), counted(rows, "row"), count(rows - known));
        job.watch.note(&format!("{path} has {rows}, and the model lacks the user of {unknown}."));
    }
    let settled = columns.into_iter().filter_map(|column| column.settle(&mut index, task).transpose());
    let settled = settled.collect::<Result<Vec<_>, _>>().map_err(|problem| refusal(None, problem))?;
    let figures = |segment: usize| Ok(settled.iter().flat_map(|own| own.figures(segment)).collect::<Vec<_>>());
    Ok((description::write((0..model.segments().len()).map(figures), task.folder)?, used))
}
