//! Records what `hostler version` reports, and lists the source that `hostler plugin new` hands out.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

fn main() {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // `cargo package` puts a lock file beside the manifest. In the repository it is one level up.
    let is_packaged = package.join("Cargo.toml.orig").exists();
    let root = if is_packaged { package.clone() } else { package.join("..") };

    let commit = if is_packaged { packaged_commit(&root) } else { checked_out_commit(&root) };
    println!("cargo::rustc-env=HOSTLER_BUILD_COMMIT={}", commit.unwrap_or_default());

    // The program hashes it, which spares this script a dependency.
    let lock_file = root.join("Cargo.lock");
    write_output("Cargo.lock", fs::read(&lock_file).unwrap_or_default());
    watch(&lock_file);
    watch(Path::new("build.rs"));

    // `included/` holds links out of this package, which `cargo package` replaces with copies.
    for name in ["provider-api", "abi"] {
        let source = package.join("included").join(name);
        let files = embed(&source, Path::new("")).expect("included/ needs a checkout that keeps symbolic links");
        write_output(&format!("{name}-files.rs"), format!("&[{files}]"));
        watch(&source);
    }
}

fn write_output(name: &str, contents: impl AsRef<[u8]>) {
    let file = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join(name);
    fs::write(file, contents).expect("cargo gives a writable OUT_DIR");
}

/// Rust source for a `(path, text),` pair per `.rs` file under `directory`.
fn embed(root: &Path, directory: &Path) -> io::Result<String> {
    let mut names =
        fs::read_dir(root.join(directory))?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    let mut pairs = String::new();
    for name in names.iter().filter(|name| !name.to_string_lossy().starts_with('.')) {
        let path = directory.join(name);
        if root.join(&path).is_dir() {
            pairs += &embed(root, &path)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            pairs += &format!("({path:?}, {:?}),\n", fs::read_to_string(root.join(&path))?);
        }
    }
    Ok(pairs)
}

fn packaged_commit(package: &Path) -> Option<String> {
    let info = fs::read_to_string(package.join(".cargo_vcs_info.json")).ok()?;
    Some(info.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn checked_out_commit(root: &Path) -> Option<String> {
    // A source archive may have been unpacked inside some other repository.
    if !root.join(".git").exists() {
        return None;
    }
    let git = |arguments: &[&str]| {
        let output = Command::new("git").current_dir(root).args(arguments).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    // HEAD's log grows at every commit and checkout, wherever the branch itself is stored.
    for name in ["HEAD", "logs/HEAD"] {
        watch(&root.join(git(&["rev-parse", "--git-path", name])?));
    }
    git(&["rev-parse", "HEAD"])
}

/// A missing path would make every build run this script again.
fn watch(path: &Path) {
    if path.exists() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}
