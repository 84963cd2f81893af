//! SciPy's `save_npz` files, in the CSR, CSC and COO layouts. The arrays are streamed side by side.

use std::fs::File;
use std::io::{self, BufReader, Read};

use npyz::{DType, Endianness, NpyHeader, TypeChar};
use zip::ZipArchive;
use zip::result::ZipError;

use super::{Axes, account};
use crate::dataset::MOST_IDS;
use crate::error::Result;
use crate::ingest::batch::{LARGEST_COUNT, Position, Sink};
use crate::ingest::input::snapshot::FileSnapshot;
use crate::ingest::readers::fill::fill;
use crate::ingest::readers::{Fault, Task};

type Archive = ZipArchive<BufReader<File>>;

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

pub(in crate::ingest::readers) fn read(snapshot: &FileSnapshot, task: &Task, sink: &mut Sink) -> Result<()> {
    let fault = |error: io::Error| task.error(error);
    let open_archive = || open(snapshot).map_err(fault);
    let [mut a, mut b, mut c] = [open_archive()?, open_archive()?, open_archive()?];
    let mut matrix = Matrix::open(&mut a, &mut b, &mut c).map_err(fault)?;
    let axes = Axes::new("a SciPy matrix", 0, Some(matrix.shape[1]), task)?;
    let (from, entries) = (axes.declare(matrix.shape, task, sink)?.from, matrix.counts.left);
    let (mut batches, batch_len) = axes.wave(task);
    for _ in 0..from.offset {
        matrix.next().map_err(fault)?;
    }
    while matrix.done < entries {
        for batch in &mut batches {
            batch.text.clear();
            let filled = fill(batch, task.cleaner, false, |_, out| {
                let mut last = None;
                for _ in 0..batch_len.min(entries - matrix.done) {
                    let (user, item, count) = matrix.next().map_err(|error| Fault::of_file(error.to_string()))?;
                    account(axes.visit([user, item], count, &mut last, out), out);
                }
                Ok(())
            });
            filled.map_err(|fault| task.error(fault.problem))?;
        }
        let raw_bytes = (snapshot.len as f64 * matrix.done as f64 / entries as f64) as u64;
        sink(&mut batches, Position { offset: matrix.done, raw_bytes, ..from })?;
    }
    matrix.finish().map_err(fault)
}

fn open(snapshot: &FileSnapshot) -> io::Result<Archive> {
    let unreadable = |error| invalid(format!("this is not a whole npz archive ({error}); it may be truncated"));
    ZipArchive::new(BufReader::new(snapshot.open_file()?)).map_err(unreadable)
}

fn member<'a>(archive: &'a mut Archive, name: &str) -> io::Result<(NpyHeader, Box<dyn Read + 'a>)> {
    let lacking = |error| {
        if !matches!(error, ZipError::FileNotFound) {
            return invalid(format!("cannot read {name}.npy in this zip archive: {error}"));
        }
        invalid(format!(
            "this zip archive has no {name}.npy, so it is not from scipy.sparse.save_npz; \
             if it is a spreadsheet or holds a log, save or unpack that as CSV"
        ))
    };
    let mut file = archive.by_name(&format!("{name}.npy")).map_err(lacking)?;
    Ok((NpyHeader::from_reader(&mut file)?, Box::new(file)))
}

struct Matrix<'a> {
    shape: [u64; 2],
    is_transposed: bool,
    /// The row of each entry or, where `compressed` is set, the end of each row.
    major: Numbers<'a>,
    minor: Numbers<'a>,
    counts: Numbers<'a>,
    /// The number of rows begun, and the entries left in the last of them.
    compressed: Option<(u64, u64)>,
    done: u64,
}

impl<'a> Matrix<'a> {
    fn open(a: &'a mut Archive, b: &'a mut Archive, c: &'a mut Archive) -> io::Result<Self> {
        let mut layout = Vec::new();
        member(a, "format")?.1.take(64).read_to_end(&mut layout)?;
        layout.retain(|&byte| byte != 0);
        let (major, minor) = match &layout[..] {
            b"csr" | b"csc" => ("indptr", "indices"),
            b"coo" => ("row", "col"),
            _ => {
                return Err(invalid(format!(
                    "the layout is {}; save the matrix with .tocsr()",
                    crate::text::quoted(&layout)
                )));
            }
        };
        let mut sizes = Numbers::open(a, "shape")?;
        if sizes.left != 2 {
            return Err(invalid("the array is not a matrix of two dimensions"));
        }
        let shape = [sizes.next_below(MOST_IDS)?, sizes.next_below(MOST_IDS)?];
        drop(sizes);
        let (mut major, minor, counts) =
            (Numbers::open(a, major)?, Numbers::open(b, minor)?, Numbers::open(c, "data")?);
        let compressed = (layout != b"coo").then_some((0, 0));
        if compressed.is_some() {
            major.next_below(1)?;
        }
        Ok(Self { shape, is_transposed: layout == b"csc", major, minor, counts, compressed, done: 0 })
    }

