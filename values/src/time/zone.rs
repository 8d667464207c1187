//! Time zones: their names, and the offset of each at any instant. Offsets are seconds east of Greenwich.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, TZ_VARIANTS, Tz, TzOffset};

use super::calendar::{Civil, first_of, weekday};
use super::print::write_offset;
use super::{Interval, SECOND, Timestamp, TimestampTz};
use crate::{Error, Result};

/// PostgreSQL's `Default` set, each with its minutes east of Greenwich or the zone that it follows.
const ABBREVIATIONS: &str = "\
    HST,TAHT=-600 MART=-570 AKST,GAMT=-540 AKDT,PST=-480 MST,PDT=-420 CST,MDT,GALT=-360 ACT,COT,CDT,EST,PET=-300 \
    BOT,EDT,AMT,AST=-240 NFT,NST=-210 BRA,BRT,CLST,GFT,PMST,PYST,UYT,WGT,ADT=-180 NDT=-150 \
    BRST,FNT,PMDT,UYST,WGST=-120 EGT,FNST,AZOT=-60 EGST,AZOST,GMT,UCT,UT,UTC,Z,ZULU,WET=0 \
    WAT,BST,CET,MET,MEZ,WETDST=60 SAST,IST,BDST,CEST,CETDST,EET,MEST,MESZ,METDST=120 EAT,IDT,EEST,EETDST,FET=180 \
    IRT=210 MSD,MUT,RET,SCT=240 AFT=270 PKT,TJT,UZT,MUST,MVT,TFT=300 NPT=345 \
    ALMT,BDT,BTT,KGST,PKST,UZST,XJT,YEKST=360 MMT=390 ALMST,ICT,WAST,CXT=420 BNT,BORT,CCT,HKT,MYT,PHT,AWST,WADT=480 \
    ACWST=525 JAYT,JST,KST,ULAST,AWSST,WDT,PWT=540 ACST,CAST=570 DDUT,KDT,AEST,LIGT,CHUT,MPT,PGT,TRUT,YAPT=600 \
    ACSST,ACDT,CADT,LHST,SADT=630 AESST,AEDT,PONT,VUT=660 NZT,FJT,GILT,MHT,NZST,TVT,WAKT,WFT=720 CHAST=765 \
    FJST,NZDT,TOT=780 CHADT=825 ART,ARST=America/Argentina/Buenos_Aires PYT=America/Asuncion VET=America/Caracas \
    GYT=America/Guyana CLT=America/Santiago DAVT=Antarctica/Davis MAWT=Antarctica/Mawson ANAST,ANAT=Asia/Anadyr \
    TMT=Asia/Ashgabat AZST,AZT=Asia/Baku KGT=Asia/Bishkek LKT=Asia/Colombo IRKST,IRKT=Asia/Irkutsk \
    PETST,PETT=Asia/Kamchatka KRAST,KRAT=Asia/Krasnoyarsk MAGST,MAGT=Asia/Magadan NOVST,NOVT=Asia/Novosibirsk \
    OMSST,OMST=Asia/Omsk SGT=Asia/Singapore GEST,GET=Asia/Tbilisi ULAT=Asia/Ulaanbaatar VLAST,VLAT=Asia/Vladivostok \
    YAKST,YAKT=Asia/Yakutsk YEKT=Asia/Yekaterinburg AMST=Asia/Yerevan FKST,FKT=Atlantic/Stanley \
    LHDT=Australia/Lord_Howe VOLT=Europe/Volgograd IOT=Indian/Chagos EASST,EAST=Pacific/Easter TKT=Pacific/Fakaofo \
    LINT=Pacific/Kiritimati KOST=Pacific/Kosrae NUT=Pacific/Niue CKT=Pacific/Rarotonga";

