//! What `label` has found.

use super::{NAME_WIDTH, table};
use crate::apply::label::{Coverage, Findings};
use crate::model::{Description, Figure, Model, Trait};
use crate::text::{count, counted, percent, printable, short};

/// How much of the model each file spoke of.
pub fn findings(model: &Model, findings: &Findings) -> String {
    let covered = |what: &str, own: Coverage| {
        let (items, all, share) = (count(own.items), counted(model.items.len(), "item"), percent(own.share));
        format!("The {what} cover {items} of {all}, which have {share} of the visits.\n")
    };
    let lines = [
        findings.categories.map(|own| covered("categories", own)),
        findings.pages.map(|own| covered("pages", own)),
        findings
            .users_with_attributes
            .map(|users| format!("The attributes cover {} of {}.\n", count(users), counted(model.users.len(), "user"))),
    ];
    lines.into_iter().flatten().collect()
}

pub(super) fn of_segment(Description { categories, words, attributes }: &Description) -> String {
    let mut text = String::new();
    if let Some(own) = categories {
        let row =
            |own: &Trait| [printable(&own.name, 2 * NAME_WIDTH), percent(own.share.into()), format!("{:.1}", own.lift)];
        text += &format!("\nThe directory covers {} of the topic\n", percent(own.coverage.into()));
        text.extend(
            (!own.best.is_empty()).then(|| table(["category", ">of the topic", ">lift"], own.best.iter().map(row))),
        );
    }
    if let Some(own) = words {
        text += &format!("\nThe pages cover {} of the topic\n", percent(own.coverage.into()));
        let words: Vec<_> = own.best.iter().map(|own| own.name.as_str()).collect();
        text.extend((!words.is_empty()).then(|| format!("  {}\n", words.join(", "))));
    }
    if let Some(figures) = attributes.as_ref().filter(|own| !own.is_empty()) {
        let row = |own: &Figure| {
            let shown = |number: f64| {
                if own.value.is_some() { percent(number) } else { short(number, number.abs().min(100.0) / 100.0) }
            };
            let name = own.value.as_ref().map_or(own.attribute.clone(), |value| format!("{} = {value}", own.attribute));
            [
                name,
                count(own.users.into()),
                shown(own.mean),
                shown(own.overall),
                own.lift.map_or(String::new(), |lift| format!("{lift:.2}")),
            ]
        };
        text = text + "\n" + &table(["attribute", ">users", ">here", ">overall", ">lift"], figures.iter().map(row));
    }
    text
}
