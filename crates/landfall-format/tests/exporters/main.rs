//! Tables are written as exporters write them, read with no options, and compared with what was written.
//!
//! A seed is one file. `LANDFALL_EXPORTER_SEEDS=a..b,c` chooses the files, and `LANDFALL_EXPORTER_DIR` names a folder
//! for those that are reported. `docs/faults.md` has the method.

mod conventions;
mod delimited;
mod dialect;
mod document;
mod export;
mod landing;
mod oracle;
mod random;
mod report;
mod table;
mod value;

use std::{
    collections::BTreeSet,
    env, fs,
    ops::Range,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use crate::{
    export::Export,
    landing::Reader,
    oracle::{Feed, Kind},
    random::Random,
    report::Report,
};

const QUICK_ROUND: Range<u64> = 0..1200;
/// Seeds come in groups of this many, which are either the days of one feed or unrelated files.
const GROUP_FILES: u64 = 4;
const SEEDS_USAGE: &str = "LANDFALL_EXPORTER_SEEDS lists seeds and ranges, such as 0..1000,4711";

#[test]
fn no_record_is_lost_doubled_or_altered_in_silence() {
    let seeds: BTreeSet<u64> = match env::var("LANDFALL_EXPORTER_SEEDS") {
        Ok(list) => list.split(',').flat_map(|item| range_of(item).expect(SEEDS_USAGE)).collect(),
        Err(_) => QUICK_ROUND.collect(),
    };
    let report = run(&seeds);
    println!("{report}");
    if let Some(folder) = env::var_os("LANDFALL_EXPORTER_DIR") {
        for seed in report.seeds_with_findings() {
            save(seed, Path::new(&folder));
        }
    }
    let breaches = report.breaches();
    assert!(breaches.is_empty(), "{}", breaches.join("; "));
}

/// An oracle that passes everything would pass the test above, so each way of going wrong is tried on it.
#[test]
fn the_oracle_notices_a_file_that_differs_from_its_records() {
    let written = "id,name\n1,Ann\n2,Bob\n3,Cy\n";
    for (read, expected) in [
        (written, None),
        ("id,name\n1,Ann\n2,Bob\n", Some(Kind::Lost)),
        ("id,name\n1,Ann\n2,Bob\n3,Cy\n3,Cy\n", Some(Kind::JunkRow)),
        ("id,name\n1,Ann\n2,Bob\n4,Cy\n", Some(Kind::Altered)),
        ("name,id\n1,Ann\n2,Bob\n3,Cy\n", Some(Kind::Altered)),
        ("id,name,more\n1,Ann,x\n2,Bob,y\n3,Cy,z\n", Some(Kind::Altered)),
        ("id,name\n1,Ann\n2\n3,Cy\n", Some(Kind::RecordRejected)),
    ] {
        let export = Export { text: read.to_owned(), ..Export::of_plain_csv(written) };
        let verdict = Feed::default().judge(&Reader::new(), &export);
        assert_eq!(verdict.findings.first().map(|finding| finding.kind), expected, "{read}");
    }
}

fn range_of(item: &str) -> Option<Range<u64>> {
    match item.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => item.parse().ok().map(|seed| seed..seed + 1),
    }
}

fn run(seeds: &BTreeSet<u64>) -> Report {
    let mut groups: Vec<u64> = seeds.iter().map(|seed| seed / GROUP_FILES).collect();
    groups.dedup();
    let next = AtomicUsize::new(0);
    let work = || {
        let reader = Reader::new();
        let mut report = Report::default();
        while let Some(group) = groups.get(next.fetch_add(1, Ordering::Relaxed)) {
            for days in feeds(*group) {
                let mut feed = Feed::default();
                // The days before a chosen one are read too, for what they teach.
                let count = days.iter().rposition(|(seed, _)| seeds.contains(seed)).map_or(0, |last| last + 1);
                for (seed, export) in &days[..count] {
                    let verdict = feed.judge(&reader, export);
                    if seeds.contains(seed) {
                        report.add(*seed, export, verdict);
                    }
                }
            }
        }
        report
    };
    thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).fold(Report::default(), Report::merged)
    })
}

/// The files of a group with their seeds. A file that stands alone is a feed of one day.
fn feeds(group: u64) -> Vec<Vec<(u64, Export)>> {
    let mut random = Random::new(group);
    let seeds = group * GROUP_FILES..(group + 1) * GROUP_FILES;
    if random.percent(70) {
        let alone = |seed| {
            let exporter = Exporter::new(&mut random);
            let rows = row_count(&mut random);
            vec![(seed, exporter.write(&mut random, rows, 0))]
        };
        return seeds.map(alone).collect();
    }
    let exporter = Exporter::new(&mut random);
    let mut was_busy = false;
    let day = |(day, seed)| {
        let rows = if random.percent(25) { random.below(2) } else { row_count(&mut random) };
        let mut export = exporter.write(&mut random, rows, day);
        export.mark_if(day > 0 && was_busy, "after a busy day");
        export.mark_if(day > 0 && !was_busy, "after only quiet days");
        was_busy |= rows > 2;
        (seed, export)
    };
    vec![seeds.enumerate().map(day).collect()]
}

fn row_count(random: &mut Random) -> usize {
    let magnitudes =
        [(5, (0, 0)), (7, (1, 1)), (7, (2, 2)), (42, (3, 10)), (30, (11, 100)), (7, (101, 1000)), (2, (1001, 5000))];
    let (least, most) = random.weighted(&magnitudes);
    random.between(least, most)
}

/// A program with fixed habits, which writes one file a day.
enum Exporter {
    Delimited(delimited::Exporter),
    Document(document::Exporter),
}

impl Exporter {
    fn new(random: &mut Random) -> Self {
        if random.percent(72) {
            Self::Delimited(delimited::Exporter::new(random))
        } else {
            Self::Document(document::Exporter::new(random))
        }
    }

    fn write(&self, random: &mut Random, rows: usize, day: usize) -> Export {
        let mut export = match self {
            Self::Delimited(exporter) => exporter.write(random, rows, day),
            Self::Document(exporter) => exporter.write(random, rows, day),
        };
        export.mark(match rows {
            0 => "no records",
            1 => "one record",
            2 => "two records",
            3..=400 => "3 to 400 records",
            _ => "over 400 records",
        });
        export.mark_if(export.text.len() > 256 << 10, "over 256 KiB");
        export
    }
}

/// Writes a file, and the earlier days of its feed, into a folder that is named after its seed.
fn save(seed: u64, folder: &Path) {
    let folder = folder.join(seed.to_string());
    fs::create_dir_all(&folder).unwrap();
    let days = feeds(seed / GROUP_FILES).into_iter().find(|days| days.iter().any(|day| day.0 == seed)).unwrap();
    for (_, export) in days.iter().filter(|day| day.0 <= seed) {
        fs::write(folder.join(&export.name), export.bytes()).unwrap();
    }
}
