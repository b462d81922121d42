//! The system calls that have no safe wrapper.
#![allow(unsafe_code, reason = "each block says why it is sound")]

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{ForkResult, Pid};

const PAST_STREAMS: RawFd = 3;
/// The kernel passes no more in one message.
const MOST_DESCRIPTORS: usize = 253;

fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// No program that this process starts gets more than the standard streams.
pub(super) fn keep_descriptors_in() -> io::Result<()> {
    // SAFETY: the call touches no memory, and closes nothing yet.
    checked(unsafe { libc::syscall(libc::SYS_close_range, PAST_STREAMS, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })
}

/// Reaches what is open even where no other path does. A folder's needs a slash after it, or it is taken as a link.
pub(super) fn path_of(descriptor: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

pub(super) fn receive_with_descriptors(socket: &UnixStream, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let (mut space, mut slices) = (nix::cmsg_space!([RawFd; MOST_DESCRIPTORS]), [IoSliceMut::new(buffer)]);
    let message = loop {
        match recvmsg::<()>(socket.as_raw_fd(), &mut slices, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC) {
            Err(Errno::EINTR) => {}
            received => break received?,
        }
    };
    let rights =
        message.cmsgs()?.flat_map(|part| if let ControlMessageOwned::ScmRights(raw) = part { raw } else { Vec::new() });
    // SAFETY: the kernel has just made these descriptors for this process.
    Ok((message.bytes, rights.map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }).collect()))
}

/// Only for the helper, before it starts a thread.
pub(super) fn fork() -> io::Result<ForkResult> {
    // SAFETY: with one thread, the child inherits no lock that another thread holds.
    Ok(unsafe { nix::unistd::fork() }?)
}

/// Only for the helper, before it starts a thread. `prepare` runs in the new process.
pub(super) fn spawn_prepared(
    mut command: Command,
    prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Child> {
    // SAFETY: with one thread, the closure may allocate after the fork.
    unsafe { command.pre_exec(prepare) }.spawn()
}

/// Reaps any child. `nix` would reap one that a real-time signal killed, and then give an error in place of its status.
pub(super) fn reap(flags: WaitPidFlag) -> nix::Result<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let child = Errno::result(unsafe { libc::waitpid(-1, &mut status, flags.bits()) })?;
    Ok((Pid::from_raw(child), ExitStatus::from_raw(status)))
}

/// For the mount and all below it: no set-uid programs, no devices, and with `read_only` no writes.
pub(super) fn restrict_mount(path: &Path, read_only: bool, recursive: bool) -> io::Result<()> {
    let set = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV | if read_only { libc::MOUNT_ATTR_RDONLY } else { 0 };
    let (attributes, path) = ([set, 0, 0, 0_u64], CString::new(path.as_os_str().as_bytes())?);
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: `attributes` has the layout of `struct mount_attr`, and both pointers outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            attributes.as_ptr(),
            size_of_val(&attributes),
        )
    })
}

pub(super) fn raise_loopback() -> io::Result<()> {
    use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as _;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request))
    }
}

/// Empties the bounding set too, since a program that root starts would otherwise get them all back.
pub(super) fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // SAFETY: the header and the two empty sets have the layout that version 3 defines, and outlive the call.
    unsafe {
        let mut capability: libc::c_ulong = 0;
        // Under Docker the set is empty already, and the right to change it is gone.
        while let is_held @ 0.. = libc::prctl(libc::PR_CAPBSET_READ, capability, 0, 0, 0) {
            checked(if is_held == 1 { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) } else { 0 })?;
            capability += 1;
        }
        if Errno::last() != Errno::EINVAL {
            return Err(io::Error::last_os_error());
        }
        checked(libc::syscall(libc::SYS_capset, [VERSION_3, 0].as_ptr(), [0_u32; 6].as_ptr()))
    }
}

