//! Lists of rejects that move to disk when they outgrow their room. A line of two bytes makes a reject of several
//! hundred, so the size of the input says little about theirs.

use std::{
    io::{self, Read},
    mem,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use landfall_core::{Reject, RejectCode, Result, SpoolFile, spool_error};

/// Rejects are written and read back about this many bytes of memory at a time.
const PAGE_BYTES: usize = 1 << 20;
/// The allocator takes this much for a reject's three texts, besides the texts themselves.
const ALLOCATION_BYTES: usize = 64;
/// This number stands for a value that is not there.
const ABSENT: u64 = u64::MAX;

pub(super) fn weight_bytes(reject: &Reject) -> usize {
    let name_bytes = reject.column_name.as_ref().map_or(0, String::capacity);
    size_of::<Reject>() + ALLOCATION_BYTES + name_bytes + reject.reason.capacity() + reject.record.capacity()
}

/// Rejects in their order, of which the earlier ones may be on disk.
#[derive(Clone, Default)]
pub(super) struct Rejects {
    spooled: Vec<Page>,
    /// This is the first of the spooled ones, without its record.
    first_spooled: Option<Reject>,
    held: Vec<Reject>,
    /// A spool has made room for this many of the held ones.
    weighed: usize,
    count: usize,
}

impl Rejects {
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Returns the first one, for a message. It may lack its record.
    pub fn first(&self) -> Option<&Reject> {
        self.first_spooled.as_ref().or(self.held.first())
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Reject>) {
        let before = self.held.len();
        self.held.extend(more);
        self.count += self.held.len() - before;
    }

    /// Gives them all in order, no more at a time than have had room in memory. No list is empty.
    pub fn into_pages(self) -> impl Iterator<Item = Result<Vec<Reject>>> {
        let held = (!self.held.is_empty()).then_some(Ok(self.held));
        self.spooled.into_iter().map(|page| page.read()).chain(held)
    }

    pub fn into_vec(self) -> Result<Vec<Reject>> {
        let mut all = Vec::with_capacity(self.count);
        for page in self.into_pages() {
            all.append(&mut page?);
        }
        Ok(all)
    }
}

/// The room in memory that several lists share, and the file for what is past it.
pub(super) struct RejectSpool {
    folder: PathBuf,
    room_bytes: usize,
    disk: Option<Arc<Disk>>,
}

struct Disk {
    folder: PathBuf,
    file: SpoolFile,
}

impl RejectSpool {
    pub fn new(folder: &Path, room_bytes: usize) -> Self {
        Self { folder: folder.to_owned(), room_bytes, disk: None }
    }

    /// Finds room for what has been added to `rejects`, or else moves all that it holds to disk.
    pub fn make_room(&mut self, rejects: &mut Rejects) -> Result<()> {
        let added_bytes = rejects.held[rejects.weighed..].iter().map(weight_bytes).sum();
        if let Some(left) = self.room_bytes.checked_sub(added_bytes) {
            self.room_bytes = left;
            rejects.weighed = rejects.held.len();
            return Ok(());
        }
        self.spill(rejects).map_err(|error| spool_error(&self.folder, error))
    }

    fn spill(&mut self, rejects: &mut Rejects) -> io::Result<()> {
        let disk = match &mut self.disk {
            Some(disk) => disk,
            none => none.insert(Arc::new(Disk { folder: self.folder.clone(), file: SpoolFile::new(&self.folder)? })),
        };
        let held = mem::take(&mut rejects.held);
        rejects.weighed = 0;
        if rejects.spooled.is_empty() {
            rejects.first_spooled = held.first().map(|first| Reject { record: String::new(), ..first.clone() });
        }
        let mut rest = &held[..];
        while !rest.is_empty() {
            let mut bytes = 0;
            let fills_page = |reject| {
                bytes += weight_bytes(reject);
                bytes >= PAGE_BYTES
            };
            let length = rest.iter().position(fills_page).map_or(rest.len(), |last| last + 1);
            rejects.spooled.push(Page::write(disk, &rest[..length])?);
            rest = &rest[length..];
        }
        Ok(())
    }
}

/// Some rejects on disk. Each is seven numbers, and then its three texts.
#[derive(Clone)]
struct Page {
    disk: Arc<Disk>,
    place: Range<u64>,
    /// A reject on disk has an index into this list.
    codes: Vec<RejectCode>,
}

impl Page {
    fn write(disk: &Arc<Disk>, rejects: &[Reject]) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let mut codes = Vec::new();
        for Reject { row, column_name, code, reason, record, field } in rejects {
            let code = codes.iter().position(|known| known == code).unwrap_or_else(|| {
                codes.push(*code);
                codes.len() - 1
            });
            let (start, end) = field.map_or((ABSENT, 0), |(start, end)| (start as u64, end as u64));
            let name_bytes = column_name.as_ref().map_or(ABSENT, |name| name.len() as u64);
            let numbers = [*row, code as u64, start, end, name_bytes, reason.len() as u64, record.len() as u64];
            bytes.extend_from_slice(numbers.map(u64::to_le_bytes).as_flattened());
            for text in column_name.iter().chain([reason, record]) {
                bytes.extend_from_slice(text.as_bytes());
            }
        }
        Ok(Self { disk: disk.clone(), place: disk.file.append(&bytes)?, codes })
    }

    fn read(&self) -> Result<Vec<Reject>> {
        self.decode().map_err(|error| spool_error(&self.disk.folder, error))
    }

    fn decode(&self) -> io::Result<Vec<Reject>> {
        let mut bytes = vec![0; (self.place.end - self.place.start) as usize];
        self.disk.file.read_exact_at(&mut bytes, self.place.start)?;
        let mut rest = &bytes[..];
        let mut rejects = Vec::new();
        while !rest.is_empty() {
            let mut numbers = [[0; 8]; 7];
            rest.read_exact(numbers.as_flattened_mut())?;
            let [row, code, start, end, name_bytes, reason_bytes, record_bytes] = numbers.map(u64::from_le_bytes);
            let mut text = |length: u64| {
                let text = rest.split_off(..length as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
                str::from_utf8(text).map(str::to_owned).map_err(io::Error::other)
            };
            let column_name = (name_bytes != ABSENT).then(|| text(name_bytes)).transpose()?;
            let reason = text(reason_bytes)?;
            let record = text(record_bytes)?;
            let code = *self.codes.get(code as usize).ok_or(io::ErrorKind::InvalidData)?;
            let field = (start != ABSENT).then_some((start as usize, end as usize));
            rejects.push(Reject { row, column_name, code, reason, record, field });
        }
        Ok(rejects)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reject(row: u64) -> Reject {
        let whole = Reject::new(row, RejectCode::FieldCount, format!("reason {row}"), "é".repeat(row as usize % 700));
        match row % 3 {
            0 => whole,
            1 => Reject { column_name: Some(String::new()), code: RejectCode::NoMatch, ..whole },
            _ => Reject { column_name: Some("id".into()), field: Some((0, 2)), ..whole },
        }
    }

    #[test]
    fn rejects_past_the_room_wait_on_disk_and_come_back_as_they_were() {
        const ROOM_BYTES: usize = 20_000;
        let mut spool = RejectSpool::new(&std::env::temp_dir(), ROOM_BYTES);
        let mut lists = [Rejects::default(), Rejects::default()];
        for rows in [1..11, 11..5000, 5000..5001] {
            for list in &mut lists {
                list.extend(rows.clone().map(reject));
                spool.make_room(list).unwrap();
            }
            assert!(lists.iter().flat_map(|list| &list.held).map(weight_bytes).sum::<usize>() <= ROOM_BYTES);
        }
        for list in lists {
            assert!(list.spooled.len() > 1 && list.held.len() == 1);
            assert_eq!((list.len(), list.first().unwrap().to_string()), (5000, reject(1).to_string()));
            assert_eq!(list.into_vec().unwrap(), Vec::from_iter((1..=5000).map(reject)));
        }
    }
}
