//! A schedule as text, such as `lanes=8 order=yxz tiles=4x2,plain defer=off`.

use std::fmt;
use std::str::FromStr;

use super::{MOST_VECTORS, Schedule, Tiling};
use crate::SUB_GROUP_SIZE;

const DIMENSIONS: [char; 3] = ['x', 'y', 'z'];

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let switch = |is_on: bool| if is_on { "on" } else { "off" };
        let tiles: Vec<String> = self.tiles.iter().map(Tiling::to_string).collect();
        let choices = [
            self.lanes.map(|lanes| format!("lanes={lanes}")),
            self.order.map(|order| format!("order={}", String::from_iter(order.map(|dim| DIMENSIONS[dim])))),
            (!tiles.is_empty()).then(|| format!("tiles={}", tiles.join(","))),
            self.pause.map(|is_on| format!("pause={}", switch(is_on))),
            self.trips.map(|is_on| format!("trips={}", switch(is_on))),
            self.defer.map(|is_on| format!("defer={}", switch(is_on))),
            self.stream.map(|bytes| if bytes == u64::MAX { "stream=off".into() } else { format!("stream={bytes}") }),
            self.piece.map(|length| format!("piece={length}")),
        ];
        f.write_str(&Vec::from_iter(choices.into_iter().flatten()).join(" "))
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Tiling::Plain => f.write_str("plain"),
            Tiling::Interior { along, across } => write!(f, "{along}x{across}"),
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    /// Takes any of the fields as `name=value`, with spaces between.
    fn from_str(text: &str) -> Result<Schedule, String> {
        let mut schedule = Schedule::default();
        for choice in text.split_whitespace() {
            let (name, value) = choice.split_once('=').unwrap_or((choice, ""));
            let takes = |what: &str| format!("'{name}' takes {what}, not '{value}'");
            let switch = || ["off", "on"].iter().position(|&word| word == value).ok_or_else(|| takes("on or off"));
            match name {
                "lanes" => {
                    let lanes = power_of_two(value, SUB_GROUP_SIZE as u16);
                    schedule.lanes = Some(lanes.ok_or_else(|| takes("1, 2, 4, 8 or 16"))?);
                }
                "order" => schedule.order = Some(order(value).ok_or_else(|| takes("x, y and z in any order"))?),
                "tiles" => {
                    let tiles: Option<_> = value.split(',').map(tiling).collect();
                    schedule.tiles =
                        tiles.ok_or_else(|| takes("a list such as 4x2,plain, of up to 16 vectors each"))?;
                }
                "pause" => schedule.pause = Some(switch()? == 1),
                "trips" => schedule.trips = Some(switch()? == 1),
                "defer" => schedule.defer = Some(switch()? == 1),
                "stream" if value == "off" => schedule.stream = Some(u64::MAX),
                "stream" => schedule.stream = Some(value.parse().map_err(|_| takes("a number of bytes, or off"))?),
                "piece" => {
                    let length = value.parse().ok().filter(|&length| length > 0);
                    schedule.piece = Some(length.ok_or_else(|| takes("a number of instructions"))?);
                }
                _ => {
                    return Err(format!(
                        "'{name}' is not one of lanes, order, tiles, pause, trips, defer, stream and piece"
                    ));
                }
            }
        }
        Ok(schedule)
    }
}

fn power_of_two(text: &str, most: u16) -> Option<u16> {
    text.parse().ok().filter(|&number: &u16| number.is_power_of_two() && number <= most)
}

fn order(text: &str) -> Option<[usize; 3]> {
    let dims: Option<Vec<usize>> = text.chars().map(|letter| DIMENSIONS.iter().position(|&it| it == letter)).collect();
    <[usize; 3]>::try_from(dims?).ok().filter(|dims| (0..3).all(|dim| dims.contains(&dim)))
}

fn tiling(text: &str) -> Option<Tiling> {
    if text == "plain" {
        return Some(Tiling::Plain);
    }
    let (along, across) = text.split_once('x')?;
    let along = power_of_two(along, MOST_VECTORS)?;
    Some(Tiling::Interior { along, across: power_of_two(across, MOST_VECTORS / along)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_schedule_reads_back_as_itself() {
        for schedule in (0..500).map(Schedule::random) {
            assert_eq!(schedule.to_string().parse(), Ok(schedule));
        }
    }

    #[test]
    fn a_bad_choice_is_named() {
        let fault = |text: &str| text.parse::<Schedule>().unwrap_err();
        assert_eq!(fault("defer=on lanes=3"), "'lanes' takes 1, 2, 4, 8 or 16, not '3'");
        assert!(fault("order=xxy").contains("'xxy'") && fault("tiles=8x4").contains("16 vectors"));
        assert!(fault("lane=4").starts_with("'lane' is not one of"));
    }
}
