//! Which rows are taken, and what each weighs: `--where`, `--since`, `--until` and `--event-weight`.

use super::roles::Role;
use super::time::{self, Micros, Spelling};
use super::{Missing, Sample};
use crate::dataset::{Aggregate, LeftOut};
use crate::ingest::Settings;
use crate::ingest::batch::{LARGEST_COUNT, Span, Text};
use crate::ingest::cleaning::{Cleaner, Collector};

const MOST_WEIGHTS: usize = u64::BITS as usize;

struct Condition<Column> {
    column: Column,
    is_wanted: bool,
    values: Vec<String>,
}

pub(in crate::ingest) struct Weight<Column> {
    pub column: Column,
    pub value: String,
    factor: f64,
}

/// The flags, with their columns still as text.
pub(in crate::ingest) struct Rules {
    conditions: Vec<Condition<String>>,
    pub weights: Vec<Weight<String>>,
}

impl Rules {
    pub fn of(conditions: &[String], weights: &[String]) -> Result<Self, String> {
        let mut rules = Self { conditions: Vec::new(), weights: Vec::new() };
        conditions.iter().filter(|flag| !flag.is_empty()).try_for_each(|flag| rules.add_conditions(flag))?;
        weights.iter().try_for_each(|flag| rules.add_weights(flag))?;
        if rules.weights.len() > MOST_WEIGHTS {
            return Err("--event-weight has more than the limit of 64 values".into());
        }
        Ok(rules)
    }

    /// The columns that the flags name.
    pub(super) fn columns(sample: &Sample, settings: &Settings) -> Vec<usize> {
        let Ok(rules) = Self::of(&settings.conditions, &settings.event_weight) else { return Vec::new() };
        let names = rules.conditions.iter().map(|own| &own.column).chain(rules.weights.iter().map(|own| &own.column));
        names.filter_map(|name| sample.find("", name).ok()).collect()
    }

    /// `a=1,2,b!=3` is two conditions. Since a value may hold a comma, `1,2` is one of the values too.
    fn add_conditions(&mut self, flag: &str) -> Result<(), String> {
        let mut given: Vec<(&str, String)> = Vec::new();
        for piece in flag.split(',') {
            match (piece.split_once('=').filter(|(column, _)| !column.contains(['?', '/'])), given.last_mut()) {
                (Some((column, value)), _) => given.push((column, value.strip_prefix('=').unwrap_or(value).into())),
                (None, Some((_, values))) => *values += &format!(",{piece}"),
                (None, None) => break,
            }
        }
        if given.is_empty() || given.iter().any(|(column, _)| column.ends_with(['<', '>'])) {
            return Err(format!("--where \"{flag}\" must be COL=VALUE,... or COL!=VALUE,..."));
        }
        for (column, values) in given {
            let values = values.split(',').chain([&values[..]]).map(|value| value.trim().to_lowercase()).collect();
            let (is_wanted, column) = (!column.ends_with('!'), column.trim_end_matches('!').trim().into());
            self.conditions.push(Condition { column, is_wanted, values });
        }
        Ok(())
    }

    /// `event:buy=5,cart=2`, in which the second value is of the same column.
    fn add_weights(&mut self, flag: &str) -> Result<(), String> {
        let mut last_column = None;
        for piece in flag.split(',') {
            let mut weight = || {
                let (value, factor) = piece.rsplit_once('=')?;
                let (column, value) = value.split_once(':').or(last_column.map(|column| (column, value)))?;
                let factor = factor.trim().parse().ok().filter(|factor: &f64| factor.abs() <= LARGEST_COUNT)?;
                last_column = Some(column);
                Some(Weight { column: column.trim().into(), value: value.trim().to_lowercase(), factor })
            };
            let unreadable = || format!("--event-weight \"{flag}\" must be COL:VALUE=NUMBER, such as event:purchase=5");
            self.weights.push(weight().ok_or_else(unreadable)?);
        }
        Ok(())
    }
}

