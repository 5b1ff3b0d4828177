//! Writing files so that none is lost or left half-written.
//!
//! Each is written whole beside its place, and then renamed into it. On Linux it has no name until
//! then, so that not even a killed process leaves anything behind.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use devplace_diagnostic::Diagnostic;
use tempfile::{Builder, TempDir, TempPath};

/// A file with no name has to stay open, and a process may open only so many.
const MOST_UNNAMED: usize = 64;

/// Files and folders that are whole, and take their places together. Dropping them changes nothing.
#[derive(Default)]
pub struct Drafts {
    files: Vec<(PathBuf, Draft)>,
    folders: Vec<Folder>,
}

/// It takes the place of all that its path holds.
pub struct Folder {
    path: PathBuf,
    /// By their paths inside it, each after its parent. A folder has no draft.
    entries: Vec<(PathBuf, Option<Draft>)>,
}

enum Draft {
    #[cfg(target_os = "linux")]
    Unnamed(File),
    Named(TempPath),
}

impl Drafts {
    pub fn add_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
        self.add(path, |out| out.write_all(bytes))
    }

    pub fn add(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<(), Diagnostic> {
        let draft = || {
            if path.is_dir() {
                return Err(ErrorKind::IsADirectory.into());
            }
            if path.exists() && !path.is_file() {
                return Err(io::Error::other("it is a pipe or a device, not a file"));
            }
            Draft::write(path, self.files.len(), fill)
        };
        let draft = draft().map_err(|error| unwritable(path, error))?;
        self.files.push((path.into(), draft));
        Ok(())
    }

    pub fn add_folder(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut Folder) -> io::Result<()>,
    ) -> Result<(), Diagnostic> {
        let mut folder = Folder { path: path.into(), entries: vec![] };
        fill(&mut folder).map_err(|error| unwritable(path, error))?;
        self.folders.push(folder);
        Ok(())
    }

    /// All that needs room on a disk is done before the first rename.
    pub fn commit(self) -> Result<(), Diagnostic> {
        let name = |(path, draft): (PathBuf, Draft)| match draft.named(&path) {
            Ok(named) => Ok((path, named)),
            Err(error) => Err(unwritable(&path, error)),
        };
        let stage = |Folder { path, entries }| match staged(&path, entries) {
            Ok(staging) => Ok((path, staging)),
            Err(error) => Err(unwritable(&path, error)),
        };
        let files = self.files.into_iter().map(name).collect::<Result<Vec<_>, _>>()?;
        let mut folders = self.folders.into_iter().map(stage).collect::<Result<Vec<_>, _>>()?;
        for (path, staging) in &mut folders {
            replace_folder(&resolved(path), staging).map_err(|error| unwritable(path, error))?;
        }
        files.into_iter().try_for_each(|(path, named)| {
            named.persist(resolved(&path)).map_err(|error| unwritable(&path, error.error))
        })
    }
}

impl Folder {
    pub fn add_folder(&mut self, inside: &Path) {
        self.entries.push((inside.into(), None));
    }

