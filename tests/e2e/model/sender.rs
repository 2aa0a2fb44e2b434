//! A sender, and the operator who looks after its files. It knows what it meant, and nothing of how Landfall decides.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::harness::gzip;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub id: u64,
    pub amount: u64,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Csv,
    CsvWithoutLastLineEnd,
    JsonLines,
    JsonOnOneLine,
    JsonArray,
}

impl Format {
    const ALL: [Self; 5] =
        [Self::Csv, Self::CsvWithoutLastLineEnd, Self::JsonLines, Self::JsonOnOneLine, Self::JsonArray];

    fn extension(self) -> &'static str {
        if matches!(self, Self::Csv | Self::CsvWithoutLastLineEnd) { "csv" } else { "json" }
    }

    fn write(self, rows: &[Row]) -> String {
        let lines: Vec<_> = rows.iter().map(|Row { id, amount }| format!("{id},{amount}")).collect();
        let objects: Vec<_> =
            rows.iter().map(|Row { id, amount }| format!(r#"{{"id":{id},"amount":{amount}}}"#)).collect();
        match self {
            Self::Csv => format!("id,amount\n{}\n", lines.join("\n")),
            Self::CsvWithoutLastLineEnd => format!("id,amount\n{}", lines.join("\n")),
            Self::JsonLines => objects.join("\n") + "\n",
            Self::JsonOnOneLine => objects.concat(),
            Self::JsonArray => format!("[{}]", objects.join(",")),
        }
    }
}

/// The delivery that the sender is working on.
#[derive(Default)]
struct Delivery {
    /// Below the sender's folder, without its extensions.
    stem: String,
    is_gzipped: bool,
    rows: Vec<Row>,
    /// The rows that the table must have.
    landed: Vec<Row>,
    /// How many of its first rows the operator has taken out.
    undone: usize,
    /// It repeats rows that have landed, and so waits for the operator.
    is_corrected: bool,
    is_stalled: bool,
    /// A scan has seen it cut short, so that the table is unknown until it is whole and has landed.
    was_seen_stalled: bool,
    is_scanned: bool,
    /// A scan has seen it, with the first row that it has now.
    is_start_known: bool,
}

pub struct Sender {
    pub folder: String,
    pub log: Vec<String>,
    root: PathBuf,
    random: StdRng,
    format: Format,
    next_number: u64,
    delivery: Delivery,
    /// The rows of the deliveries before it.
    earlier: Vec<Row>,
    /// A row that it sends again and again, each time for another day.
    standing_row: Row,
    scanned_standing_file: Option<PathBuf>,
    standing_file: Option<PathBuf>,
}

impl Sender {
    pub fn new(inbox: &Path, number: u64, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let folder = format!("sender{number}");
        let first_id = (number + 1) * 10_000;
        Self {
            root: inbox.join(&folder),
            folder,
            log: Vec::new(),
            format: *Format::ALL.choose(&mut random).unwrap(),
            random,
            next_number: first_id,
            delivery: Delivery { is_scanned: true, ..Delivery::default() },
            earlier: Vec::new(),
            standing_row: Row { id: first_id, amount: 1 },
            scanned_standing_file: None,
            standing_file: None,
        }
    }

    /// What the table must hold of its files. Nothing can be said while a row may be cut short.
    pub fn meant(&self) -> Option<Vec<Row>> {
        (!self.delivery.was_seen_stalled).then(|| [&self.earlier[..], &self.delivery.landed].concat())
    }

    pub fn take_steps(&mut self) {
        if self.delivery.is_stalled && self.random.gen_bool(0.3) {
            return self.upload();
        }
        self.finish_upload();
        for _ in 0..self.random.gen_range(1..=2) {
            match self.random.gen_range(0..9) {
                _ if self.delivery.is_stalled => {}
                _ if self.delivery.rows.is_empty() => self.write(),
                0 => self.write(),
                1 | 2 => self.grow(),
                3 => self.correct(),
                4 if self.rename() => return,
                4 => {}
                5 => self.compress(),
                6 => self.copy(),
                7 => self.touch(),
                _ => self.send_standing_file(),
            }
        }
    }

    pub fn finish_upload(&mut self) {
        if self.delivery.is_stalled {
            self.put(self.bytes(), "finish");
            self.delivery.is_stalled = false;
        }
    }

    pub fn was_scanned(&mut self, event: &str) {
        self.log.push(event.to_owned());
        self.scanned_standing_file.clone_from(&self.standing_file);
        let delivery = &mut self.delivery;
        delivery.is_scanned = true;
        delivery.is_start_known = !delivery.is_stalled && !delivery.is_corrected;
        delivery.was_seen_stalled = delivery.is_stalled || delivery.was_seen_stalled && delivery.is_corrected;
        if !delivery.is_stalled && !delivery.is_corrected {
            delivery.landed = delivery.rows[delivery.undone..].to_vec();
        }
    }

    /// The path to undo, now and then.
    pub fn may_undo(&mut self) -> Option<String> {
        let Delivery { is_stalled, is_corrected, .. } = self.delivery;
        if is_stalled || is_corrected || self.delivery.rows.is_empty() || !self.random.gen_bool(0.1) {
            return None;
        }
        self.delivery.undone = self.delivery.rows.len();
        self.delivery.landed.clear();
        Some(self.act("undo"))
    }

    /// The path to reprocess: always if it is a correction, and otherwise now and then.
    pub fn may_reprocess(&mut self, finds_moved: bool) -> Option<String> {
        let is_wanted = self.delivery.is_corrected || self.random.gen_bool(0.15);
        if self.delivery.is_stalled || !is_wanted || !(self.path().exists() || finds_moved) {
            return None;
        }
        let delivery = &mut self.delivery;
        delivery.landed.clone_from(&delivery.rows);
        delivery.undone = 0;
        delivery.is_corrected = false;
        delivery.was_seen_stalled = false;
        delivery.is_start_known = true;
        Some(self.act("reprocess"))
    }

    fn act(&mut self, verb: &str) -> String {
        self.log.push(format!("{verb} {}", self.name()));
        format!("{}/{}", self.folder, self.name())
    }

    /// Starts the next delivery, at the same path or at a new one.
    fn write(&mut self) {
        if !self.delivery.is_scanned {
            return;
        }
        let last = std::mem::take(&mut self.delivery);
        self.earlier.extend(last.landed);
        if last.stem.is_empty() || self.random.gen_bool(0.5) {
            self.delivery.stem = format!("pay_{}", self.number());
        } else {
            self.delivery.stem = last.stem;
            self.delivery.is_gzipped = last.is_gzipped;
        }
        self.grow();
    }

    fn grow(&mut self) {
        for _ in 0..self.random.gen_range(1..=3) {
            let row = Row { id: self.number(), amount: self.random.gen_range(100..100_000) };
            self.delivery.rows.push(row);
        }
        self.upload();
    }

    /// A file that has no landed row left as it was cannot be told from the next delivery.
    fn correct(&mut self) {
        let delivery = &mut self.delivery;
        if !delivery.is_scanned || delivery.landed.len() == 1 {
            return;
        }
        let index = self.random.gen_range(0..delivery.rows.len());
        delivery.rows[index].amount += 1;
        delivery.is_corrected = !delivery.landed.is_empty();
        delivery.is_start_known = false;
        delivery.undone = 0;
        self.log.push("correct".to_owned());
        self.upload();
    }

    /// Writes the file, and now and then stalls at any byte.
    fn upload(&mut self) {
        let mut bytes = self.bytes();
        self.delivery.is_stalled = self.random.gen_bool(0.3);
        if self.delivery.is_stalled {
            bytes.truncate(self.random.gen_range(0..bytes.len()));
        }
        self.put(bytes, "upload");
    }

    fn touch(&mut self) {
        self.put(self.bytes(), "send again");
    }

    /// A file that has changed since the last scan can be followed only if its name stays alike and its start stays.
    /// Returns whether it was renamed, after which a scan comes next.
    fn rename(&mut self) -> bool {
        let Delivery { is_scanned, is_start_known, was_seen_stalled, .. } = self.delivery;
        let from = self.path();
        if !from.exists() || was_seen_stalled || !(is_scanned || is_start_known) {
            return false;
        }
        let kind = self.random.gen_range(0..if is_scanned { 3 } else { 1 });
        self.delivery.stem = match kind {
            0 => format!("archive/{}", self.delivery.stem),
            1 => format!("{}_final", self.delivery.stem),
            _ => format!("wages_{}", self.number()),
        };
        fs::create_dir_all(self.path().parent().unwrap()).unwrap();
        fs::rename(from, self.path()).unwrap();
        self.delivery.is_scanned = false;
        self.log.push(format!("rename to {}", self.name()));
        true
    }

    fn compress(&mut self) {
        if self.delivery.is_gzipped || !self.path().exists() {
            return;
        }
        fs::remove_file(self.path()).unwrap();
        self.delivery.is_gzipped = true;
        self.put(self.bytes(), "gzip");
    }

    fn copy(&mut self) {
        let name = self.name().replacen('.', &format!(" ({}).", self.number() % 100), 1);
        if self.path().exists() {
            write_now(&self.root.join(&name), &self.bytes());
            self.delivery.is_scanned = false;
            self.log.push(format!("copy to {name}"));
        }
    }

    fn send_standing_file(&mut self) {
        let name = format!("rent_{}.{}", self.number(), self.format.extension());
        write_now(&self.root.join(&name), self.format.write(&[self.standing_row]).as_bytes());
        self.standing_file = Some(self.root.join(&name));
        self.earlier.push(self.standing_row);
        self.log.push(format!("write {name}"));
        // It may have been tidied away.
        if let Some(last) = self.scanned_standing_file.take().filter(|last| last.exists() && self.random.r#gen()) {
            fs::remove_file(last).unwrap();
        }
    }

    fn put(&mut self, bytes: Vec<u8>, step: &str) {
        write_now(&self.path(), &bytes);
        self.delivery.is_scanned = false;
        let text = if self.delivery.is_gzipped {
            format!("{} bytes of {:?}", bytes.len(), self.delivery.rows)
        } else {
            String::from_utf8_lossy(&bytes).into()
        };
        self.log.push(format!("{step} {}: {text:?}", self.name()));
    }

    fn bytes(&self) -> Vec<u8> {
        let text = self.format.write(&self.delivery.rows);
        if self.delivery.is_gzipped { gzip(text) } else { text.into_bytes() }
    }

    fn name(&self) -> String {
        let wrapper = if self.delivery.is_gzipped { ".gz" } else { "" };
        format!("{}.{}{wrapper}", self.delivery.stem, self.format.extension())
    }

    fn path(&self) -> PathBuf {
        self.root.join(self.name())
    }

    fn number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number
    }
}

/// The kernel's own clock is too coarse to tell two steps apart.
fn write_now(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
    File::open(path).unwrap().set_modified(SystemTime::now()).unwrap();
}
