//! The Unix calls that make files and feed commands.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RawMode};
use rustix::io::{Errno, retry_on_intr};

use super::{Interrupt, Subprocess};

/// Before the umask.
const FILE_MODE: RawMode = 0o666;

/// Equal for all names of one file.
pub(crate) type Identity = (u64, u64);

pub(crate) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

/// Unlike the time of modification, no copying tool can set this one back.
pub(crate) fn last_change(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn usual_permissions() -> Permissions {
    Permissions::from_mode(FILE_MODE as _)
}

/// A file that vanishes with the process unless it is given a name, where the file system has such.
pub(crate) fn create_nameless(folder: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, FILE_MODE.into()).ok()?);
        Path::new(&descriptor_path(&file)).exists().then_some(file)
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Fails if the name is taken.
pub(crate) fn give_name(file: &File, path: &Path) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Has the disk start on what is written so far, so that the final sync finds little left.
pub(crate) fn start_writeback(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer, and the descriptor is open for as long as `file`.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// A command that is written to. This process keeps the pipe's other end open too, so that no write
/// can raise SIGPIPE.
pub(crate) struct FedCommand {
    /// First, so that an abandoned command is killed before it sees its input end.
    command: Subprocess,
    input: PipeWriter,
    unread: PipeReader,
}

impl FedCommand {
    pub fn spawn(command: &str) -> io::Result<Self> {
        let (unread, input) = io::pipe()?;
        rustix::io::ioctl_fionbio(&input, true)?;
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&input, 1 << 20);
        // What it prints is no data of ours.
        let command =
            Subprocess::start(command, unread.try_clone()?.into(), Stdio::from(io::stderr()))?;
        Ok(Self { command, input, unread })
    }

    /// Gives the command's status if it has ended with bytes still to be written.
    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<Option<io::Result<ExitStatus>>> {
        const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        while !bytes.is_empty() {
            match self.input.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    let mut room = [PollFd::new(&self.input, PollFlags::OUT)];
                    if retry_on_intr(|| poll(&mut room, Some(&PATIENCE)))? == 0
                        && let Some(status) = self.command.try_wait()
                    {
                        return Ok(Some(status));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Ends the input, and gives the command's status and whether it read everything.
    pub fn finish(self) -> (io::Result<ExitStatus>, bool) {
        let Self { mut command, input, unread } = self;
        drop(input);
        let status = Interrupt::new().and_then(|never| command.wait(&never));
        (status, rustix::io::ioctl_fionread(&unread) == Ok(0))
    }
}

/// A folder that is entered one name at a time and through no link, so that nothing leads out of it.
pub(crate) struct Confined(OwnedFd);

impl Confined {
    const ENTER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, Self::ENTER, Mode::empty())?))
    }

    /// The folder below this one, made if need be. No name may be `..`.
    pub fn enter(&self, names: &[&[u8]]) -> io::Result<Self> {
        names.iter().try_fold(Self(self.0.try_clone()?), |Self(folder), name| {
            match rustix::fs::mkdirat(&folder, *name, 0o777.into()) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
            Ok(Self(rustix::fs::openat(
                &folder,
                *name,
                Self::ENTER | OFlags::NOFOLLOW,
                Mode::empty(),
            )?))
        })
    }

    /// Always makes a new file: writing into an old one would reach its other names. Returns its size.
    pub fn write(&self, name: &[u8], mut bytes: impl io::Read, overwrite: bool) -> io::Result<u64> {
        let remove = || rustix::fs::unlinkat(&self.0, name, AtFlags::empty());
        if overwrite {
            let _ = remove();
        }
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&self.0, name, flags, FILE_MODE.into())?);
        io::copy(&mut bytes, &mut file).inspect_err(|_| _ = remove())
    }
}
