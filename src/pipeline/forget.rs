//! `forget`: a copy of a dataset or a model without some users.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::dataset::{Dataset, IdSet, Labels, Names, PrivacyPolicy, Reading, without_users};
use crate::error::{Error, Result};
use crate::ingest::{self, Roster};
use crate::job::Job;
use crate::model::Model;
use crate::model::redaction::{ItemMode, Redaction};
use crate::store::{Folder, Kind, Stored};
use crate::text::counted;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ForgetSettings {
    /// The key that the users were pseudonymised with, so that the list can have their real ids
    #[arg(long, alias = "pseudonymize", value_name = "KEYFILE")]
    pub pseudonymise: Option<PathBuf>,
    /// The text encoding of the list, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// Keep the items that contain a listed id, and copy a model even if it names items that had only one visitor
    #[arg(long)]
    pub keep_items: bool,
}

#[derive(Debug, Serialize)]
pub struct Forgotten {
    pub kind: Kind,
    /// Those that are left.
    pub users: u64,
    pub forgotten: u64,
    /// The lines of the list whose user was not there.
    pub unfound_lines: Vec<u64>,
}

/// Warns of the remaining items that are named like a listed user. Where ids are short numbers, that may be chance.
fn note_namesakes(items: &Names, roster: &Roster, job: &Job) -> Result<()> {
    let mut names = items.cursor();
    let same = (0..items.len()).try_fold(0, |same, _| Result::Ok(same + u64::from(roster.has(names.next_bytes()?))))?;
    if same > 0 {
        let (items, advice) =
            (counted(same, "item"), "If they are the same people, import again with --exclude-items.");
        job.watch.note(&format!("Warning: the copy keeps {items} with the name of a listed user. {advice}"));
    }
    Ok(())
}

/// Writes a copy of `source` to `out`, without the users of a `list`.
pub fn forget(source: &Path, list: &Path, out: &Path, settings: &ForgetSettings, job: &Job) -> Result<Forgotten> {
    let (pseudonymise, encoding) = (settings.pseudonymise.clone(), settings.encoding.clone());
    let reading = &ingest::Settings { pseudonymise, encoding, ..Default::default() };
    let stored = Stored::open_either(source)?;
    let (kind, cleaning, users) = (stored.kind(), Reading::of(&stored)?.cleaning, Names::open(stored.file("users")?)?);
    stored.expect_other_than(out)?;
    let mut roster = Roster::read(list, (&stored, &cleaning), reading, job)?;
    let (kept, unfound_lines) = (roster.others_among(&users, job)?, roster.unfound());
    let forgotten = users.len() - kept.len();
    if cleaning.key_fingerprint.is_some() && reading.pseudonymise.is_none() && !unfound_lines.is_empty() {
        let problem =
            format!("{} has pseudonyms, and this is none of them; pass the key, with --pseudonymise", source.display());
        return Err(Error::input(list.display(), Some(unfound_lines[0]), problem));
    }
    if !stored.is_at(source) {
        job.watch.note(&format!(
            "Only the model is copied. The datasets and tables in {} hold the users too.",
            source.display()
        ));
    }
    let mut annotation = PrivacyPolicy::load(&stored)?.annotation;
    annotation.has_erasures = true;
    let items = Names::open(stored.file("items")?)?;
    let mut removed_items = IdSet::none_of(items.len());
    if !settings.keep_items {
        removed_items = roster.embedded_ids.find_items(&items, &Labels::open(&stored)?, job)?;
    }
    let removed_item_count = removed_items.len();
    let directory = &Folder::claim(out, kind)?.with_privacy_annotation(annotation.encode());
    let items = if kind == Kind::Dataset {
        without_users(&Dataset::from_stored(stored)?, &kept, &removed_items, directory, job)?.items
    } else {
        let model = Model::from_stored(stored)?;
        if forgotten > 0 && !settings.keep_items {
            model.expect_no_lone_items()?;
        }
        let redaction = Redaction {
            ids: std::mem::take(&mut roster.embedded_ids),
            item_mode: if settings.keep_items { ItemMode::Keep } else { ItemMode::Search },
            ..Redaction::new(&model, kept.complement(users.len()), removed_items)
        };
        model.ensure_user_remains(&redaction.removed_users)?;
        model.write_redacted_copy(redaction, |summary| model.expect_no_bare_topic(summary), directory, job)?.items
    };
    if removed_item_count > 0 {
        let item_count = counted(removed_item_count, "item");
        job.watch.note(&format!("The copy does not name {item_count} with a listed id; --keep-items keeps them."));
    }
    note_namesakes(&items, &roster, job)?;
    Ok(Forgotten { kind, users: kept.len(), forgotten, unfound_lines })
}
