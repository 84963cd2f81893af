//! A model's segments, and the evidence for them.

use super::{NAME_WIDTH, clusters, descriptions, dimensions, points, table, table_of};
use crate::error::Result;
use crate::model::plsa::{Choice, MOST_CHOSEN, Plan, Score};
use crate::model::{Method, Model, Segment, TellingItem};
use crate::text::{count, counted, percent, printable};

/// What must be said before anything else about a model whose segments are in doubt. It is otherwise empty.
pub fn warning(model: &Model) -> String {
    if let Some(record) = model.clope() {
        return clusters::warning(record, model);
    }
    if let Some(record) = model.summary().method.points() {
        return points::warning(model, record);
    }
    let cause = match model.held_out() {
        None | Some(Score { reliable: true, .. }) => return String::new(),
        Some(score) if score.is_from_few_cells() => {
            format!("the data is too small to tell, with {}", counted(score.cells as u64, "held-out cell"))
        }
        Some(Score { perplexity, popularity, .. }) => format!(
            "the model predicts held-out cells no better than the items' popularity does (perplexity \
             {perplexity:.1} against {popularity:.1})"
        ),
    };
    format!("No reliable segments were found: {cause}.\n\n")
}

/// How well the model fits, and why it has its number of segments.
pub fn evidence(model: &Model) -> String {
    match &model.summary().method {
        Method::Plsa(record) => evidence_of_topics(&record.plan),
        Method::Clope(record) => clusters::evidence(record, model.segments(), model.users.len()),
        Method::Lsa(record) | Method::Pca(record) => dimensions::evidence(model, record),
        Method::Recommender(record) => dimensions::of_recommender(record),
        Method::Kmeans(record) => points::of_kmeans(record, model.segments().len()),
        Method::Dbscan(record) => points::of_dbscan(record),
        Method::Affinity(record) => points::of_affinity(record, model.segments().len()),
    }
}

fn evidence_of_topics(Plan { topics, held_out, choice, revived, weak, .. }: &Plan) -> String {
    if held_out.is_some_and(|score| !score.reliable) {
        return String::new();
    }
    let mut text = choice.as_ref().map_or(String::new(), choice_of_topics);
    if let Some(choice) = choice.as_ref().filter(|choice| choice.topics > *topics) {
        text += &format!("Dropped {} of them, as dead or as a copy of another.\n", choice.topics - topics);
    }
    if *revived > 0 {
        text += &format!("Started {} anew, as dead or as a copy of another.\n", counted(*revived as u64, "topic"));
    }
    if *weak > 0 {
        let advice = if choice.is_none() { "; fewer topics would do" } else { "" };
        text += &format!("Of the {topics} topics, {weak} ended dead or as a copy of another{advice}.\n");
    }
    let Some(score) = held_out else {
        return text + "This algorithm does not check its fit on held-out cells; `segmill evaluate --test` can.\n";
    };
    let (Score { perplexity, popularity, .. }, cells) = (score, counted(score.cells as u64, "held-out cell"));
    text + &format!("The best trial has perplexity {perplexity:.1} on {cells}; popularity alone has {popularity:.1}.\n")
}

fn choice_of_topics(choice: &Choice) -> String {
    let reason = match choice.gap.map(|gap| (gap, &choice.singular_values[gap - 1..=gap])) {
        Some((gap, pair)) => {
            format!("the singular values fall from {:.3} to {:.3} after number {gap}", pair[0], pair[1])
        }
        None if choice.topics == MOST_CHOSEN => {
            "that is the most that segmill chooses, and the data may hold more".into()
        }
        None => "the fewest tried that make nine tenths of the best gain over popularity".into(),
    };
    let text = format!("Chose {}: {reason}. --topics sets another number.\n", counted(choice.topics as u64, "topic"));
    let row = |&(tried, score): &(usize, Score)| {
        let mark = if tried == choice.topics { "chosen" } else { "" };
        [tried.to_string(), format!("{:.1}", score.perplexity), mark.into()]
    };
    text + &table([">topics", ">perplexity of a first trial", ""], choice.tried.iter().map(row))
}

/// Otherwise a name would only repeat the first items.
fn has_own_names(model: &Model) -> bool {
    model.segments().iter().any(|segment| segment.is_relabelled || segment.has_earlier_name())
}

/// A row for a segment, and one below it for each of its subtopics.
fn branch(model: &Model, segment: &Segment, items: usize) -> Result<Vec<[String; 5]>> {
    let row = |id: String, users: u64, [name, lead]: [&str; 2], telling: Vec<TellingItem>| {
        let names =
            telling.into_iter().take(items).map(|telling| Ok(printable(&model.shown(telling.item)?, NAME_WIDTH)));
        let names = names.collect::<Result<Vec<_>>>()?.join(", ");
        Ok([
            id,
            count(users),
            percent(users as f64 / model.users.len() as f64),
            printable(name, 2 * NAME_WIDTH),
            format!("{lead}{names}"),
        ])
    };
    let lead = if segment.is_anchored && !has_own_names(model) { format!("{}: ", segment.name) } else { String::new() };
    let mut rows =
        vec![row(segment.id.to_string(), segment.users, [&segment.name, &lead], model.telling_items(segment)?)];
    for subtopic in &segment.subtopics {
        let lead = if subtopic.id as usize + 1 == segment.subtopics.len() { "└─ " } else { "├─ " };
        rows.push(row(
            format!("{}.{}", segment.id, subtopic.id),
            subtopic.users,
            [&subtopic.name, lead],
            model.subtopic_items(subtopic)?,
        ));
    }
    rows.into_iter().collect()
}

