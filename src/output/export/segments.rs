//! The files of a model that has segments.

use super::{Format, labelled};
use crate::error::{MemoryContext, Result};
use crate::model::clope::Histograms;
use crate::model::kmeans::CentreTable;
use crate::model::{Model, Segment, TellingItem};
use crate::output::{Files, TableFile};
use crate::store::disk;

/// Shares below this are left out of the tables of profiles.
const LEAST_SHARE: f32 = 0.01;

pub(super) fn write(model: &Model, files: &mut Files) -> Result<()> {
    let (users, items, topics) = (model.users.len(), model.items.len(), model.segments().len() as u64);
    if files.settings.format != Format::Npy {
        // A profile has at most 100 shares of a hundredth, and seldom a fifth of that.
        files
            .job
            .memory
            .after(files.settings.memory(20 * users.max(items)), || "this export".into())
            .mark_last_check("export")?;
        disk::require_room(files.path(), 40 * users, 400 * users)?;
        let tables = [
            write_segments,
            write_topics,
            write_summary,
            write_profiles,
            write_item_profiles,
            write_histograms,
            write_item_clusters,
            super::write_descriptions,
        ];
        return tables.into_iter().try_for_each(|write| write(model, files));
    }
    let bytes = 4 * topics * (users + 2 * items);
    disk::require_room(files.path(), bytes, bytes + model.users.file().len() + model.items.file().len())?;
    super::write_names(&model.users, &model.items, &model.labels, files)?;
    // Once an id has been retired, a column's number is no longer its segment's id.
    files.table("columns", &["segment", "name"], |table| {
        model.segments_by_id().try_for_each(|own| table.whole(own.id).name(&own.name).end_row())
    })?;
    files.npy("item_given_topic.npy", &[items, topics], |write| model.for_each_topic_row(write))?;
    files.npy("topic_given_item.npy", &[items, topics], |write| model.for_each_item_profile(write))?;
    files.npy("topic_given_user.npy", &[users, topics], |write| model.for_each_profile(write))?;
    match CentreTable::of(model) {
        Some(centres) => files.npy("centres.npy", &centres.shape(), |write| centres.for_each_row(write))?,
        None => files.withdraw("centres.npy".into()),
    }
    Ok(())
}

pub(crate) fn write_segments(model: &Model, files: &mut Files) -> Result<()> {
    let (mut users, is_tree) = (model.users.cursor(), model.has_subtopics());
    let header = ["user", "segment", "share", "name", "items", "confidence", "reason", "subtopic"];
    files.table("segments", &header[..header.len() - usize::from(!is_tree)], |table| {
        model.memberships()?.try_for_each(|user| {
            let user = user?;
            table.name(users.next_name()?);
            match user.segment() {
                Ok(id) => {
                    table.whole(id).share(user.share).name(&model.segment(id).name);
                    table.whole(user.items).share(user.confidence).blank()
                }
                Err(reason) => table.blank().blank().blank().whole(user.items).blank().name(reason.description()),
            };
            match user.subtopic() {
                Some(subtopic) => table.whole(subtopic),
                None if is_tree => table.blank(),
                None => table,
            }
            .end_row()
        })
    })
}

/// Ends a row that names a topic or a subtopic.
fn write_telling(model: &Model, rank: u32, telling: TellingItem, table: &mut TableFile) -> Result<()> {
    table.whole(rank).name(&model.items.get(telling.item)?);
    table.real(telling.probability).ratio(telling.lift);
    if let Some(labels) = model.labels.table() {
        table.name(&labels.get(telling.item)?);
    }
    table.end_row()
}

pub(crate) fn write_topics(model: &Model, files: &mut Files) -> Result<()> {
    files.table("topics", &labelled(&["topic", "rank", "item", "probability", "lift"], &model.labels), |table| {
        for segment in model.segments_by_id() {
            for (rank, telling) in (1..).zip(model.telling_items(segment)?) {
                write_telling(model, rank, telling, table.whole(segment.id))?;
            }
        }
        Ok(())
    })?;
    if !model.has_subtopics() {
        files.withdraw(files.table_name("subtopics"));
        return Ok(());
    }
    let header = ["topic", "subtopic", "name", "users", "share_of_topic", "rank", "item", "probability", "lift"];
    files.table("subtopics", &labelled(&header, &model.labels), |table| {
        for segment in model.segments_by_id() {
            for subtopic in &segment.subtopics {
                for (rank, telling) in (1..).zip(model.subtopic_items(subtopic)?) {
                    table.whole(segment.id).whole(subtopic.id).name(&subtopic.name).whole(subtopic.users);
                    write_telling(model, rank, telling, table.share(subtopic.share as f32))?;
                }
            }
        }
        Ok(())
    })
}