    #[inline]
    fn next(&mut self) -> io::Result<(u64, u64, f64)> {
        let [majors, minors] = if self.is_transposed { [self.shape[1], self.shape[0]] } else { self.shape };
        let major = match &mut self.compressed {
            None => self.major.next_below(majors)?,
            Some((begun, left)) => {
                while *left == 0 {
                    let end = self.major.next_below(self.done + self.counts.left + 1)?;
                    *left = end
                        .checked_sub(self.done)
                        .filter(|_| *begun < majors)
                        .ok_or_else(|| invalid("indptr does not fit the matrix"))?;
                    *begun += 1;
                }
                *left -= 1;
                *begun - 1
            }
        };
        let (minor, count) = (self.minor.next_below(minors)?, self.counts.next()?);
        self.done += 1;
        let (user, item) = if self.is_transposed { (minor, major) } else { (major, minor) };
        if count.is_nan() || count.abs() > LARGEST_COUNT {
            return Err(invalid(format!(
                "the count in row {user}, column {item} is {count}, and must be a number up to 1e18"
            )));
        }
        Ok((user, item, count))
    }

    /// Reads each array to its end, which is where its checksum is checked.
    fn finish(self) -> io::Result<()> {
        [self.major, self.minor, self.counts]
            .iter_mut()
            .try_for_each(|array| io::copy(&mut array.bytes, &mut io::sink()).map(drop))
    }
}

/// An array of any real type, as `f64`, which holds every index exactly.
struct Numbers<'a> {
    name: &'static str,
    bytes: Box<dyn Read + 'a>,
    size: usize,
    convert: fn(&[u8], &mut Vec<f64>),
    ready: std::vec::IntoIter<f64>,
    left: u64,
}

impl<'a> Numbers<'a> {
    fn open(archive: &'a mut Archive, name: &'static str) -> io::Result<Self> {
        macro_rules! from {
            ($type:ty) => {
                |bytes, out| out.extend(bytes.as_chunks().0.iter().map(|&value| <$type>::from_le_bytes(value) as f64))
            };
        }
        let (header, bytes) = member(archive, name)?;
        let unusable =
            || invalid(format!("{name} has the type {}; convert it with .astype(\"float32\")", header.dtype().descr()));
        let DType::Plain(kind) = header.dtype() else { return Err(unusable()) };
        let convert: fn(&[u8], &mut Vec<f64>) = match (kind.type_char(), kind.size_field()) {
            _ if kind.endianness() == Endianness::Big => return Err(unusable()),
            (TypeChar::Bool | TypeChar::Uint, 1) => from!(u8),
            (TypeChar::Uint, 2) => from!(u16),
            (TypeChar::Uint, 4) => from!(u32),
            (TypeChar::Uint, 8) => from!(u64),
            (TypeChar::Int, 1) => from!(i8),
            (TypeChar::Int, 2) => from!(i16),
            (TypeChar::Int, 4) => from!(i32),
            (TypeChar::Int, 8) => from!(i64),
            (TypeChar::Float, 4) => from!(f32),
            (TypeChar::Float, 8) => {
                |bytes, out| out.extend(bytes.as_chunks().0.iter().map(|&value| f64::from_le_bytes(value)))
            }
            _ => return Err(unusable()),
        };
        Ok(Self {
            name,
            bytes,
            size: kind.size_field() as usize,
            convert,
            ready: Default::default(),
            left: header.len(),
        })
    }

    #[inline]
    fn next(&mut self) -> io::Result<f64> {
        if self.ready.len() == 0 {
            self.refill()?;
        }
        let number = self.ready.next().ok_or_else(|| invalid(format!("{} is too short for the matrix", self.name)))?;
        self.left -= 1;
        Ok(number)
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        let (mut bytes, mut numbers) = (vec![0; self.left.min(8192) as usize * self.size], Vec::new());
        self.bytes.read_exact(&mut bytes).map_err(|error| invalid(format!("{} is damaged: {error}", self.name)))?;
        (self.convert)(&bytes, &mut numbers);
        self.ready = numbers.into_iter();
        Ok(())
    }

    #[inline]
    fn next_below(&mut self, limit: u64) -> io::Result<u64> {
        match self.next()? {
            index if index >= 0.0 && index < limit as f64 => Ok(index as u64),
            index => Err(invalid(format!("{} holds {index}, and must be from 0 to under {limit}", self.name))),
        }
    }
}
