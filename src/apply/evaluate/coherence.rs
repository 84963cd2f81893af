//! Coherence: whether the items that a topic is shown by are in fact visited together.

use crate::dataset::Dataset;
use crate::error::Result;
use crate::job::Job;
use crate::model::Model;

const ITEMS: usize = 10;

/// ln(P(a, b) / (P(a) · P(b))) / −ln P(a, b): from −1, never together, to 1, always together.
fn pair_npmi(a: f64, b: f64, both: f64) -> f64 {
    match both {
        0.0 => -1.0,
        1.0 => 1.0,
        _ => libm::log(both / (a * b)) / -libm::log(both),
    }
}

/// The mean over the topics of the mean NPMI of their pairs of telling items, among the users of `data`.
pub(super) fn npmi(model: &Model, data: &Dataset, job: &Job) -> Result<Option<f64>> {
    let topics = model.segments().len();
    job.memory.after(data.matrix().scan_memory() + 1024 * topics, || "this dataset's largest chunk".into())?;
    // An item of the data, a topic that lists it, and its rank there.
    let mut listed = Vec::new();
    for (topic, segment) in model.segments().iter().enumerate() {
        for (rank, telling) in model.telling_items(segment)?.into_iter().take(ITEMS).enumerate() {
            listed.extend(data.items.find(&model.items.get(telling.item)?)?.map(|item| (item, topic, rank)));
        }
    }
    listed.sort_unstable();
    // For each topic: the users who visited both of two ranks, and the ranks that the current user has visited.
    let (mut together, mut visited) = (vec![[[0u32; ITEMS]; ITEMS]; topics], vec![0u16; topics]);
    let (last, mut touched) = (listed.last().map_or(0, |last| last.0), Vec::new());
    data.for_each_chunk(|_, rows| {
        for (items, _) in rows.iter() {
            let mut rest = &listed[..];
            for &item in items.iter().take_while(|&&item| item <= last) {
                rest = &rest[rest.partition_point(|entry| entry.0 < item)..];
                for &(_, topic, rank) in rest.iter().take_while(|entry| entry.0 == item) {
                    visited[topic] |= 1 << rank;
                    (0..ITEMS).for_each(|other| together[topic][rank][other] += u32::from(visited[topic] >> other & 1));
                    touched.push(topic);
                }
            }
            touched.drain(..).for_each(|topic| visited[topic] = 0);
        }
        job.stop_if_asked()
    })?;
    let share = |users: u32| f64::from(users) / data.shape().users as f64;
    let of_topic = |users: &[[u32; ITEMS]; ITEMS]| {
        let pairs =
            (0..ITEMS).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| users[a][a].min(users[b][b]) > 0);
        mean(pairs.map(|(a, b)| pair_npmi(share(users[a][a]), share(users[b][b]), share(users[a][b] + users[b][a]))))
    };
    Ok(mean(together.iter().filter_map(of_topic)))
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}
