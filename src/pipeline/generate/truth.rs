//! The planted profiles behind a generated log, for `evaluate --truth`.

use super::Settings;
use super::world::World;
use crate::error::Result;
use crate::output::Files;

pub(super) fn write(settings: &Settings, files: &mut Files) -> Result<()> {
    let (world, mut name) = (World::new(settings), Vec::new());
    let mut text = |write: &dyn Fn(&mut Vec<u8>)| {
        name.clear();
        write(&mut name);
        String::from_utf8_lossy(&name).into_owned()
    };
    let interests: Vec<_> =
        (0..settings.topics).map(|topic| text(&|name| World::write_interest(topic, name))).collect();
    files.table("users", &["user", "interest", "share"], |table| {
        (0..settings.users).try_for_each(|user| {
            let (name, mut shares) =
                (text(&|name| World::write_user(user, name)), world.habits(user).shares().into_iter());
            shares.try_for_each(|(topic, share)| {
                table.name(&name).name(&interests[topic as usize]).real(share as f32).end_row()
            })
        })
    })?;
    files.table("items", &["item", "interest", "share"], |table| {
        (0..settings.items).filter_map(|item| Some((item, world.home(item)?.0))).try_for_each(|(item, topic)| {
            table.name(&text(&|name| world.write_item(item, name))).name(&interests[topic as usize]).real(1.0).end_row()
        })
    })
}
