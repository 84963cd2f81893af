//! What a parser hands its rows to. It makes events of them, and keeps the account of what is left out.

mod masking;
mod names;

use std::fmt::Display;

use super::{Cleaner, traffic};
use crate::dataset::{Aggregate, ItemsAs, LeftOut};
use crate::ingest::PAIR_MARK;
use crate::ingest::batch::{Events, Mention, Span, Text};
use crate::ingest::readers::Fault;
use crate::ingest::repeats::dated;

pub(in crate::ingest) struct Collector<'a> {
    pub text: Text<'a>,
    pub events: &'a mut Events,
    /// The time of the row at hand, in seconds since 1970, where `--aggregate last` needs it.
    pub second: u32,
    cleaner: &'a Cleaner,
    items_as: ItemsAs,
    /// Names that begin before this are ASCII.
    ascii_end: u32,
    /// And those before this are no URLs.
    no_url_end: u32,
    /// The last user that was cleaned, and what became of it. Logs often have a user's rows together.
    last_user: Option<(Span, Result<Span, LeftOut>)>,
    name: Vec<u8>,
    folded: String,
}

impl<'a> AsMut<Text<'a>> for Collector<'a> {
    fn as_mut(&mut self) -> &mut Text<'a> {
        &mut self.text
    }
}

impl<'a> Collector<'a> {
    pub fn new(cleaner: &'a Cleaner, text: Text<'a>, events: &'a mut Events) -> Self {
        let items_as = cleaner.rule().items_as;
        let has_no_url = items_as == ItemsAs::Name && memchr::memmem::find(text.read, b"://").is_none();
        let [ascii_end, no_url_end] =
            [text.read.is_ascii(), has_no_url].map(|holds| if holds { text.read.len() as u32 } else { 0 });
        let (name, folded) = Default::default();
        Self { text, events, second: 0, cleaner, items_as, ascii_end, no_url_end, last_user: None, name, folded }
    }

    /// Whether another id that a row has for its user is excluded.
    #[inline]
    pub fn is_excluded(&mut self, id: Span) -> bool {
        id.len > 0 && !self.cleaner.excluded_users.is_empty() && self.user(id).is_err()
    }