/// From the first of these, and before the second.
#[derive(Clone, Copy)]
pub(in crate::ingest) struct Period(Option<Micros>, Option<Micros>);

impl Period {
    pub fn of(settings: &Settings) -> Result<Option<Self>, String> {
        let read = |flag: &str, text: &Option<String>| {
            let read = |text: &str| Spelling::of([text].into_iter(), settings.date_order).period(text.as_bytes());
            text.as_deref().map(str::trim).map(read).transpose().map_err(|problem| format!("--{flag}: {problem}"))
        };
        match (read("since", &settings.since)?, read("until", &settings.until)?) {
            (None, None) => Ok(None),
            (Some((start, _)), Some((_, end))) if start >= end => Err("--since must be before --until".into()),
            (since, until) => Ok(Some(Self(since.map(|(start, _)| start), until.map(|(_, end)| end)))),
        }
    }
}

struct Timing {
    column: usize,
    /// The time of day, where that has a column of its own.
    clock: Option<usize>,
    spelling: Spelling,
    period: Option<Period>,
}

pub(in crate::ingest) struct Choice {
    conditions: Vec<Condition<usize>>,
    /// Each with its place among the flags.
    weights: Vec<(usize, Weight<usize>)>,
    timing: Option<Timing>,
    pub missing: Missing,
}

/// `value` is in lower case.
#[inline]
fn is_same(field: &[u8], value: &str) -> bool {
    match value.is_ascii() {
        true => field.eq_ignore_ascii_case(value.as_bytes()),
        false => String::from_utf8_lossy(field).to_lowercase() == value,
    }
}

#[inline(always)]
pub(in crate::ingest) fn field(fields: &[Span], column: usize, text: &Text) -> Span {
    fields.get(column).map_or(Span::NONE, |&field| text.trimmed(field))
}

impl Choice {
    /// `taken` are the columns that cannot be the time.
    pub fn new(sample: &Sample, taken: &[usize], settings: &Settings, cleaner: &Cleaner) -> Result<Self, String> {
        let rules = Rules::of(&settings.conditions, &cleaner.cleaning().event_weights)?;
        let mut conditions: Vec<Condition<usize>> = Vec::new();
        for Condition { column, is_wanted, values } in rules.conditions {
            let column = sample.find("where", &column)?;
            match conditions.iter_mut().find(|own| (own.column, own.is_wanted) == (column, is_wanted)) {
                Some(same) => same.values.extend(values),
                None => conditions.push(Condition { column, is_wanted, values }),
            }
        }
        let mut weights = Vec::new();
        for (place, Weight { column, value, factor }) in rules.weights.into_iter().enumerate() {
            match sample.find("event-weight", &column) {
                Ok(column) => weights.push((place, Weight { column, value, factor })),
                // A weight that came with `--like` is warned of, if no row has it.
                Err(_) if settings.event_weight.is_empty() => {}
                Err(problem) => return Err(problem),
            }
        }
        let (period, given) =
            (Period::of(settings)?, settings.time.as_ref().map(|name| sample.find("time", name)).transpose()?);
        let is_timed = period.is_some() || cleaner.cleaning().aggregate == Aggregate::Last;
        let timing = is_timed.then(|| Timing::new(sample, given, taken, period, settings)).transpose()?.flatten();
        Ok(Self { conditions, weights, timing, missing: Missing::new(&settings.missing) })
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let times = self.timing.iter().flat_map(|timing| [Some(timing.column), timing.clock]).flatten();
        self.conditions.iter().map(|own| own.column).chain(self.weights.iter().map(|(_, own)| own.column)).chain(times)
    }

    pub fn description(&self, sample: &Sample) -> String {
        let Some(Timing { column, period, .. }) = self.timing else { return String::new() };
        let Period(start, end) = period.unwrap_or(Period(None, None));
        let bound =
            |word, time: Option<Micros>| time.map_or(String::new(), |time| format!(" {word} {}", time::shown(time)));
        format!(", time is {}{}{}", sample.label(column), bound("from", start), bound("before", end))
    }