const DAY_SECONDS: i64 = 86_400;
/// The years 1800 to 2098, for which chrono-tz lists every change.
const LISTED: std::ops::Range<i64> = -62_091 * DAY_SECONDS..47_117 * DAY_SECONDS;
/// No zone has changed its offset twice within this time.
const STEP: i64 = 1 << 18;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Zone {
    name: Cow<'static, str>,
    rules: Rules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Rules {
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    pub const UTC: Zone = Zone { name: Cow::Borrowed("UTC"), rules: Rules::Fixed(0) };

    /// The value of `SET TIME ZONE`. A plain number is hours east, but the offset in `UTC+3` or `+03:00` is west.
    pub fn of_setting(text: &str) -> Result<Zone> {
        let invalid = || Error::invalid_argument(format!("invalid value for parameter \"TimeZone\": \"{text}\""));
        match text.trim_start().parse::<f64>() {
            Ok(hours) if hours.abs() < 168.0 => Ok(Zone::fixed((hours * 3_600.0) as i32)),
            Ok(_) => Err(invalid()),
            Err(_) => Zone::of_name(text)?.filter(|zone| !zone.has_seconds()).ok_or_else(invalid),
        }
    }

    /// The text after `AT TIME ZONE`. An abbreviation comes before a zone of the same name.
    pub fn of_argument(text: &str) -> Result<Zone> {
        match Zone::of_abbreviation(text)? {
            Some(zone) => Ok(zone),
            None => Zone::of_name(text)?.ok_or_else(|| unknown(text)),
        }
    }

    /// A fixed offset east of Greenwich.
    pub fn of_interval(offset: Interval) -> Result<Zone> {
        if offset.months != 0 || offset.days != 0 {
            let text = text(|out| offset.write(out));
            return Err(Error::invalid_argument(format!(
                "interval time zone \"{text}\" must not include months or days"
            )));
        }
        match offset.micros / SECOND {
            seconds if seconds.abs() < 168 * 3_600 => Ok(Zone::fixed(seconds as i32)),
            _ => Err(Error::unsupported("a time zone offset of a week or more")),
        }
    }

    fn fixed(offset: i32) -> Zone {
        let east = text(|out| write_offset(offset, false, out));
        let name = format!("<{east}>{}{}", if offset < 0 { '+' } else { '-' }, &east[1..]);
        Zone { name: name.into(), rules: Rules::Fixed(offset) }
    }

    /// For reading a value: nobody sees its name.
    #[inline]
    pub(super) fn unnamed(offset: i32) -> Zone {
        Zone { name: Cow::Borrowed(""), rules: Rules::Fixed(offset) }
    }

    fn has_seconds(&self) -> bool {
        matches!(self.rules, Rules::Fixed(offset) if offset % 60 != 0)
    }

    pub(super) fn of_abbreviation(text: &str) -> Result<Option<Zone>> {
        static ZONES: LazyLock<HashMap<&str, Zone>> = LazyLock::new(|| {
            let groups = ABBREVIATIONS.split(' ').filter_map(|group| group.split_once('='));
            let zones = groups.filter_map(|(names, meaning)| {
                let fixed = meaning.parse().map(|minutes: i32| Rules::Fixed(minutes * 60));
                let rules = fixed.or_else(|_| meaning.parse().map(Rules::Named)).ok()?;
                Some(names.split(',').map(move |name| (name, Zone { name: name.into(), rules })))
            });
            zones.flatten().collect()
        });
        match text.to_ascii_uppercase().as_str() {
            // It is Moscow's offset only in the years and seasons in which Moscow called it so.
            "MSK" => Err(Error::unsupported("the abbreviation MSK for Europe/Moscow")),
            name => Ok(ZONES.get(name).cloned()),
        }
    }

    /// An IANA name, or a POSIX zone.
    pub(super) fn of_name(text: &str) -> Result<Option<Zone>> {
        static ZONES: LazyLock<HashMap<String, Tz>> =
            LazyLock::new(|| TZ_VARIANTS.iter().map(|&tz| (tz.name().to_ascii_uppercase(), tz)).collect());
        let name = text.to_ascii_uppercase();
        if let Some(&tz) = ZONES.get(&name) {
            let fixed = name.starts_with("ETC/") || ["UTC", "GMT", "UCT", "UNIVERSAL", "ZULU"].contains(&&*name);
            let rules = if fixed { Rules::Fixed(seconds_east(listed(tz, 0))) } else { Rules::Named(tz) };
            return Ok(Some(Zone { name: tz.name().into(), rules }));
        }
        let rest = split_posix(&name).1;
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        let clock = unsigned.split(|c: char| !c.is_ascii_digit() && c != ':').next().unwrap_or_default();
        let mut parts = clock.split(':');
        let west =
            [(167, 3_600), (59, 60), (60, 1)].iter().zip(&mut parts).try_fold(0, |sum, (&(most, unit), part)| {
                part.parse().ok().filter(|&count: &i32| count <= most).map(|count| sum + count * unit)
            });
        let Some(west) = west.filter(|_| name.len() <= 255 && !name.starts_with(':')) else { return Ok(None) };
        if clock != unsigned || parts.next().is_some() {
            return Err(Error::unsupported(format_args!("the POSIX time zone \"{text}\", with daylight saving,")));
        }
        let rules = Rules::Fixed(if rest.starts_with('-') { west } else { -west });
        Ok(Some(Zone { name: name.into(), rules }))
    }

    /// As `SHOW TimeZone` gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the offset is known never to change.
    pub fn is_fixed(&self) -> bool {
        matches!(self.rules, Rules::Fixed(_))
    }

    /// Seconds east of Greenwich.
    #[inline]
    pub fn offset(&self, at: TimestampTz) -> i32 {
        match self.rules {
            Rules::Fixed(offset) => offset,
            Rules::Named(tz) => Table::of(tz).offset(at.0.div_euclid(SECOND)),
        }
    }

    /// What the zone's clocks show at an instant.
    #[inline]
    pub fn local(&self, at: TimestampTz) -> Result<Timestamp> {
        if at.is_finite() { Timestamp::checked(self.wall(at).0.0) } else { Ok(Timestamp(at.0)) }
    }

    /// [`Zone::local`] without the check of its range, and the offset.
    #[inline]
    pub(super) fn wall(&self, at: TimestampTz) -> (Timestamp, i32) {
        if !at.is_finite() {
            return (Timestamp(at.0), 0);
        }
        let offset = self.offset(at);
        (Timestamp(at.0.saturating_add(i64::from(offset) * SECOND)), offset)
    }

    /// When the zone's clocks show a time. One that they skip or repeat is the later of its two possible instants.
    #[inline]
    pub fn instant(&self, wall: Timestamp) -> Result<TimestampTz> {
        if !wall.is_finite() {
            return Ok(TimestampTz(wall.0));
        }
        let offset = match self.rules {
            Rules::Fixed(offset) => offset,
            Rules::Named(tz) => {
                let (table, seconds) = (Table::of(tz), wall.0.div_euclid(SECOND));
                let (before, after) = (table.offset(seconds - DAY_SECONDS), table.offset(seconds + DAY_SECONDS));
                if before == after { after } else { table.offset(seconds - i64::from(after)) }
            }
        };
        TimestampTz::checked(wall.0.saturating_sub(i64::from(offset) * SECOND))
    }

    /// As in `CEST` or `+03`.
    pub(super) fn write_abbreviation(&self, at: TimestampTz, out: &mut Vec<u8>) {
        use std::io::Write;
        let tz = match self.rules {
            Rules::Named(tz) => Some(tz),
            Rules::Fixed(_) => self.name.parse().ok(),
        };
        match tz {
            Some(tz) => drop(write!(out, "{}", listed(tz, fold(at.0.div_euclid(SECOND))))),
            None => out.extend_from_slice(split_posix(&self.name).0.as_bytes()),
        }
    }
}

/// The size of an offset that is written in a value, if PostgreSQL allows it.
#[inline]
pub fn displacement(hours: i64, minutes: i64, seconds: i64) -> Option<i32> {
    let valid = (0..16).contains(&hours) && (0..60).contains(&minutes) && (0..60).contains(&seconds);
    valid.then(|| (hours * 3_600 + minutes * 60 + seconds) as i32)
}

#[cold]
pub fn unknown(name: &str) -> Error {
    Error::invalid_argument(format!("time zone \"{name}\" not recognized"))
}

fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// A POSIX zone's abbreviation, and what follows it.
fn split_posix(name: &str) -> (&str, &str) {
    match name.strip_prefix('<') {
        Some(quoted) => quoted.split_once('>').unwrap_or_default(),
        None => name.split_at(name.find(|c| matches!(c, '0'..='9' | '+' | '-' | ',')).unwrap_or(name.len())),
    }
}

/// A row of `pg_timezone_names`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ZoneName {
    pub name: &'static str,
    pub abbrev: String,
    pub utc_offset: Interval,
    pub is_dst: bool,
}

