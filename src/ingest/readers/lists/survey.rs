//! What the first lines of a file of lists show: the separator, a header, a count, and whether users are named.

use std::collections::{HashMap, HashSet};

use super::for_each_line;
use crate::ingest::batch::Text;
use crate::ingest::readers::Fault;
use crate::ingest::readers::lines::{lines_of, whole_number};
use crate::ingest::readers::table::Dialect;
use crate::ingest::rows::{Role, SAMPLE_ROWS};
use crate::ingest::{Format, Settings};

const MOST_FIELDS: usize = 20_000;
/// Fewer lines than this could begin with their counts, or with distinct items, by chance.
const LEAST_LINES: usize = 3;
const LEAST_DISTINCT_LINES: usize = 5;

pub(super) struct Survey {
    pub dialect: Option<Dialect>,
    pub is_spmf: bool,
    pub rows_start: u64,
    /// The fields of each line up to its last that is not empty.
    pub lines: Vec<Vec<String>>,
}

pub(super) fn is_remark(first_word: &[u8]) -> bool {
    matches!(first_word.first(), Some(b'#' | b'%' | b'@'))
}

/// Or the time of a set of items, such as `<3>`.
#[inline]
pub(super) fn is_separator(word: &[u8]) -> bool {
    matches!(word, b"-1" | b"-2" | [b'<', .., b'>'])
}

/// Where most lines of several words have one separator, that is the separator, and an item may hold spaces.
fn dialect(head: &[u8], names_users: bool, settings: &Settings) -> Option<Dialect> {
    let lines = || lines_of(head).filter(|line| !line.starts_with(b"@ITEM="));
    let with = |byte: u8| lines().filter(|line| line.contains(&byte)).count();
    let only_spaced = |byte: u8| lines().filter(|line| line.contains(&b' ') && !line.contains(&byte)).count();
    let commonest =
        b",;|".iter().copied().max_by_key(|&byte| with(byte)).filter(|&byte| with(byte) > only_spaced(byte));
    // `user<TAB>item item` is a usual form, so a tab alone separates only where lines have several.
    let is_tabbed = lines().any(|line| line.iter().filter(|&&byte| byte == b'\t').count() > usize::from(names_users));
    let found = if is_tabbed && with(b'\t') > only_spaced(b'\t') { Some(b'\t') } else { commonest };
    let delimiter = settings.delimiter.or(found).filter(|&delimiter| delimiter != b' ');
    delimiter.map(|delimiter| Dialect::of(delimiter, !settings.no_quotes))
}

/// Such as `Item 1,Item 2,Item 3`, `0,1,2` above words, or `user,items`.
fn is_header(lines: &[Vec<String>]) -> bool {
    let Some((first, rest)) = lines.split_first() else { return false };
    let is_numbered = |name: &String| {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == ' ' || last == '_');
        stem.len() < name.len() && (stem.is_empty() || Role::Item.rank(stem).is_some())
    };
    let has_words = || rest.iter().flatten().any(|name| !name.is_empty() && !is_numbered(name));
    let is_widest = rest.iter().all(|line| line.len() <= first.len());
    let is_named = first.len() == 2 && Role::User.rank(&first[0]).is_some() && Role::Item.rank(&first[1]).is_some();
    let comes_again =
        || first.iter().skip(1).any(|name| rest.iter().any(|line| line.iter().skip(1).any(|own| own == name)));
    (is_named
        || first.len() > 2
            && is_widest
            && first[1..].iter().all(is_numbered)
            && (has_words() || whole_number(first[1].as_bytes()).is_none()))
        && !comes_again()
}

impl Survey {
    pub fn new(head: &[u8], names_users: bool, settings: &Settings) -> Self {
        let (dialect, mut lines, mut starts, mut all) =
            (dialect(head, names_users, settings), Vec::new(), Vec::new(), 0);
        let mut text = Text { read: head, extra: &mut Vec::new(), is_converted: false };
        // A fault is met again, and reported, when the file is read.
        let _ = for_each_line(dialect, &mut Vec::new(), &mut text, |fields, at, text| {
            let len = fields.iter().rposition(|field| field.len > 0).map_or(0, |last| last + 1);
            if len > 0 && lines.len() < SAMPLE_ROWS && all < MOST_FIELDS {
                let name = |&field| String::from_utf8_lossy(text.get(field)).into_owned();
                lines.push(fields[..len].iter().map(name).collect::<Vec<_>>());
                starts.push(at as u64);
                all += len;
            }
            Ok(())
        });
        let data = || lines.iter().filter(|line| !is_remark(line[0].as_bytes()));
        let is_ended = |line: &&Vec<String>| matches!(&line[line.len() - 1][..], "-1" | "-2");
        let is_spmf = head.starts_with(b"@CONVERTED_FROM") || 2 * data().filter(is_ended).count() > data().count();
        let has_header = settings.header.unwrap_or_else(|| is_header(&lines)) && !lines.is_empty();
        lines.drain(..usize::from(has_header));
        lines.retain(|line| !(is_spmf && is_remark(line[0].as_bytes())));
        Self { dialect, is_spmf, rows_start: if has_header { starts[0] + 1 } else { 0 }, lines }
    }