    pub fn add(
        &mut self,
        inside: &Path,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<()> {
        let draft = Draft::write(&self.path, self.entries.len(), fill)?;
        self.entries.push((inside.into(), Some(draft)));
        Ok(())
    }
}

impl Draft {
    /// It is made in the nearest folder above `place` that exists, since it may yet be dropped.
    fn write(
        place: &Path,
        earlier: usize,
        fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<Self> {
        let place = resolved(place);
        let folder = place.ancestors().skip(1).find(|folder| folder.exists());
        let (file, draft) = Self::create(folder.ok_or(ErrorKind::NotFound)?, earlier)?;
        if let Some(old) = place.metadata().ok().filter(|old| old.is_file()) {
            file.set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::new(&file);
        fill(&mut out)?;
        out.into_inner()?;
        // Some file systems tell of a full disk only now.
        file.sync_all().map(|()| draft)
    }

    /// Unlike a plain temporary file, it gets the permissions of any new file.
    fn create(folder: &Path, earlier: usize) -> io::Result<(File, Self)> {
        #[cfg(target_os = "linux")]
        if earlier < MOST_UNNAMED && Path::new("/proc/self/fd").exists() {
            use rustix::fs::{Mode, OFlags, open};
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            // Not every file system has such files.
            if let Ok(file) = open(folder, flags, Mode::from_raw_mode(0o666)).map(File::from) {
                return Ok((file.try_clone()?, Self::Unnamed(file)));
            }
        }
        let (file, name) =
            Builder::new().make_in(folder, |path| File::create_new(path))?.into_parts();
        Ok((file, Self::Named(name)))
    }

    /// Only a rename is left to do then.
    fn named(self, destination: &Path) -> io::Result<TempPath> {
        let folder = made_parent(destination)?;
        match self {
            Self::Named(name) => Ok(name),
            #[cfg(target_os = "linux")]
            Self::Unnamed(file) => {
                use rustix::fs::{AtFlags, CWD, linkat};
                let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
                let link = |name: &Path| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                Ok(Builder::new().make_in(folder, link)?.into_temp_path())
            }
        }
    }
}

/// A temporary folder beside `path`, whose folder `new` has the entries.
fn staged(path: &Path, entries: Vec<(PathBuf, Option<Draft>)>) -> io::Result<TempDir> {
    let staging = tempfile::tempdir_in(made_parent(path)?)?;
    let new = staging.path().join("new");
    fs::create_dir(&new)?;
    for (inside, draft) in entries {
        let path = new.join(inside);
        match draft {
            Some(draft) => draft.named(&path)?.persist(path)?,
            None => fs::create_dir(path)?,
        }
    }
    Ok(staging)
}

fn replace_folder(folder: &Path, staging: &mut TempDir) -> io::Result<()> {
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    // Where the file system can swap the two, there is no moment with neither in place.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, &new, CWD, folder, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    if folder.exists() {
        fs::rename(folder, &old)?;
    }
    fs::rename(&new, folder).map_err(|error| {
        if old.exists() && fs::rename(&old, folder).is_err() {
            staging.disable_cleanup(true);
            return io::Error::other(format!("{error}; the old folder is in {}", old.display()));
        }
        error
    })
}

/// The folder of the file that a path leads to.
fn made_parent(path: &Path) -> io::Result<PathBuf> {
    let mut folder = resolved(path);
    folder.pop();
    fs::create_dir_all(&folder).map(|()| folder)
}

fn unwritable(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}: {error}", path.display()))
}

/// The old file stays until the new one is whole.
pub fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let mut drafts = Drafts::default();
    drafts.add(path, fill)?;
    drafts.commit()
}

/// As [`write_with`], but it never replaces a file.
pub fn create(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Diagnostic> {
    let mut drafts = Drafts::default();
    drafts.add(path, fill)?;
    let named = drafts.files.remove(0).1.named(path);
    named.and_then(|named| Ok(named.persist_noclobber(path)?)).map_err(|e| unwritable(path, e))
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Refuses to write over a file or into a folder that the command reads, or to write one file twice.
pub fn check_distinct<'r, 'w>(
    read: impl Iterator<Item = &'r Path>,
    written: impl Iterator<Item = &'w Path>,
) -> Result<(), Diagnostic> {
    let mut taken: Vec<PathBuf> = read.map(resolved).collect();
    for path in written {
        if taken.iter().any(|taken| resolved(path).starts_with(taken)) {
            let message =
                format!("{} would be written over a file that this command uses", path.display());
            return Err(Diagnostic::new(message).help("choose another name"));
        }
        taken.push(resolved(path));
    }
    Ok(())
}

/// The file that a path leads to, whether it exists or not.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    absolute.components().fold(PathBuf::new(), |mut folder, step| {
        // A folder that is missing will be made, so `..` leads back out of it.
        match step {
            Component::ParentDir => drop(folder.pop()),
            _ => folder.push(step),
        }
        folder.canonicalize().unwrap_or(folder)
    })
}
