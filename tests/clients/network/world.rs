//! Hosts with names and certificates, in a test's own network.

use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use crate::clients::installed;
use crate::scratch::Scratch;

const SET_UP: &str = r#"
    mkdir ../outside; cd ../outside; touch log
    ip address add 10.9.9.9/32 dev lo
    printf '127.0.0.1 localhost\n10.9.9.9 registry.test cdn.test api.test forge.test listed.test impostor.test\n' > hosts
    mount --bind hosts /etc/hosts
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout authority.key -out authority.pem
    openssl req -x509 $key -subj /CN=site -CA authority.pem -CAkey authority.key -keyout site.key -out site.pem \
        -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=$(printf DNS:%s.test, registry cdn api forge hidden)DNS:listed.test
    git clone -q --bare ../project repo.git"#;

const SSH: &str = r#"
    cd ../outside
    for name in host user; do ssh-keygen -q -t ed25519 -N '' -f $name; done
    echo "root:x:1000:1000::$PWD:/bin/sh" > passwd; mount --bind passwd /etc/passwd
    printf 'Port 2222\nHostKey %s/host\nAuthorizedKeysFile user.pub\nStrictModes no\nPidFile none\n' $PWD > sshd_config
    git -C ../project config core.sshCommand "ssh -i $PWD/user -o StrictHostKeyChecking=no""#;

/// A project, and the servers around it.
pub struct World {
    pub scratch: Scratch,
    servers: Vec<Child>,
}

impl World {
    pub fn around(scratch: Scratch) -> Self {
        let authority = scratch.top.join("outside/authority.pem");
        let scratch = scratch.in_git().with_variable("SSL_CERT_FILE", authority);
        scratch.shell(SET_UP);
        let (bin, target) =
            (scratch.top.join("bin"), Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."));
        std::fs::create_dir(&bin).unwrap();
        let cargo = Path::new(env!("CARGO"));
        for (name, tool) in [
            ("pnpm", installed(".bin/pnpm")),
            ("uv", target.join("python/bin/uv")),
            ("cargo", cargo.into()),
            ("rustc", cargo.with_file_name("rustc")),
        ] {
            assert!(tool.exists(), "{} is missing: see .ci/run", tool.display());
            symlink(&tool, bin.join(name)).unwrap();
        }
        let mut python = scratch.command("/usr/bin/python3");
        python.args(["-c", include_str!("outside.py")]).current_dir(scratch.top.join("outside"));
        let mut server = python.stderr(std::process::Stdio::null()).spawn().unwrap();
        server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self { scratch, servers: vec![server] }
    }

    /// Also serves `ssh://forge.test:2222/~/repo.git`.
    pub fn with_ssh(mut self) -> Self {
        self.scratch.shell(SSH);
        let mut sshd = self.scratch.command("unshare");
        sshd.args(["--map-user=1000", "--map-group=1000", "/usr/sbin/sshd", "-D", "-f"]);
        self.servers.push(sshd.arg(self.scratch.top.join("outside/sshd_config")).spawn().unwrap());
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(50));
            std::net::TcpStream::connect("10.9.9.9:2222").is_ok()
        };
        assert!((0..200).any(is_up), "sshd does not start");
        self
    }

    /// The requests that have arrived, each as its method, host and path.
    pub fn log(&self) -> String {
        self.scratch.read("../outside/log").unwrap()
    }

    /// The same without GET and HEAD.
    pub fn other_requests(&self) -> Vec<String> {
        let is_other = |line: &&str| !line.starts_with("GET ") && !line.starts_with("HEAD ");
        let mut lines = Vec::from_iter(self.log().lines().filter(is_other).map(String::from));
        lines.dedup();
        lines
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for server in &mut self.servers {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