    /// Whether this field is the number of those after it. A rare line that is damaged is then refused, and does not
    /// turn the counts into items.
    pub fn has_count_at(&self, at: usize) -> bool {
        let counts = |line: &&Vec<String>| {
            line.get(at).is_some_and(|own| whole_number(own.as_bytes()) == Some((line.len() - at - 1) as u64))
        };
        let counted = self.lines.iter().filter(counts).count();
        counted >= LEAST_LINES && 10 * counted >= 9 * self.lines.len()
    }

    /// The same for the field after a user's name, or after that and a transaction's, as IBM's Quest has it.
    pub fn count_after_user(&self) -> Option<usize> {
        (1..3).find(|&at| self.has_count_at(at) && self.is_ragged())
    }

    /// A table's rows are of one length, but for some whose last fields are empty.
    fn is_ragged(&self) -> bool {
        let mut lines_by_len = HashMap::new();
        self.lines.iter().for_each(|line| *lines_by_len.entry(line.len()).or_insert(0) += 1);
        let has_gaps = self.lines.iter().flatten().any(String::is_empty);
        lines_by_len.len() >= 3 && lines_by_len.values().all(|&lines| 10 * lines < 8 * self.lines.len()) && !has_gaps
    }
}

/// Baskets or adjacency lists, if the lines are lists at all.
pub(in crate::ingest::readers) fn recognise(head: &[u8], settings: &Settings) -> Result<Option<Format>, Fault> {
    let plain = Survey::new(head, false, settings);
    // Three columns that always begin with 2 are a table.
    let is_counted = plain.has_count_at(0) && plain.lines.iter().any(|line| line.len() != plain.lines[0].len());
    if plain.is_spmf && plain.dialect.is_none() && plain.lines.iter().any(|line| line.len() != 3)
        || settings.leading_count.unwrap_or(is_counted)
    {
        return Ok(Some(Format::Baskets));
    }
    if plain.count_after_user().is_some() {
        return Ok(Some(Format::Adjacency));
    }
    let is_numbers = |survey: &Survey| {
        survey.lines.iter().all(|line| line[1..].iter().all(|item| whole_number(item.as_bytes()).is_some()))
    };
    let survey = match plain.is_ragged() {
        true => plain,
        false => match Some(Survey::new(head, true, settings)).filter(|named| named.is_ragged() && is_numbers(named)) {
            Some(named) => named,
            None => return Ok(None),
        },
    };
    let firsts: Vec<_> = survey.lines.iter().map(|line| &line[0]).collect();
    let items: HashSet<_> = survey.lines.iter().flat_map(|line| &line[1..]).collect();
    let (distinct, also_items) =
        (firsts.iter().collect::<HashSet<_>>().len(), firsts.iter().filter(|first| items.contains(*first)).count());
    let numbers: Option<Vec<_>> = firsts.iter().map(|first| whole_number(first.as_bytes())).collect();
    let is_counting = numbers.is_some_and(|numbers| {
        numbers.is_sorted() && numbers[numbers.len() - 1] - numbers[0] < 2 * numbers.len() as u64
    });
    let do_items_repeat = 10 * items.len() < 9 * survey.lines.iter().map(|line| line.len() - 1).sum::<usize>();
    let is_each_new = distinct == firsts.len() && distinct >= LEAST_DISTINCT_LINES;
    match () {
        () if is_each_new && (is_counting || also_items == 0 && do_items_repeat) => Ok(Some(Format::Adjacency)),
        () if 10 * distinct <= 9 * firsts.len() && 20 * also_items >= firsts.len() => Ok(Some(Format::Baskets)),
        () => Err(Fault::of_file(
            "the lines are of many lengths, and their first field may be a user or an item; pass --format adjacency if it \
             is the user, or --format baskets; for a table, pass --user and --item",
        )),
    }
}