pub(super) fn install_filter(filter: &mut [libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` points at `len` instructions, which the kernel copies during the call.
    checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) })
}

pub(super) fn take_terminal(descriptor: RawFd) -> io::Result<()> {
    // SAFETY: this request takes no pointer.
    checked(unsafe { libc::ioctl(descriptor, libc::TIOCSCTTY as _, 0) })
}

/// Rows and columns.
pub(super) fn window_size(terminal: RawFd) -> io::Result<[u16; 2]> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the request takes a pointer to a `winsize`, which outlives it.
    checked(unsafe { libc::ioctl(terminal, libc::TIOCGWINSZ as _, &mut size) }).map(|()| [size.ws_row, size.ws_col])
}

pub(super) fn set_window_size(terminal: RawFd, [ws_row, ws_col]: [u16; 2]) -> io::Result<()> {
    let size = libc::winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the request takes a pointer to a `winsize`, which outlives it.
    checked(unsafe { libc::ioctl(terminal, libc::TIOCSWINSZ as _, &size) })
}

pub(super) fn copy_window_size(from: RawFd, to: RawFd) -> io::Result<()> {
    set_window_size(to, window_size(from)?)
}

/// The shared libraries of this process, and the loader among them. A static program has neither.
pub(super) fn loaded_libraries() -> (Vec<PathBuf>, Option<PathBuf>) {
    type Found = Vec<(u64, PathBuf)>;
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, found: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader passes a valid record whose name ends in a NUL, and our own pointer back.
        unsafe {
            let name = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*found.cast::<Found>()).push(((*info).dlpi_addr, name.into()));
        }
        0
    }
    let mut found = Found::new();
    // SAFETY: `found` outlives the call, and `getauxval` takes no pointer.
    let loader_address = unsafe {
        libc::dl_iterate_phdr(Some(note), (&raw mut found).cast());
        libc::getauxval(libc::AT_BASE)
    };
    found.retain(|(_, path)| path.is_absolute());
    let loader = found.iter().find(|(address, _)| *address == loader_address).map(|(_, path)| path.clone());
    (found.into_iter().map(|(_, path)| path).collect(), loader)
}

pub(super) fn load_module(module: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel copies that many bytes during the call, and the text of parameters ends in a NUL.
    checked(unsafe { libc::syscall(libc::SYS_init_module, module.as_ptr(), module.len(), c"".as_ptr()) })
}

/// The kernel's random numbers depend on the seed from now on, and not only from its next turn (linux/random.h).
pub(super) fn reseed(seed: [u8; 32]) -> io::Result<()> {
    const RNDADDENTROPY: u32 = 0x4008_5203;
    const RNDRESEEDCRNG: u32 = 0x5207;
    #[repr(C)]
    struct Entropy {
        bits: libc::c_int,
        bytes: libc::c_int,
        seed: [u8; 32],
    }
    let device = std::fs::File::open("/dev/urandom")?;
    // SAFETY: `Entropy` has the layout of `struct rand_pool_info`, and outlives the call. The other request takes nothing.
    unsafe {
        checked(libc::ioctl(device.as_raw_fd(), RNDADDENTROPY as _, &Entropy { bits: 256, bytes: 32, seed }))?;
        checked(libc::ioctl(device.as_raw_fd(), RNDRESEEDCRNG as _, 0))
    }
}

pub(super) fn set_clock(now: jiff::Timestamp) -> io::Result<()> {
    let time = libc::timespec { tv_sec: now.as_second(), tv_nsec: now.subsec_nanosecond().into() };
    // SAFETY: `time` outlives the call.
    checked(unsafe { libc::clock_settime(libc::CLOCK_REALTIME, &time) })
}

/// Leaves root as a new user namespace would: for a user with every capability, until it starts a program.
pub(super) fn become_keeping_capabilities(user: u32) -> io::Result<()> {
    // SAFETY: none of these calls takes a pointer.
    unsafe {
        checked(libc::prctl(libc::PR_SET_SECUREBITS, libc::SECBIT_NO_SETUID_FIXUP as libc::c_ulong, 0, 0, 0))?;
        checked(libc::setresgid(user, user, user)).and_then(|()| checked(libc::setresuid(user, user, user)))
    }
}

/// Times the processor's counter of cycles, which an emulated guest reads too.
pub(super) struct CycleCounter(Instant, u64);

impl CycleCounter {
    pub(super) fn start() -> Self {
        // Of a few readings, the one that was not interrupted.
        let readings = (0..5).map(|_| (Instant::now(), cycles(), Instant::now()));
        let best = readings.min_by_key(|(before, _, after)| *after - *before);
        best.map_or(Self(Instant::now(), 0), |(before, count, _)| Self(before, count))
    }

    pub(super) fn kilohertz(&self) -> u128 {
        let now = Self::start();
        u128::from(now.1.wrapping_sub(self.1)) * 1_000_000 / (now.0 - self.0).as_nanos().max(1)
    }
}

#[cfg(target_arch = "x86_64")]
fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn cycles() -> u64 {
    0
}

pub(super) fn landlock_version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) }
}

pub(crate) fn has_attribute(path: &Path, name: &CStr) -> bool {
    attribute_size(path, name).is_ok()
}

/// Where the file system keeps no attributes, the file goes without.
pub(super) fn set_attribute(path: &Path, name: &CStr) {
    if let Ok(path) = CString::new(path.as_os_str().as_bytes()) {
        // SAFETY: both texts end in a NUL, and a value of size 0 is not read.
        unsafe { libc::lsetxattr(path.as_ptr(), name.as_ptr(), name.as_ptr().cast(), 0, 0) };
    }
}

pub(super) fn attribute_size(path: &Path, name: &CStr) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: both texts end in a NUL, and a size of 0 asks for no value.
    checked(unsafe { libc::lgetxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) } as i64)
}