/// A row for each of `segments`, with its `items` most telling items.
pub fn tree(model: &Model, segments: &[Segment], items: usize) -> Result<String> {
    let branches = segments.iter().map(|segment| branch(model, segment, items)).collect::<Result<Vec<_>>>()?;
    let id = if model.has_subtopics() { "segment" } else { ">segment" };
    let more = |segment: &Segment| match (segment.cluster, segment.items) {
        (Some(own), _) => vec![count(own.width.into()), format!("{:.2}", own.height())],
        (_, Some(own)) => vec![
            count(own.items.into()),
            count(own.visitors.into()),
            percent(f64::from(own.top_visitors) / f64::from(own.visitors)),
        ],
        _ => Vec::new(),
    };
    let more_titles: &[_] = match model.clope() {
        Some(_) => &[">width", ">height"],
        None if model.is_of_items() => &[">items", ">visitors", ">to the first"],
        None => &[],
    };
    let name_columns = usize::from(has_own_names(model));
    let titles =
        [&[id, ">users", ">share"], more_titles, &["name"][..name_columns], &["items that set it apart"]].concat();
    let rows = branches.into_iter().zip(segments).flat_map(|(rows, segment)| {
        rows.into_iter().map(move |[id, users, share, name, items]| {
            [vec![id, users, share], more(segment), vec![name; name_columns], vec![items]].concat()
        })
    });
    Ok(table_of(&titles.into_iter().map(String::from).collect::<Vec<_>>(), rows))
}

pub fn title(model: &Model) -> String {
    format!("{} of {}\n", counted(model.segments().len() as u64, "segment"), counted(model.users.len(), "user"))
}

pub fn unsegmented(model: &Model) -> String {
    let reasons = model.summary().unsegmented.by_reason().into_iter().filter(|&(_, users)| users > 0);
    reasons
        .map(|(reason, users)| format!("No segment for {}, with {}.\n", counted(users, "user"), reason.description()))
        .collect()
}

/// The `shown` largest segments, between those two.
pub fn segments(model: &Model, shown: usize, items: usize) -> Result<String> {
    let (shown, rest) = model.segments().split_at(shown.min(model.segments().len()));
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!("  and {} more, which `segmill show` lists\n", rest.len())
    };
    Ok([title(model), tree(model, shown, items)?, more, unsegmented(model)].concat())
}

fn figures(model: &Model, telling: Vec<TellingItem>, items: usize) -> Result<String> {
    let row = |telling: TellingItem| {
        let share = format!("{:.2}%", 100.0 * telling.probability);
        Ok([printable(&model.shown(telling.item)?, 2 * NAME_WIDTH), share, format!("{:.1}", telling.lift)])
    };
    Ok(table(["item", ">of the topic", ">lift"], telling.into_iter().take(items).map(row).collect::<Result<Vec<_>>>()?))
}

/// One segment, with the figures of its telling items, and of its subtopics'.
pub fn segment(model: &Model, segment: &Segment, items: usize) -> Result<String> {
    let (id, users, share) = (segment.id, counted(segment.users, "user"), percent(segment.mean_share));
    let bond = match &model.summary().method {
        _ if model.is_of_items() => format!("who have {share} of their items in this cluster"),
        Method::Clope(_) => format!("who share {share} of their items with others in it"),
        Method::Kmeans(_) => format!("whose cosine to its centre is {:.3}", segment.mean_share),
        Method::Dbscan(_) | Method::Affinity(_) => format!("who have {share} of their nearest neighbours in it"),
        _ => format!("who give this topic {share} of their visits"),
    };
    let mut text = format!("Segment {id}: {}\n{users}, {bond} on average\n", segment.name);
    if let Some(own) = segment.items {
        let (items, visitors) = (counted(own.items.into(), "item"), counted(own.visitors.into(), "visitor"));
        text += &format!("{items} with {visitors}, of whom {} visit the first\n", count(own.top_visitors.into()));
    }
    text += &figures(model, model.telling_items(segment)?, items)?;
    text += &descriptions::of_segment(&model.description(segment)?);
    if let Some(cluster) = segment.cluster {
        text += &clusters::histogram(model, segment, cluster, items)?;
    }
    for own in &segment.subtopics {
        let (users, share) = (counted(own.users, "user"), percent(own.share));
        text += &format!("\nSubtopic {id}.{}: {}\n{users}, and {share} of the topic\n", own.id, own.name);
        text += &figures(model, model.subtopic_items(own)?, items)?;
    }
    Ok(text)
}
