use std::path::PathBuf;

use serde_json::json;

use crate::apply::map::{self, map};
use crate::output::map::Picture;
use crate::{Job, Model, Result};

use super::shown::Listed;
use super::{Console, Outcome};

/// Draw an item's neighbours, a user's recommendations, or many items or users, as SVG
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  segmill map out --item recipes.example -o recipes.svg\n  segmill map out --users > users.svg"
)]
pub struct Map {
    /// A folder from `fit` or `run`
    model: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE.svg")]
    out: Option<PathBuf>,
    #[command(flatten)]
    settings: map::Settings,
}

#[derive(serde::Serialize)]
struct MapJson<'a> {
    title: &'a str,
    points: Listed<'a>,
}

impl Map {
    pub fn execute(&self, console: &Console, job: &Job) -> Result<Outcome> {
        let model = Model::open(&self.model)?;
        let map = map(&model, &self.settings, job)?;
        let picture = Picture::of(&map, &model)?;
        let text = match &self.out {
            Some(path) => picture.save(path).map(|()| format!("{}\n", path.display()))?,
            None => picture.to_string(),
        };
        if !console.as_json {
            return Ok(Outcome::new(text, ()));
        }
        let serialize_point = |index: usize| {
            let map::Point { item, x, y, segment, is_given } = map.points[index];
            let name = item.map(|item| model.items.get(item)).transpose()?;
            let label = item.map(|item| model.shown(item)).transpose()?;
            Ok(json!({"item": name, "label": label, "x": x, "y": y, "segment": segment, "is_given": is_given}))
        };
        console.json(&MapJson { title: &map.title, points: Listed(map.points.len(), &serialize_point) })
    }
}