pub fn zone_names(now: TimestampTz) -> impl Iterator<Item = ZoneName> {
    TZ_VARIANTS.iter().map(move |&tz| {
        let offset = listed(tz, fold(now.0.div_euclid(SECOND)));
        let utc_offset = Interval { months: 0, days: 0, micros: i64::from(seconds_east(offset)) * SECOND };
        ZoneName { name: tz.name(), abbrev: offset.to_string(), utc_offset, is_dst: !offset.dst_offset().is_zero() }
    })
}

fn listed(tz: Tz, seconds: i64) -> TzOffset {
    tz.offset_from_utc_datetime(&DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc())
}

fn seconds_east(offset: TzOffset) -> i32 {
    offset.fix().local_minus_utc()
}

/// A listed instant with the same offset. The last rules go on for ever and name weekdays from March on, so a later
/// year is like one whose March begins on the same weekday. Until 2087 some zones have rules for single years.
#[inline]
fn fold(seconds: i64) -> i64 {
    #[cold]
    fn years_back(seconds: i64) -> i64 {
        let date = Civil::of(seconds / DAY_SECONDS);
        let march = first_of(date.year - i64::from(date.month < 3), 3);
        let twin = (2088..2098).map(|year| first_of(year, 3)).find(|&twin| weekday(twin) == weekday(march));
        seconds - (march - twin.unwrap_or(march)) * DAY_SECONDS
    }
    if seconds < LISTED.end { seconds.max(LISTED.start) } else { years_back(seconds) }
}

