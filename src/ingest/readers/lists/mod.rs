//! `baskets` and `adjacency`: a line for each user, with a list of its items.

mod dst;
mod survey;

pub(super) use dst::Dst;
use survey::Survey;
pub(super) use survey::recognise;

use super::lines::{Block, Parser, whole_number};
use super::table::Dialect;
use super::{Fault, Task};
use crate::dataset::LeftOut;
use crate::ingest::Format;
use crate::ingest::batch::{Span, Text};
use crate::ingest::cleaning::{Collector, Hint};
use crate::ingest::rows::Missing;
use crate::kernel::find_all;
use crate::text::{counted, quoted};

pub(super) struct Lists {
    names_users: bool,
    /// With none, any run of spaces and tabs separates, and there is no quoting.
    dialect: Option<Dialect>,
    /// The field that has the number of items, which follow it.
    count_at: Option<usize>,
    /// SPMF ends a set of items with -1 and a line with -2, and has comments.
    is_spmf: bool,
    /// Where the first line after a header may begin.
    rows_start: u64,
    missing: Missing,
    description: String,
}

impl Lists {
    pub fn new(head: &[u8], format: Format, task: &Task) -> Result<Self, Fault> {
        let (names_users, settings) = (format == Format::Adjacency, task.settings);
        if !names_users {
            task.allow_unnamed_users()?;
        }
        let survey = Survey::new(head, names_users, settings);
        let found = if names_users { survey.count_after_user() } else { survey.has_count_at(0).then_some(0) };
        let count_at = settings.leading_count.map_or(found, |has| has.then_some(found.unwrap_or(names_users.into())));
        let skipped = count_at.map_or(names_users.into(), |at| at + 1);
        let visits: Vec<_> =
            survey.lines.iter().flat_map(|line| line.iter().skip(skipped)).map(|item| ("", &item[..])).collect();
        task.cleaner.settle(Hint::None, &visits);

        let separator =
            survey.dialect.map_or("spaces".into(), |dialect| format!("{:?}", char::from(dialect.delimiter)));
        let first = match (names_users, count_at.is_some()) {
            (true, true) => "its name and number of items first and ",
            (true, false) => "its name first and ",
            (false, true) => "its number of items first and ",
            (false, false) => "",
        };
        let description = format!("a line for each user, with {first}{separator} between the items");
        let Survey { dialect, is_spmf, rows_start, .. } = survey;
        Ok(Self {
            names_users,
            dialect,
            count_at,
            is_spmf,
            rows_start,
            missing: Missing::new(&settings.missing),
            description,
        })
    }

    #[inline]
    fn take_line(&self, fields: &[Span], at: usize, out: &mut Collector) -> Result<(), Fault> {
        let Some(&first) = fields.iter().find(|field| field.len > 0) else { return Ok(()) };
        if self.is_spmf && survey::is_remark(out.text.get(first)) {
            out.events
                .labels
                .extend(spmf_label(&out.text.read[at..]).map(|pair| pair.map(|name| out.text.span_of(name))));
            return Ok(());
        }
        let (user, mut items) = if self.names_users { (Some(fields[0]), &fields[1..]) } else { (None, fields) };
        if user.is_some_and(|user| self.missing.user(out.text.get(user))) {
            out.leave_out(LeftOut::NoUser);
            return Ok(());
        }
        if let Some(count_at) = self.count_at {
            let stated = fields.get(count_at).map_or(&b""[..], |&count| out.text.get(count));
            items = fields.get(count_at + 1..).unwrap_or_default();
            let found = items.iter().filter(|item| item.len > 0).count() as u64;
            if whole_number(stated) != Some(found) {
                let problem =
                    format!("the line begins with the count {}, and has {}", quoted(stated), counted(found, "item"));
                out.malformed(at, problem + " (--leading-count no takes that for an item)")?;
                if user.is_none() {
                    out.pass_over_unnamed_user();
                }
                return Ok(());
            }
        }
        let (text, is_spmf) = (out.text.read, self.is_spmf);
        let is_item = |item: &&Span| {
            let name = text.get(item.start as usize..(item.start + item.len) as usize).unwrap_or(b"\"");
            item.len > 0 && !(is_spmf && survey::is_separator(name)) && !self.missing.is_given(name)
        };
        out.list(user, items.iter().filter(is_item).map(|&item| (item, 1.0)));
        Ok(())
    }
}

/// The item and the name in a line such as `@ITEM=7=whole milk`.
fn spmf_label(text: &[u8]) -> Option<[&[u8]; 2]> {
    let line = text[..memchr::memchr2(b'\n', b'\r', text)?].strip_prefix(b"@ITEM=")?;
    let (item, label) = line.split_at(memchr::memchr(b'=', line)?);
    Some([item, label[1..].trim_ascii()]).filter(|pair| pair.iter().all(|name| !name.is_empty()))
}

impl Parser for Lists {
    fn description(&self) -> &str {
        &self.description
    }

    fn expansion(&self) -> usize {
        // `1 ` is two bytes, and gives a place, a field, a mention, an event and a miss.
        30
    }

    fn parse(&self, block: Block, out: &mut Collector) -> Result<usize, Fault> {
        let is_row = |at: usize| block.offset + at as u64 >= self.rows_start;
        for_each_line(self.dialect, block.places, out, |fields, at, out| {
            if is_row(at) { self.take_line(fields, at, out) } else { Ok(()) }
        })
    }
}

/// Visits the trimmed fields of each line, with the place where it begins.
#[inline]
fn for_each_line<'a, Out: AsMut<Text<'a>>>(
    dialect: Option<Dialect>,
    places: &mut Vec<u32>,
    out: &mut Out,
    mut visit: impl FnMut(&[Span], usize, &mut Out) -> Result<(), Fault>,
) -> Result<usize, Fault> {
    let mut fields = Vec::new();
    if let Some(dialect) = dialect {
        return dialect.for_each_record(places, out, |record, out| {
            fields.clear();
            fields.extend(record.fields.iter().map(|&field| out.as_mut().trimmed(field)));
            visit(&fields, record.at, out)
        });
    }
    let (text, mut start) = (out.as_mut().read, 0);
    find_all(text, *b" \t\r\n", places);
    for line in places.split_inclusive(|&place| matches!(text[place as usize], b'\r' | b'\n')) {
        let at = start;
        let word = |&end: &u32| Span::new(std::mem::replace(&mut start, end as usize + 1), end as usize);
        fields.clear();
        fields.extend(line.iter().map(word).filter(|word| word.len > 0));
        visit(&fields, at, out)?;
    }
    Ok(text.len())
}
