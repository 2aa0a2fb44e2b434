//! Keeps the token that the daemon makes when the config has none. Whoever can read its file can use the console.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use landfall_core::{Error, Result, Secret};
use tempfile::NamedTempFile;

const TOKEN_BYTES: usize = 32;
const GROUP_AND_OTHERS: u32 = 0o077;

pub struct TokenFile {
    path: PathBuf,
}

impl TokenFile {
    /// Locates the token file. It lies beside a state in SQLite, under a hidden name so that scans under other configs
    /// pass it over too. With any other state it is in the user's state folder. Returns `None` for a user who has no
    /// home.
    pub fn locate(sqlite_state: Option<&Path>) -> Option<Self> {
        let path = match sqlite_state {
            Some(database) => {
                database.with_file_name(OsString::from_iter([".".as_ref(), database.file_name()?, ".token".as_ref()]))
            }
            None => {
                let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
                let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
                folder.join("landfall/console.token")
            }
        };
        Some(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn read(&self) -> Result<Secret> {
        let path = self.path.display();
        self.contents().map_err(|error| {
            Error::setup(match error.kind() {
                ErrorKind::NotFound => format!(
                    "there is no token in {path}; start the daemon, which makes it, and run this command as the daemon's user"
                ),
                ErrorKind::PermissionDenied => format!(
                    "this user may not read the token in {path}; run the command as the daemon's user, with `sudo -u USER`"
                ),
                _ => format!("cannot read the token in {path}: {error}"),
            })
        })
    }

    /// Reads the token, or creates one. A token that another user could have read or chosen is replaced.
    pub(crate) fn read_or_create(&self) -> Result<Secret> {
        let token = generate()?;
        let kept = match fs::symlink_metadata(&self.path) {
            Ok(file) if is_private(&file) => self.contents().or_else(|_| self.replace(token)),
            Ok(_) => self.replace(token),
            Err(_) => self.create(token),
        };
        kept.map_err(|error| Error::setup(format!("cannot keep a token in {}: {error}", self.path.display())))
    }

    fn contents(&self) -> io::Result<Secret> {
        match fs::read_to_string(&self.path)?.trim() {
            "" => Err(ErrorKind::NotFound.into()),
            token => Ok(Secret::new(token)),
        }
    }

    /// Creates the file. If replicas start together on one machine, they all use the token of the first.
    fn create(&self, token: Secret) -> io::Result<Secret> {
        match self.draft(&token)?.persist_noclobber(&self.path) {
            Ok(_) => Ok(token),
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            Err(_) if is_private(&fs::symlink_metadata(&self.path)?) => self.contents(),
            Err(_) => self.replace(token),
        }
    }

    fn replace(&self, token: Secret) -> io::Result<Secret> {
        self.draft(&token)?.persist(&self.path)?;
        tracing::warn!(file = %self.path.display(), "the console has a new token, as this file was not private or held none");
        Ok(token)
    }

    /// Writes the token to a temporary file, which has the mode 600 from the start.
    fn draft(&self, token: &Secret) -> io::Result<NamedTempFile> {
        let folder = self.path.parent().ok_or(ErrorKind::InvalidInput)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", token.expose())?;
        draft.as_file().sync_all()?;
        Ok(draft)
    }
}

fn is_private(file: &fs::Metadata) -> bool {
    file.is_file() && file.uid() == rustix::process::geteuid().as_raw() && file.mode() & GROUP_AND_OTHERS == 0
}

pub(crate) fn generate() -> Result<Secret> {
    let mut bytes = [0; TOKEN_BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::setup("the system gave no random bytes for a token"))?;
    Ok(Secret::new(String::from_iter(bytes.map(|byte| format!("{byte:02x}")))))
}
