//! What `label` has found: a table each of categories, words and attributes.

use crate::error::Result;
use crate::model::{Description, Model, Traits};
use crate::output::{Files, TableFile};

pub(crate) fn write_descriptions(model: &Model, files: &mut Files) -> Result<()> {
    let any = model.description(&model.segments()[0])?;
    let mut write =
        |stem: &str, header: &[&str], is_there: bool, rows: &dyn Fn(u32, Description, &mut TableFile) -> Result<()>| {
            if !is_there {
                files.withdraw(files.table_name(stem));
                return Ok(());
            }
            files.table(stem, header, |table| {
                model.segments_by_id().try_for_each(|own| rows(own.id, model.description(own)?, table))
            })
        };
    let traits = |id: u32, all: Option<Traits>, table: &mut TableFile| {
        let Some(Traits { coverage, best }) = all else { return Ok(()) };
        (1u32..).zip(best).try_for_each(|(rank, own)| {
            table.whole(id).whole(rank).name(&own.name).real(own.share).ratio(own.lift).share(coverage).end_row()
        })
    };
    let header = |name, figure| ["segment", "rank", name, figure, "lift", "coverage"];
    write("segment_categories", &header("category", "share"), any.categories.is_some(), &|id, own, table| {
        traits(id, own.categories, table)
    })?;
    write("segment_words", &header("word", "score"), any.words.is_some(), &|id, own, table| {
        traits(id, own.words, table)
    })?;
    let header = ["segment", "attribute", "value", "users", "mean", "overall", "lift"];
    write("segment_attributes", &header, any.attributes.is_some(), &|id, own, table| {
        own.attributes.into_iter().flatten().try_for_each(|own| {
            table.whole(id).name(&own.attribute).maybe(own.value.as_deref(), TableFile::name).whole(own.users);
            table
                .real(own.mean as f32)
                .real(own.overall as f32)
                .maybe(own.lift.map(|lift| lift as f32), TableFile::ratio)
                .end_row()
        })
    })
}