    #[inline]
    pub fn takes_all(&self) -> bool {
        self.conditions.is_empty() && self.weights.is_empty() && self.timing.is_none()
    }

    /// A row's weight, or why it is not taken. The error is of a row that cannot be read.
    #[inline]
    pub fn weigh(&self, fields: &[Span], out: &mut Collector) -> Result<Result<f64, LeftOut>, String> {
        let text = &out.text;
        let value = |column| text.get(field(fields, column, text));
        for Condition { column, is_wanted, values } in &self.conditions {
            let value = value(*column);
            if values.iter().any(|own| is_same(value, own) || own.is_empty() && self.missing.value(value)) != *is_wanted
            {
                return Ok(Err(LeftOut::NotChosen));
            }
        }
        if let Some(Timing { column, clock, spelling, period }) = &self.timing {
            let date = Some(value(*column)).filter(|date| !self.missing.value(date));
            let of_day = || clock.and_then(|clock| super::date_parts::clock(value(clock))).unwrap_or(0);
            let time = date.map(|date| spelling.period(date)).transpose()?.map(|(start, _)| start + of_day());
            match (time, *period) {
                (None, Some(_)) => return Ok(Err(LeftOut::NoTime)),
                (Some(time), Some(Period(start, end)))
                    if start.is_some_and(|start| time < start) || end.is_some_and(|end| time >= end) =>
                {
                    return Ok(Err(LeftOut::OutsidePeriod));
                }
                _ => out.second = (time.unwrap_or(0) / 1_000_000).clamp(0, u32::MAX.into()) as u32,
            }
        }
        let mut weight = 1.0;
        for (place, own) in self.weights.iter().filter(|(_, own)| is_same(value(own.column), &own.value)) {
            out.events.signs.weights_met |= 1 << place;
            weight *= own.factor;
        }
        Ok(Ok(weight))
    }
}

/// Whether a column with no known name holds times.
pub(super) fn holds_times(sample: &Sample, column: usize) -> bool {
    let spelling = Spelling::of(sample.values(column), None);
    let times = sample.values(column).filter(|value| spelling.is_telling(value)).count();
    times > 0 && 10 * times >= 9 * sample.values(column).count()
}

impl Timing {
    fn new(
        sample: &Sample,
        given: Option<usize>,
        taken: &[usize],
        period: Option<Period>,
        settings: &Settings,
    ) -> Result<Option<Self>, String> {
        let spelling = |column| Spelling::of(sample.values(column), settings.date_order);
        let free = || (0..sample.width()).filter(|column| !taken.contains(column));
        let named = || free().filter(|&column| sample.name(column).is_some_and(|name| Role::Time.rank(name).is_some()));
        let is_clock =
            |&column: &usize| sample.is_mostly(column, |value| super::date_parts::clock(value.as_bytes()).is_some());
        let found = match given {
            Some(column) => vec![column],
            None if named().any(|column| !is_clock(&column)) => {
                sample.usual(Role::Time, named().filter(|column| !is_clock(column)))
            }
            None if period.is_none() && sample.header.is_some() => return Ok(None),
            None => free().filter(|&column| holds_times(sample, column)).collect(),
        };
        let column = match found[..] {
            [column] => column,
            [] if period.is_none() => return Ok(None),
            [] if free().next().is_none() => {
                return Err(format!(
                    "there is no time column for --since or --until: the columns {} all have other roles",
                    sample.list(0..sample.width())
                ));
            }
            [] => {
                return Err(format!(
                    "cannot tell which of the columns {} is the time; pass --time",
                    sample.list(free())
                ));
            }
            _ => {
                return Err(format!(
                    "the time could be in any of the columns {}; choose with --time",
                    sample.list(found)
                ));
            }
        };
        let spelling = spelling(column);
        let is_date =
            |value: &str| spelling.period(value.as_bytes()).map_or(!value.contains(':'), |(start, end)| start < end);
        let clock = named().find(is_clock).filter(|_| sample.is_mostly(column, is_date));
        Ok(Some(Self { column, clock, spelling, period }))
    }
}
