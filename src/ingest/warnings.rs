//! What should be said of a finished import: a large loss, and flags that changed nothing and so may be mistyped.

use super::Settings;
use super::batch::Signs;
use super::cleaning::Cleaner;
use super::rows::Rules;
use crate::dataset::Dataset;
use crate::text::{count, percent, quoted};

/// The exclusions are judged only if this process has read all of the log.
pub(super) fn of(dataset: &Dataset, signs: Signs, cleaner: Option<&Cleaner>, settings: &Settings) -> Vec<String> {
    let (rows, cleaning) = (&dataset.summary().rows, &dataset.summary().cleaning);
    let loss = rows.large_loss().map(|share| {
        format!("{} of the {} rows were left out ({}).", percent(share), count(rows.read), rows.reasons())
    });
    let mut warnings = Vec::from_iter(loss);
    let lists = cleaner.map(|own| {
        [
            ("items", &own.excluded_items, &settings.exclude_items),
            ("users", &*own.excluded_users, &settings.exclude_users),
        ]
    });
    for (what, list, given) in lists.into_iter().flatten() {
        let advice = "A pattern must fit a whole name, as *casino* does.";
        warnings.extend(
            list.idle(given).map(|own| format!("--exclude-{what} {} matched no row. {advice}", quoted(own.as_bytes()))),
        );
    }
    let weights = Rules::of(&[], &cleaning.event_weights).map(|rules| rules.weights).unwrap_or_default();
    for (_, weight) in weights.iter().enumerate().filter(|(place, _)| signs.weights_met >> place & 1 == 0) {
        let [column, value] = [&weight.column, &weight.value].map(|text| quoted(text.as_bytes()));
        warnings.push(format!("no row has {value} in the column {column}, so its --event-weight did nothing."));
    }
    if settings.item_label.is_some() && dataset.labels.table().is_none() {
        warnings.push("--item-label gave no item a label.".into());
    }
    warnings
}