/// A zone's offsets, laid out so that a lookup needs no search. chrono-tz does not show its own list.
struct Table {
    /// Each offset, and the second before which it holds.
    spans: Vec<(i32, i64)>,
    /// The span in which each run of 16 steps begins.
    index: Vec<u16>,
}

impl Table {
    #[inline]
    fn of(tz: Tz) -> &'static Table {
        static TABLES: [OnceLock<Table>; 1_024] = [const { OnceLock::new() }; 1_024];
        const { assert!(TZ_VARIANTS.len() <= 1_024) };
        TABLES[tz as usize].get_or_init(|| Table::new(tz))
    }

    fn new(tz: Tz) -> Table {
        let offset = |seconds| seconds_east(listed(tz, seconds));
        let (mut spans, mut index, mut current) = (Vec::new(), Vec::new(), offset(LISTED.start));
        for (step, start) in LISTED.step_by(STEP as usize).enumerate() {
            if step % 16 == 0 {
                index.push(spans.len() as u16);
            }
            let next = offset(start + STEP);
            if next != current {
                let halves = (0..STEP.ilog2()).rev().map(|bit| 1 << bit);
                let last =
                    halves.fold(start, |last, half| if offset(last + half) == current { last + half } else { last });
                spans.push((std::mem::replace(&mut current, next), last + 1));
            }
        }
        spans.push((current, i64::MAX));
        Table { spans, index }
    }

    #[inline]
    fn offset(&self, seconds: i64) -> i32 {
        let seconds = fold(seconds);
        let mut span = usize::from(self.index[(seconds - LISTED.start) as usize / (16 * STEP as usize)]);
        while self.spans[span].1 <= seconds {
            span += 1;
        }
        self.spans[span].0
    }
}
