//! What was found, in plain sentences.

use super::explorer::{Card, Explorer, surprise};
use crate::model::Model;
use crate::text::{count, counted, short};

/// A lift nearer to 1 than this is no news.
const NOTABLE: f64 = 1.25;
/// Nor is a figure of fewer users.
const LEAST_USERS: u32 = 30;

/// Only all is 100%, and only none is 0%.
fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        own if part > 0 && own < 0.5 => "under 1%".into(),
        own if part < whole && own >= 99.5 => "over 99%".into(),
        own => format!("{own:.0}%"),
    }
}

fn of_sizes(segments: &[Card], users: u64) -> String {
    let largest =
        format!("The largest segment, “{}”, has {} of the users", segments[0].name, share(segments[0].users, users));
    let mut sums = segments.iter().scan(0, |sum, own| Some(*sum + own.users).inspect(|own| *sum = *own)).zip(1..);
    match sums.find(|(sum, _)| 2 * sum >= users) {
        Some((sum, number @ 2..)) if number < segments.len() => {
            format!("{largest}. The {number} largest together have {}.", share(sum, users))
        }
        _ => largest + ".",
    }
}

fn of_attributes(segments: &[Card]) -> Option<String> {
    let all = segments.iter().flat_map(|card| card.attributes.iter().map(move |figure| (card, figure)));
    let notable = all.filter(|(_, own)| own.users >= LEAST_USERS && own.lift.is_some_and(|lift| lift >= NOTABLE));
    let (card, figure) = notable.max_by(|a, b| surprise(a.1).total_cmp(&surprise(b.1)))?;
    let (name, attribute, [mean, overall]) = (&card.name, &figure.attribute, [figure.mean, figure.overall]);
    Some(match &figure.value {
        Some(value) => format!(
            "In “{name}”, {:.0}% have {attribute} “{value}”, against {:.0}% overall.",
            100.0 * mean,
            100.0 * overall
        ),
        None => format!(
            "In “{name}”, {attribute} averages {}, against {} overall.",
            short(mean, mean / 10.0),
            short(overall, overall / 10.0)
        ),
    })
}

pub(super) fn headline(model: &Model) -> String {
    let found = model
        .dimensions()
        .map_or_else(|| counted(model.segments().len() as u64, "segment"), |own| counted(own as u64, "dimension"));
    format!("{found} of {}", counted(model.users.len(), "user"))
}

pub(super) fn findings(model: &Model, Explorer { users, segments, .. }: &Explorer) -> Vec<String> {
    if segments.is_empty() {
        return vec!["This model places users and items in a space, and has no segments.".into()];
    }
    let (placed, clear) =
        segments.iter().fold((0, 0), |(placed, clear), own| (placed + own.users, clear + own.clarity[0]));
    let mut all = vec![of_sizes(segments, *users)];
    all.extend(of_attributes(segments));
    all.push(match clear == placed {
        true => "Every user that has a segment belongs to it clearly.".into(),
        false => format!("Of the users with a segment, {} belong to it clearly. The others have mixed interests, or too few visits to tell.", share(clear, placed)),
    });
    let reasons = model.summary().unsegmented.by_reason().into_iter().filter(|own| own.1 > 0);
    let reasons: Vec<_> =
        reasons.map(|(reason, users)| format!("{} with {}", count(users), reason.description())).collect();
    // A few are left to the funnel.
    all.extend((100 * (users - placed) >= *users).then(|| {
        format!("No segment was found for {} of all users: {}.", share(users - placed, *users), reasons.join(", and "))
    }));
    all.extend(model.held_out().filter(|own| own.reliable).map(|own| {
        let gain = own.popularity / own.perplexity;
        let how = if gain >= 1.5 {
            format!("{gain:.1} times as well as")
        } else {
            format!("{:.0}% better than", (100.0 * (gain - 1.0)).ceil())
        };
        format!(
            "The segments hold up on visits that the model had not seen: it predicts them {how} popularity alone does."
        )
    }));
    all
}
