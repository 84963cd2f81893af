//! Tables with a row for each user, whose items are `column=value`.

use super::{Layout, Split};
use crate::dataset::LeftOut;
use crate::ingest::Settings;
use crate::ingest::cleaning::{Collector, Hint};
use crate::ingest::readers::lines::{Block, Parser};
use crate::ingest::readers::{Fault, Task};
use crate::ingest::rows::{Choice, Role, Sample, field};
use crate::text::counted;

/// With no flag, a table is taken for one of these only if it has this many columns and rows, and each value of a
/// column stands in this many rows on average.
const LEAST_COLUMNS: usize = 6;
const LEAST_ROWS: usize = 30;
const ROWS_A_VALUE: usize = 5;

pub(in crate::ingest::readers) struct Categorical {
    layout: Layout,
    choice: Choice,
    /// With none, users are numbered.
    users: Vec<usize>,
    /// Each column that gives items, with the start of their names.
    columns: Vec<(usize, String)>,
    description: String,
}

impl Categorical {
    pub fn fits(head: &[u8], settings: &Settings) -> bool {
        let fits = |sample: Sample| {
            let (rows, names) = (sample.column(0).len(), sample.header.as_deref().unwrap_or_default());
            let is_of_events = [Role::User, Role::Item].iter().any(|role| role.is_named_in(names, settings));
            let has_few_values =
                (0..sample.width()).all(|column| sample.distinct(column) <= (rows / ROWS_A_VALUE).min(50));
            sample.width() >= LEAST_COLUMNS && rows >= LEAST_ROWS && has_few_values && !is_of_events
        };
        Split::best(head, settings)
            .is_ok_and(|split| Layout::of(&split, settings).is_ok_and(|(_, sample)| fits(sample)))
    }

    pub fn new(head: &[u8], task: &Task) -> Result<Self, Fault> {
        let Task { settings, cleaner, .. } = *task;
        let is_named = |given: &String| given.split(',').any(|name| name.trim().parse::<usize>().is_err());
        let header = settings.header.or(settings.ignore.iter().chain(&settings.only).any(is_named).then_some(true));
        let mut split = Split::best(head, settings)?;
        // Here a row of data could hold the words `user` and `item`.
        split.named_header = None;
        let (layout, sample) = Layout::of(&split, &Settings { header, ..settings.clone() })?;
        let find = |flag, given: &[String]| {
            let found = given.iter().map(|given| sample.find_all(flag, given)).collect::<Result<Vec<_>, _>>();
            found.map(|lists| lists.concat()).map_err(|problem| layout.fault(problem))
        };
        let (users, ignored) = (find("user", settings.user.as_slice())?, find("ignore", &settings.ignore)?);
        let only = find("class", settings.only.as_slice())?;
        let time = find("time", settings.time.as_slice())?;
        if users.is_empty() {
            task.allow_unnamed_users()?;
        }
        let choice = Choice::new(&sample, &users, settings, cleaner).map_err(|problem| layout.fault(problem))?;
        let name = |column: usize| match sample.name(column) {
            Some(name) if sample.find("", name) == Ok(column) => Some(format!("{name}=")),
            // A column with no name is a data frame's index, or what a trailing separator makes.
            None if sample.header.is_some()
                || sample.values(column).next().is_none() && column + 1 == sample.width() =>
            {
                None
            }
            _ => Some(format!("{}=", column + 1)),
        };
        let wanted =
            (0..sample.width()).filter(|column| ![&users, &ignored, &time].iter().any(|own| own.contains(column)));
        let columns: Vec<_> = wanted
            .filter(|column| only.is_empty() || only.contains(column))
            .filter_map(|column| Some((column, name(column)?)))
            .collect();
        cleaner.settle(Hint::None, &[]);
        let description = format!(
            "{}a row for each user, with items from {}{}",
            if sample.header.is_some() { "" } else { "no header; " },
            counted(columns.len() as u64, "column"),
            choice.description(&sample)
        );
        Ok(Self { layout, choice, users, columns, description })
    }
}

impl Parser for Categorical {
    fn description(&self) -> &str {
        &self.description
    }

    fn expansion(&self) -> usize {
        // `a,` is two bytes, and gives what an item of a basket does, and a name that stands twice.
        30 + self.columns.iter().map(|(_, name)| name.len()).max().unwrap_or(0)
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        let (missing, mut items) = (&self.choice.missing, Vec::new());
        let last = self.columns.iter().map(|&(column, _)| column).chain(self.users.first().copied()).max().unwrap_or(0);
        self.layout.for_each_row(block, [0, last + 1], out, |record, out| {
            let mut users = self.users.iter().map(|&column| field(record.fields, column, &out.text));
            let user = users.find(|&user| !missing.user(out.text.get(user)));
            let weight = match self.choice.weigh(record.fields, out)? {
                Ok(weight) if user.is_some() || self.users.is_empty() => weight,
                refused => {
                    out.leave_out(refused.err().unwrap_or(LeftOut::NoUser));
                    if self.users.is_empty() {
                        out.pass_over_unnamed_user();
                    }
                    return Ok(());
                }
            };
            for (column, name) in &self.columns {
                let span = field(record.fields, *column, &out.text);
                // A sign and `None` are values like any other here.
                let value = out.text.get(span);
                if !missing.value(value) || (matches!(value, b"-" | b"None") && !missing.is_given(value)) {
                    let name = out.text.push(name.as_bytes());
                    items.push((out.text.extend(name, span), weight));
                }
            }
            out.list(user, items.drain(..));
            Ok(())
        })
    }
}
