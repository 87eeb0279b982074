//! A computer in QEMU: systemd, the kernel's `vivid` capture device, two graphics cards, a USB keyboard and a disk.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use image::RgbImage;
use serde_json::{Value, json};

/// An emulated processor on a busy machine is very slow.
const PATIENCE: Duration = Duration::from_secs(300);
/// The masked services only fill caches, and take long over it. The second graphics card waits for a test to load its
/// driver.
const KERNEL_ARGUMENTS: &str = "console=tty1 console=ttyS0 quiet mitigations=off no_timer_check cryptomgr.notests \
    systemd.mask=systemd-hwdb-update.service systemd.mask=ldconfig.service \
    systemd.mask=systemd-journal-catalog-update.service systemd.mask=serial-getty@ttyS0.service \
    modprobe.blacklist=virtio_gpu";
/// QEMU's names for the two graphics cards.
pub const FIRST_CARD: &str = "bochs";
pub const SECOND_CARD: &str = "virtio";

pub struct Guest {
    /// Holds `console.log`, the last picture that a test waited for, and `share`, which is `/share` in the guest.
    pub folder: PathBuf,
    /// The card whose monitor [`Self::screen`] looks at.
    pub watched: &'static str,
    sockets: tempfile::TempDir,
    agent: BufReader<UnixStream>,
    qmp: BufReader<UnixStream>,
    jobs: u32,
    qemu: Option<JoinHandle<ExitStatus>>,
}

impl Guest {
    /// Boots from a fresh disk, which keeps what is written to it until the guest is dropped.
    pub fn boot(name: &str) -> Self {
        Self::boot_with(name, &["-smp", "2"])
    }

    /// As [`boot`](Self::boot), but its clock counts 2 ns an instruction. However busy the host is, the daemon's
    /// deadlines then pass only where they would on a slow computer of its own.
    pub fn boot_on_its_own_time(name: &str) -> Self {
        Self::boot_with(name, if has_kvm() { &["-smp", "2"] } else { &["-icount", "shift=1"] })
    }