    /// Where items are a site's paths, refuses a request that no person made, or that failed.
    #[inline]
    pub fn request(&self, status: Span, agent: Span) -> Result<(), LeftOut> {
        let keep = self.cleaner.settled.keep;
        if self.items_as != ItemsAs::Path {
            return Ok(());
        }
        match (agent.len > 0).then(|| self.cleaner.agents.judge(self.text.get(agent))).flatten() {
            Some(LeftOut::Robot) if !keep.robots => Err(LeftOut::Robot),
            Some(LeftOut::FeedReader) if !keep.feeds => Err(LeftOut::FeedReader),
            _ if !keep.failed && traffic::has_failed(self.text.get(status)) => Err(LeftOut::FailedRequest),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn counts(&self, count: f64) -> Result<(), LeftOut> {
        let is_return = count < 0.0 && self.cleaner.settled.aggregate == Aggregate::Net;
        if count > 0.0 || is_return { Ok(()) } else { Err(LeftOut::CountNotPositive) }
    }

    /// Adds a visit of a cleaned user to an item as the log has it. With no user, it says that the item exists.
    #[inline(always)]
    pub fn visit(&mut self, user: Span, item: Span, count: f64) -> Result<(), LeftOut> {
        let count = if self.cleaner.settled.aggregate == Aggregate::Last { dated(count, self.second) } else { count };
        if self.items_as == ItemsAs::Words {
            return self.visit_words(user, item, count);
        }
        let item = self.item(item)?;
        self.events.mentions.push(Mention { user, item, count });
        Ok(())
    }

    fn visit_words(&mut self, user: Span, item: Span, count: f64) -> Result<(), LeftOut> {
        let (query, Cleaner { stop_words, excluded_items, .. }) = (self.item(item)?, self.cleaner);
        let Some(text) = self.text.sound(query) else {
            self.events.mentions.push(Mention { user, item: query, count });
            return Ok(());
        };
        let mut tally = Tally::default();
        for word in stop_words.words(text).map(str::as_bytes) {
            if !excluded_items.is_empty() && excluded_items.holds(word, &mut self.folded) {
                tally.add(Err(LeftOut::ExcludedItem));
            } else {
                self.events.mentions.push(Mention { user, item: query.part(text.as_bytes(), word), count });
                tally.add(Ok(()));
            }
        }
        tally.outcome(LeftOut::NoWords, self.events)
    }

    /// Gives the item of the last visit a display name.
    pub fn label(&mut self, label: Span) {
        if let Some(mention) = self.events.mentions.last().filter(|_| label.len > 0 && self.items_as != ItemsAs::Words)
        {
            let item = mention.item;
            let label = self.mask_ids(label);
            self.events.labels.push([item, label]);
        }
    }

    /// Counts a row of a cleaned user, who exists even if the row is left out.
    #[inline(always)]
    pub fn end_row(&mut self, user: Span, outcome: Result<(), LeftOut>) {
        match outcome {
            Ok(()) => self.events.rows.use_row(),
            Err(reason) => {
                self.events.declare(user, Span::NONE);
                self.leave_out(reason);
            }
        }
    }

    #[inline]
    pub fn leave_out(&mut self, reason: LeftOut) {
        self.events.rows.leave_out(reason, 1);
    }

    /// Stops at a row that cannot be read, or counts it if such rows are to be skipped.
    #[cold]
    pub fn malformed(&mut self, at: usize, problem: impl Display) -> Result<(), Fault> {
        if !self.cleaner.skips_bad_rows {
            return Err(Fault::at(at, format!("{problem}; fix the row, or pass --skip-bad-rows")));
        }
        self.leave_out(LeftOut::Malformed);
        Ok(())
    }

    /// Gives a row that was left out its number all the same, so that the next users have those of their rows.
    pub fn pass_over_unnamed_user(&mut self) {
        let user = self.events.next_unnamed_user();
        self.events.declare(user, Span::NONE);
    }

    /// Adds a visit to the pair of a query, or of each of its words, and the page that was opened for it.
    pub fn visit_pair(&mut self, user: Span, [query, page]: [Span; 2], count: f64) -> Result<(), LeftOut> {
        self.allow_item(page)?;
        let page = self.without_secrets(page);
        let page = self.mask_ids(page);
        let first = self.events.mentions.len();
        self.visit(user, query, count)?;
        for Mention { item, .. } in &mut self.events.mentions[first..] {
            let query = self.text.extend(Span::NONE, *item);
            let mark = self.text.push(&[PAIR_MARK as u8]);
            *item = self.text.extend(self.text.last((query.len + mark.len) as usize), page);
        }
        Ok(())
    }

    /// Adds a visit to each item of a list in one field, such as `milk, tea` or `['milk', 'tea']`.
    pub fn visit_each(&mut self, user: Span, list: Span, count: f64) -> Result<(), LeftOut> {
        let (text, mut tally) = (self.text.get(list), Tally::default());
        let is_padding = |byte: &&u8| b" []{}\"'".contains(byte);
        let bare = |piece: &[u8]| {
            let piece = &piece[piece.iter().take_while(is_padding).count()..];
            list.part(text, &piece[..piece.len() - piece.iter().rev().take_while(is_padding).count()])
        };
        for item in text.split(|&byte| byte == b',').map(bare).filter(|item| item.len > 0).collect::<Vec<_>>() {
            tally.add(self.visit(user, item, count));
        }
        tally.outcome(LeftOut::NoItem, self.events)
    }

    /// Adds a row that lists one user's items, with their counts. A user with no name gets the next number.
    #[inline]
    pub fn list(&mut self, user: Option<Span>, items: impl Iterator<Item = (Span, f64)>) {
        let user = match user.map(|user| self.user(user)) {
            Some(Ok(user)) => user,
            Some(Err(reason)) => return self.leave_out(reason),
            None => self.events.next_unnamed_user(),
        };
        let mut tally = Tally::default();
        for (item, count) in items {
            tally.add(self.counts(count).and_then(|()| self.visit(user, item, count)));
        }
        let outcome = tally.outcome(LeftOut::NoItem, self.events);
        self.end_row(user, outcome);
    }
}

/// What became of the several items of one row.
#[derive(Default)]
struct Tally {
    is_used: bool,
    lost: Vec<LeftOut>,
}

impl Tally {
    #[inline]
    fn add(&mut self, outcome: Result<(), LeftOut>) {
        match outcome {
            Ok(()) => self.is_used = true,
            Err(reason) => self.lost.push(reason),
        }
    }

    /// A row is used if any of its items is, and then the others are counted by themselves.
    #[inline]
    fn outcome(self, if_empty: LeftOut, events: &mut Events) -> Result<(), LeftOut> {
        if !self.is_used {
            return Err(self.lost.first().copied().unwrap_or(if_empty));
        }
        self.lost.into_iter().for_each(|reason| events.rows.leave_out_item(reason, 1));
        Ok(())
    }
}