fn write_summary(model: &Model, files: &mut Files) -> Result<()> {
    let weight: f64 = model.segments().iter().map(|segment| segment.weight).sum();
    let (mut header, narrow) =
        (vec!["segment", "name", "users", "share_of_users", "share_of_visits", "mean_share"], files.settings.narrow);
    if model.clope().is_some() {
        header.extend(["width", "height"]);
    } else if model.is_of_items() {
        header.extend(["items", "visitors", "top_visitors", "narrow"]);
    }
    files.table("summary", &header, |table| {
        model.segments_by_id().try_for_each(|segment| {
            table.whole(segment.id).name(&segment.name).whole(segment.users);
            table.share(segment.users as f32 / model.users.len() as f32).share((segment.weight / weight) as f32);
            table.share(segment.mean_share as f32);
            if let Some(cluster) = segment.cluster {
                table.whole(cluster.width).ratio(cluster.height() as f32);
            }
            if let Some(cluster) = segment.items {
                table
                    .whole(cluster.items)
                    .whole(cluster.visitors)
                    .whole(cluster.top_visitors)
                    .whole(narrow.holds_for(cluster));
            }
            table.end_row()
        })
    })
}

fn write_histograms(model: &Model, files: &mut Files) -> Result<()> {
    const STEP: usize = 1 << 14;
    if model.clope().is_none() {
        files.withdraw(files.table_name("histograms"));
        return Ok(());
    }
    let room = files.job.memory.spare().saturating_sub(files.settings.memory(model.summary().fitted_on.cells)) / 3;
    let (histograms, items) = (Histograms::of(model)?, model.items.most_visited(room)?);
    files.table("histograms", &["segment", "item", "users"], |table| {
        for segment in model.segments() {
            for first in (0..segment.cluster.map_or(0, |own| own.width as usize)).step_by(STEP) {
                let mut bars = histograms.bars(segment, first, STEP)?.into_iter();
                bars.try_for_each(|bar| {
                    table.whole(segment.id).name(&items.get(bar.item)?).whole(bar.users).end_row()
                })?;
            }
        }
        Ok(())
    })
}

fn write_profiles(model: &Model, files: &mut Files) -> Result<()> {
    let (mut users, mut memberships) = (model.users.cursor(), model.memberships()?);
    files.table("profiles", &["user", "topic", "share"], |table| {
        model.for_each_profile(|profiles| {
            for (profile, membership) in profiles.chunks_exact(model.segments().len()).zip(&mut memberships) {
                let (user, Ok(strongest)) = (users.next_name()?, membership?.segment()) else { continue };
                write_shares(model, user, profile, strongest, table)?;
            }
            Ok(())
        })
    })
}

fn write_item_profiles(model: &Model, files: &mut Files) -> Result<()> {
    let mut items = model.items.cursor();
    files.table("item_profiles", &["item", "topic", "share"], |table| {
        model.for_each_item_profile(|profiles| {
            profiles.chunks_exact(model.segments().len()).try_for_each(|profile| {
                let strongest =
                    model.segments_by_id().zip(profile).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |own| own.0.id);
                write_shares(model, items.next_name()?, profile, strongest, table)
            })
        })
    })
}

fn write_shares(model: &Model, name: &str, profile: &[f32], strongest: u32, table: &mut TableFile) -> Result<()> {
    let mut shown = model
        .segments_by_id()
        .map(|own| own.id)
        .zip(profile)
        .filter(|&(topic, &share)| share >= LEAST_SHARE || topic == strongest);
    shown.try_for_each(|(topic, &share)| table.name(name).whole(topic).share(share).end_row())
}

/// Every item with its cluster, and then only the items of the narrow clusters.
pub(crate) fn write_item_clusters(model: &Model, files: &mut Files) -> Result<()> {
    let narrow = files.settings.narrow;
    let is_narrow = |segment: &Segment| segment.items.is_some_and(|cluster| narrow.holds_for(cluster));
    for (stem, has_all) in [("item_clusters", true), ("narrow_clusters", false)] {
        if !model.is_of_items() {
            files.withdraw(files.table_name(stem));
            continue;
        }
        let (mut items, mut labels) = (model.items.cursor(), model.labels.table().map(|labels| labels.cursor()));
        files.table(stem, &labelled(&["item", "segment", "name", "visitors"], &model.labels), |table| {
            for own in model.item_segments()? {
                let (item, label) = (items.next_name()?, labels.as_mut().map(|labels| labels.next_name()).transpose()?);
                match own?.map(|[id, visitors]| (model.segment(id), visitors)) {
                    Some((segment, visitors)) if has_all || is_narrow(segment) => {
                        table.name(item).whole(segment.id).name(&segment.name).whole(visitors)
                    }
                    None if has_all => table.name(item).blank().blank().blank(),
                    _ => continue,
                };
                label.into_iter().for_each(|label| _ = table.name(label));
                table.end_row()?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