    fn boot_with(name: &str, processors: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("virtual-cart").join(name);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join("share")).unwrap();
        // A socket's path must be short.
        let sockets = tempfile::tempdir().unwrap();
        let mut command = qemu(&folder, sockets.path());
        command.args(processors);
        // QEMU is killed when the thread that started it ends, so that thread must outlive the test's own.
        let qemu = std::thread::spawn(move || command.status().unwrap());
        let connect = |name| {
            let stream = until("QEMU starts", || {
                assert!(!qemu.is_finished(), "{}", fs::read_to_string(folder.join("qemu.log")).unwrap());
                UnixStream::connect(sockets.path().join(name)).ok()
            });
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            BufReader::new(stream)
        };
        let (agent, qmp) = (connect("agent"), connect("qmp"));
        let spare = processors.contains(&"-icount").then(|| connect("spare").into_inner());
        let mut guest = Self { folder, watched: FIRST_CARD, sockets, agent, qmp, jobs: 0, qemu: Some(qemu) };
        guest.qmp("qmp_capabilities", json!({}));
        guest.qmp("cont", json!({}));
        if let Some(spare) = spare {
            std::thread::spawn(|| keep_awake(spare));
        }
        guest.await_boot();
        guest
    }

    /// Runs a script with `bash -e` as root, and returns what it printed. It must succeed.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        match self.attempt(script) {
            Ok(output) => output,
            Err(output) => panic!("`{script}` failed in the guest: {output}"),
        }
    }

    /// As [`run`](Self::run), for a script that may fail.
    pub fn attempt(&mut self, script: &str) -> Result<String, String> {
        self.jobs += 1;
        let job = self.folder.join(format!("share/{}", self.jobs));
        fs::write(job.with_extension("sh"), script).unwrap();
        writeln!(self.agent.get_mut(), "{}", self.jobs).unwrap();
        let status = self.agent_says(&format!("{} ", self.jobs));
        let output = String::from_utf8_lossy(&fs::read(job.with_extension("out")).unwrap()).trim_end().into();
        if status == "0" { Ok(output) } else { Err(output) }
    }

    /// Copies a file or folder to the guest's disk, following links.
    pub fn copy_in(&mut self, from: impl AsRef<Path>, to: &str) {
        let parcel = self.folder.join("share/parcel");
        assert!(Command::new("cp").arg("-rL").arg(from.as_ref()).arg(&parcel).status().unwrap().success());
        self.run(&format!("mkdir -p \"$(dirname '{to}')\"; cp -rT /share/parcel '{to}'; rm -r /share/parcel"));
    }

    pub fn write(&mut self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.folder.join("written");
        fs::write(&file, content).unwrap();
        self.copy_in(file, path);
    }

    /// What the monitor shows now.
    pub fn screen(&mut self) -> RgbImage {
        let file = self.folder.join("screen.ppm");
        self.qmp("screendump", json!({ "filename": file, "device": self.watched }));
        let ppm = fs::read(file).unwrap();
        let fields: Vec<_> = ppm.splitn(5, u8::is_ascii_whitespace).collect();
        let side = |field| str::from_utf8(fields[field]).unwrap().parse().unwrap();
        RgbImage::from_raw(side(1), side(2), fields[4].to_vec()).unwrap()
    }

    /// Waits until the monitor shows `what`. The last picture is kept under that name, whether or not it did.
    #[track_caller]
    pub fn until_screen(&mut self, what: &str, holds: impl Fn(&RgbImage) -> bool) -> RgbImage {
        let (start, file) = (Instant::now(), self.folder.join(format!("{}.png", what.replace([' ', '/'], "-"))));
        loop {
            let screen = self.screen();
            let is_shown = holds(&screen);
            if is_shown || start.elapsed() > PATIENCE / 2 {
                screen.save(&file).unwrap();
                let log = || self.run("journalctl --no-pager -o short-monotonic -n 40");
                assert!(is_shown, "the monitor never showed {what}; see {}\n{}", file.display(), { log }());
                return screen;
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// Puts a monitor of this size on the second card, in place of the one there. The guest's driver gets an
    /// interrupt and a new EDID, and the connector stays "connected". QEMU does that for a VNC viewer that resizes.
    pub fn swap_monitor(&mut self, width: u16, height: u16) {
        const NO_SECURITY: u8 = 1;
        const SHARED: u8 = 1;
        const SET_DESKTOP_SIZE: u8 = 251;
        let mut viewer = UnixStream::connect(self.sockets.path().join("vnc")).unwrap();
        viewer.set_read_timeout(Some(PATIENCE)).unwrap();
        let size = [width.to_be_bytes(), height.to_be_bytes()].concat();
        let one_screen = [&[SET_DESKTOP_SIZE, 0], &size[..], &[1, 0], &[0; 8], &size[..], &[0; 4]].concat();
        // The handshake of RFC 6143, as the length of each message from the server and the answer to it.
        for (length, answer) in [(12, &b"RFB 003.008\n"[..]), (2, &[NO_SECURITY]), (4, &[SHARED]), (24, &one_screen)] {
            viewer.read_exact(&mut vec![0; length]).unwrap();
            viewer.write_all(answer).unwrap();
        }
        // QEMU closes its end once it has read all of this.
        viewer.shutdown(std::net::Shutdown::Write).unwrap();
        let _ = viewer.read_to_end(&mut Vec::new());
    }

    /// Loses whatever has not reached the disk, and boots again.
    pub fn cut_power(&mut self) {
        self.qmp("system_reset", json!({}));
        self.await_boot();
    }

    /// Sends a command of the QEMU Machine Protocol, such as `send-key`.
    pub fn qmp(&mut self, command: &str, arguments: Value) -> Value {
        writeln!(self.qmp.get_mut(), "{}", json!({ "execute": command, "arguments": arguments })).unwrap();
        loop {
            let mut reply: Value = serde_json::from_str(&line(&mut self.qmp, &self.folder)).unwrap();
            assert!(reply.get("error").is_none(), "{command}: {reply}");
            if let Some(result) = reply.get_mut("return") {
                return result.take();
            }
        }
    }

    /// Returns when systemd has started the basic system; services may still be starting.
    /// After `run("systemctl --no-block reboot")` it waits for the next boot.
    pub fn await_boot(&mut self) {
        self.agent_says("ready");
        self.run("until systemctl -q is-active basic.target; do sleep 1; done; udevadm settle");
    }

    fn agent_says(&mut self, start: &str) -> String {
        loop {
            if let Some(rest) = line(&mut self.agent, &self.folder).trim_matches(['\0', '\r', '\n']).strip_prefix(start)
            {
                return rest.into();
            }
        }
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = writeln!(self.qmp.get_mut(), "{}", json!({ "execute": "quit" }));
        let _ = self.qemu.take().map(JoinHandle::join);
    }
}

/// When it counts instructions, QEMU 7.2 now and then fails to wake an idle guest. Ends with QEMU.
fn keep_awake(mut qmp: UnixStream) -> std::io::Result<()> {
    let mut replies = qmp.try_clone()?;
    std::thread::spawn(move || std::io::copy(&mut replies, &mut std::io::sink()));
    writeln!(qmp, "{}", json!({ "execute": "qmp_capabilities" }))?;
    loop {
        std::thread::sleep(Duration::from_secs(2));
        writeln!(qmp, "{}\n{}", json!({ "execute": "stop" }), json!({ "execute": "cont" }))?;
    }
}

fn line(from: &mut impl BufRead, folder: &Path) -> String {
    let mut line = Vec::new();
    let read = from.read_until(b'\n', &mut line);
    assert!(read.is_ok_and(|bytes| bytes > 0), "the guest does not answer; see the logs in {}", folder.display());
    String::from_utf8_lossy(&line).into()
}

#[track_caller]
pub fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// Only on request: inside another virtual machine, `/dev/kvm` may open and then run nothing.
fn has_kvm() -> bool {
    std::env::var_os("ENDOCART_KVM").is_some()
}

fn qemu(folder: &Path, sockets: &Path) -> Command {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-virtual-cart.sh");
    let built = Command::new(script).stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success(), "{script} failed");
    let (image, sockets) = (str::from_utf8(&built.stdout).unwrap().trim(), sockets.display());
    let (usr, libraries) = (format!("{image}/root/usr"), format!("{image}/root/usr/lib/x86_64-linux-gnu"));
    let (accelerator, processor) = if has_kvm() { ("kvm", "host") } else { ("tcg", "Nehalem") };
    let mut command = Command::new("setpriv");
    command
        .current_dir(folder)
        .env("QEMU_MODULE_DIR", format!("{libraries}/qemu"))
        .args(["--pdeathsig", "KILL", &format!("{libraries}/ld-linux-x86-64.so.2"), "--library-path", &libraries])
        .arg(format!("{usr}/bin/qemu-system-x86_64"))
        .args(["-L", &format!("{usr}/share/qemu"), "-L", &format!("{usr}/share/seabios")])
        .args(["-accel", accelerator, "-cpu", processor, "-m", "2048"])
        .args(["-S", "-nodefaults", "-nic", "none", "-display", "none"])
        .args(["-kernel", &format!("{image}/kernel"), "-initrd", &format!("{image}/initrd.cpio")])
        .args(["-append", KERNEL_ARGUMENTS])
        .args(["-drive", &format!("file={image}/disk,format=raw,if=virtio,snapshot=on")])
        .args(["-virtfs", "local,path=share,mount_tag=share,security_model=none"])
        // So little memory rules out the modes past 1360×768, which are too slow to fill.
        .args(["-device", &format!("bochs-display,id={FIRST_CARD},vgamem=8M,xres=1280,yres=720")])
        .args(["-device", &format!("virtio-gpu-pci,id={SECOND_CARD},xres=640,yres=480")])
        .args(["-vnc", &format!("unix:{sockets}/vnc,display={SECOND_CARD}"), "-device", "lsi53c895a"])
        .args(["-device", "qemu-xhci", "-device", "usb-kbd,id=pedal"])
        .args(["-serial", "file:console.log", "-serial", &format!("unix:{sockets}/agent,server=on,wait=off")])
        .args(["-qmp", &format!("unix:{sockets}/qmp,server=on,wait=off")])
        .args(["-qmp", &format!("unix:{sockets}/spare,server=on,wait=off")])
        .stdin(Stdio::null())
        .stderr(File::create(folder.join("qemu.log")).unwrap());
    command
}
